"""Two people saying, from the bank statement, whether a withdrawal was paid by hand before a restore."""

from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls import pauses, two_person
from cashier.controls.two_person import Lapsed, Summary
from cashier.core.errors import Refused
from cashier.core.money import Money, rupiah
from cashier.db.transactions import lock, lock_customers, transaction
from cashier.rates.plausibility import require_plausible
from cashier.rates.quotes import Market
from cashier.withdrawals import approval, manual_payouts, outcomes, payout_attempts, restore_holds
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.providers import BANK
from models.users import User
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State

KIND = ProposalKind.RESTORED_WITHDRAWAL


def propose_not_paid(withdrawal_id: int, reason: str, by: User) -> None:
    """Propose that the withdrawal goes on as if there had been no restore."""
    with transaction():
        withdrawal = _lock_held(withdrawal_id)
        two_person.propose(KIND, withdrawal.id, withdrawal.customer_id, by, reason)


def propose_paid(withdrawal_id: int, bank_reference: str, amount_idr: int | None, reason: str, by: User) -> None:
    """Propose to book the forgotten transfer. `amount_idr` is needed only where `needs_amount` says so."""
    payout_id = manual_payouts.plain_reference(bank_reference)
    with transaction():
        withdrawal = _lock_held(withdrawal_id)
        terms = {"bank_reference": payout_id, "amount_idr": _paid_idr(withdrawal, amount_idr)}
        _require_bookable(withdrawal, payout_id)
        two_person.propose(KIND, withdrawal.id, withdrawal.customer_id, by, reason, **terms)


def needs_amount(withdrawal: Withdrawal) -> bool:
    """Return True if the rupiah amount was lost, because it was set at a market rate after the backup."""
    is_floating = withdrawal.currency != "IDR" and not withdrawal.fixed_rate
    return approval.is_in_rupiah(withdrawal) and withdrawal.amount_idr is None and is_floating


def describe(proposal: Proposal) -> Summary:
    """Describe the first person's finding for the second person."""
    withdrawal = db.session.get_one(Withdrawal, proposal.subject_id)
    if "bank_reference" in proposal.terms:
        title = _("After the restore: withdrawal %(reference)s was paid by hand", reference=withdrawal.reference)
    else:
        title = _("After the restore: withdrawal %(reference)s was not paid by hand", reference=withdrawal.reference)
    amount_idr = proposal.terms.get("amount_idr") or withdrawal.amount_idr
    worth = rupiah(amount_idr) if amount_idr else Money(withdrawal.amount, withdrawal.currency)
    details = {name: value for name, value in proposal.terms.items() if value}
    return Summary(title, f"{restore_holds.PAGE}/{withdrawal.reference}", details, worth)


def confirm(proposal_id: int, by: User) -> None:
    """Book the withdrawal as paid by hand, or let it go on, as the second person."""
    with transaction():
        lock_customers([None])  # two withdrawals must not take one bank reference at once
        if (proposal := two_person.accept(KIND, proposal_id, by)) is None:
            return
        pauses.require_not_restoring()
        withdrawal = lock(Withdrawal, proposal.subject_id)
        if not restore_holds.is_held(withdrawal):
            raise Lapsed
        if payout_id := proposal.terms.get("bank_reference"):
            _require_bookable(withdrawal, payout_id)
            restore_holds.release(withdrawal, State.PAID, by, proposal.reason)
            _book_as_paid(withdrawal, payout_id, proposal.terms["amount_idr"], by)
        else:
            restore_holds.release(withdrawal, "not_paid_by_hand", by, proposal.reason)


def _lock_held(withdrawal_id: int) -> Withdrawal:
    withdrawal = lock(Withdrawal, withdrawal_id)
    pauses.require_not_restoring()
    if not restore_holds.is_held(withdrawal):
        raise Refused(_("This withdrawal is not waiting for a check after a restore."), status=409)
    return withdrawal


def _paid_idr(withdrawal: Withdrawal, typed_idr: int | None) -> int | None:
    if not needs_amount(withdrawal):
        if withdrawal.amount_idr or not approval.is_in_rupiah(withdrawal):
            return withdrawal.amount_idr
        quote = Market().withdrawal_quote(withdrawal.denomination, withdrawal.fixed_rate)
        return quote.to_rupiah(withdrawal.amount) if quote else None
    if not typed_idr:
        raise Refused(_("Enter the rupiah amount that the bank statement shows."), "amount")
    try:
        require_plausible(withdrawal.currency, Decimal(typed_idr) / withdrawal.amount, is_floating=True)
    except Refused as refusal:
        raise Refused(refusal.message, "amount") from None
    return typed_idr


def _require_bookable(withdrawal: Withdrawal, payout_id: str) -> None:
    if withdrawal.state is State.REQUESTED:
        raise Refused(_("Its debit has not been recorded yet. Try again once it has."), status=409)
    if holder := db.session.scalar(select(Withdrawal.reference).filter_by(provider=BANK, payout_id=payout_id)):
        message = _("That reference belongs to withdrawal %(reference)s.", reference=holder)
        raise Refused(message, "bank_reference", status=409)


def _book_as_paid(withdrawal: Withdrawal, payout_id: str, amount_idr: int | None, by: User) -> None:
    if withdrawal.provider not in (None, BANK):  # its payout failed first. Kasir goes on watching that attempt
        payout_attempts.end_live(withdrawal, withdrawal.failure_code, next_number=withdrawal.attempt + 1)
    if withdrawal.provider is None:
        withdrawal.provider, withdrawal.amount_idr = BANK, amount_idr
        approval.record_as_sent(withdrawal)
        withdrawal.rate, withdrawal.replay_until = withdrawal.rate or None, None  # one to an address has no rate
    withdrawal.payout_id = payout_id
    outcomes.paid(withdrawal, by)
