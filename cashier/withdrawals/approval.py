"""Approving a withdrawal whose money is held."""

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import operations
from cashier.accounts.reviews import require_usable
from cashier.controls import pauses, two_person
from cashier.controls.policy import has_feature
from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.core.money import Money, round_down, rupiah
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import lock, transaction
from cashier.deposits import debts
from cashier.providers import routing
from cashier.rates.quotes import Market, Quote
from cashier.withdrawals import caps, restore_holds, second_approval
from cashier.withdrawals.destinations.saving import label_of, require_usable_destination
from models.audit import AuditEntry, Event
from models.base import db
from models.destinations import DestinationKind, DestinationState
from models.operations import Flow
from models.payments import PaymentState
from models.proposals import Proposal, ProposalKind, ProposalState
from models.users import Feature, User
from models.withdrawals import REPLAY_FOR, Withdrawal
from models.withdrawals import WithdrawalState as State


def approve(withdrawal_id: int, by: User) -> Withdrawal:
    """Approve a held withdrawal. If it needs two people, the first approval is a proposal and it stays held."""
    with transaction():
        withdrawal = lock(Withdrawal, withdrawal_id)
        if approve_locked(withdrawal, by):
            dispatch(withdrawal)
    return withdrawal


def approve_locked(withdrawal: Withdrawal, by: User) -> bool:
    """Record this person's approval. Return True if it was the last one needed."""
    require_not_own(withdrawal.customer_id, by)
    if withdrawal.approved_at and withdrawal.state not in (State.CANCELLED, State.REJECTED):
        return False  # a colleague, or a double click, came first
    if withdrawal.state is not State.HELD:
        raise Refused(_("This withdrawal is not waiting for approval."), status=409)
    if first_approval := two_person.open_proposal(ProposalKind.WITHDRAWAL, withdrawal.id):
        two_person.require_second_person(first_approval, by)
    quote = require_approvable(withdrawal)
    acquire(Lock.LONE_APPROVER, str(by.person_id))  # approvals for two customers must not pass the limit together
    if not second_approval.is_needed(withdrawal, by):
        withdrawal.lone_approver_id = by.person_id
    elif not propose_or_confirm(withdrawal, by):
        return False
    if withdrawal.account:
        withdrawal.account.set_up_by_id = None  # somebody else has now approved money from it
    record_approval(withdrawal, quote, by)
    return True


def propose_or_confirm(withdrawal: Withdrawal, by: User, reason: str = "") -> bool:
    """Record one of two approvals. Return True for the second."""
    terms = {"reference": withdrawal.reference}
    return two_person.agree(ProposalKind.WITHDRAWAL, withdrawal.id, withdrawal.customer_id, by, reason, **terms)


def approvers(withdrawal: Withdrawal) -> list[User]:
    """Return the one or two people who approved it, in order. An automatic approval has none."""
    if withdrawal.approved_at is None:
        return []
    its_proposal = {"kind": ProposalKind.WITHDRAWAL, "subject_id": withdrawal.id, "state": ProposalState.CONFIRMED}
    first = select(User).join(Proposal, Proposal.proposed_by_id == User.id).filter_by(**its_proposal)
    is_approval = AuditEntry.event.in_((Event.FIRST_APPROVAL, f"withdrawals.{State.APPROVED}"))
    audited = select(User).join(AuditEntry, AuditEntry.actor_id == User.id).order_by(AuditEntry.id + 0)
    audited = audited.where(AuditEntry.reference == withdrawal.reference, is_approval)
    return list(dict.fromkeys([*db.session.scalars(first), *db.session.scalars(audited)]))


def describe(proposal: Proposal) -> two_person.Summary:
    """Describe a first approval for the second person."""
    return summary(_("Approve withdrawal"), db.session.get_one(Withdrawal, proposal.subject_id))


def summary(title: str, withdrawal: Withdrawal, **details: object) -> two_person.Summary:
    """Describe a proposal about a withdrawal, with the rupiah that it pays and where they go."""
    amount, destination = Money(withdrawal.amount, withdrawal.currency), withdrawal.destination
    facts = {"reference": withdrawal.reference, "amount": amount.amount, "currency": amount.currency}
    if destination:
        holder = destination.bank_name or destination.holder_name
        facts["destination"] = f"{label_of(destination.bank)} {destination.number}, {holder}"
    payout_idr = expected_idr(withdrawal, Market())
    worth = amount if payout_idr is None else rupiah(payout_idr)
    return two_person.Summary(title, f"/admin/withdrawals/{withdrawal.reference}", facts | details, worth)


def confirm(proposal_id: int, by: User) -> None:
    """Give the second approval from the list of proposals."""
    with transaction():
        proposal = lock(Proposal, proposal_id)
        if two_person.awaits(proposal, by) and approve_locked(withdrawal := lock(Withdrawal, proposal.subject_id), by):
            dispatch(withdrawal)


def expected_idr(withdrawal: Withdrawal, market: Market) -> int | None:
    """Return the rupiah that the withdrawal pays: as approved, or at today's rate while it is held."""
    if withdrawal.amount_idr is not None or withdrawal.state is not State.HELD or not is_in_rupiah(withdrawal):
        return withdrawal.amount_idr
    quote = market.withdrawal_quote(withdrawal.denomination, withdrawal.fixed_rate)
    return quote.to_rupiah(withdrawal.amount) if quote else None


def require_reviewed(withdrawal: Withdrawal) -> None:
    """Refuse if the withdrawal's destination is not approved, or can no longer be used."""
    destination = withdrawal.destination
    if destination is None:
        return
    if destination.state is not DestinationState.APPROVED:
        raise Refused(_("The destination has not passed review, or has been removed."), status=409)
    require_usable_destination(destination, status=409)


def require_sendable(withdrawal: Withdrawal, *pause_scopes: str) -> None:
    """Refuse to send a payout that is paused or no longer owed.

    Call this just before sending, because each of these checks can change after approval.
    """
    pauses.require_running_for_staff(withdrawal.customer_id, pauses.PAYOUTS, *pause_scopes)
    _require_owed(withdrawal)


def _require_owed(withdrawal: Withdrawal) -> None:
    restore_holds.require_cleared(withdrawal)
    if withdrawal.payment and withdrawal.payment.state is PaymentState.REVERSED:
        raise Refused(_("The provider has taken this payment back, so reject its refund."), status=409)
    if withdrawal.payment and withdrawal.payment.remaining_idr < withdrawal.amount:
        message = _("The provider has refunded a part of this payment. Reject this refund, and then refund the rest.")
        raise Refused(message, status=409)
    debts.require_none(withdrawal.customer_id)
    if withdrawal.account:
        require_usable(withdrawal.account)
    require_reviewed(withdrawal)


def require_approvable(withdrawal: Withdrawal) -> Quote | None:
    """Check everything but the approver, and return the rate if the withdrawal is paid in rupiah."""
    pauses.require_running_for_staff(withdrawal.customer_id)
    _require_owed(withdrawal)
    if withdrawal.account:
        if not has_feature(withdrawal.customer, Feature.WITHDRAW):
            raise Refused(_("The customer's verification level no longer allows withdrawals."), status=409)
        caps.require_room(withdrawal.account, withdrawal.gross)
    if not is_in_rupiah(withdrawal):
        return None
    quote = Market().withdrawal_quote(withdrawal.denomination, withdrawal.fixed_rate)
    if quote is None:
        raise Refused(_("The rate is stale, so the payout cannot be priced. Wait, or set an override."), status=409)
    return quote


def is_in_rupiah(withdrawal: Withdrawal) -> bool:
    """Return True if the withdrawal goes to a bank account or an e-wallet."""
    return withdrawal.destination is not None and withdrawal.destination.kind is not DestinationKind.ADDRESS


def record_approval(withdrawal: Withdrawal, quote: Quote | None, by: User | None) -> None:
    """Move a checked withdrawal to `approved`, fix its rate and count it against the caps."""
    if withdrawal.account:
        caps.consume(withdrawal.account, withdrawal)  # again: a queue of requests must not pass the cap together
    if quote:
        quote.store_on(withdrawal)
        withdrawal.amount_idr = quote.to_rupiah(withdrawal.amount)
    withdrawal.approved_at, withdrawal.worth_idr = now(), second_approval.worth_idr(withdrawal, Market())
    audit.move(withdrawal, State.APPROVED, by)


def record_as_sent(withdrawal: Withdrawal) -> None:
    """Move a withdrawal to `sending` because its payout exists already. No check applies, not even the caps."""
    if withdrawal.state is State.HELD:
        if withdrawal.account:
            caps.count(withdrawal.account, withdrawal)
        withdrawal.rate = round_down((withdrawal.amount_idr or 0) / withdrawal.amount, 8)
        withdrawal.approved_at = now()
        two_person.drop(ProposalKind.WITHDRAWAL, withdrawal.id)
        audit.move(withdrawal, State.APPROVED, adopted=True)
    withdrawal.sent_at = withdrawal.due_at = now()
    withdrawal.wait_reason, withdrawal.replay_until = (
        None,
        now() + REPLAY_FOR,
    )  # with its id known, this only allows a release
    audit.move(withdrawal, State.SENDING, provider=withdrawal.provider, adopted=True)


def dispatch(withdrawal: Withdrawal) -> None:
    """Start paying an approved withdrawal: credit its wallet, or enqueue its payout.

    A withdrawal to a SPOT address waits for staff to send it by hand.
    """
    if withdrawal.wallet:
        audit.move(withdrawal, State.SENDING)
        withdrawal.sent_at = now()
        operations.request(
            Flow.TO_WALLET, withdrawal.reference, withdrawal.wallet, withdrawal.denomination, withdrawal.amount
        )
    elif is_in_rupiah(withdrawal):
        withdrawal.due_at = now()
        for provider in routing.payers():
            enqueue(f"payouts:{provider}")
