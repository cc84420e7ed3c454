"""Approving a withdrawal whose money is held."""

from collections.abc import Callable, Iterable
from datetime import timedelta

from flask_babel import gettext as _

from cashier.accounts import operations
from cashier.accounts.reviews import require_usable
from cashier.controls import pauses
from cashier.controls.policy import denomination, has_feature, policy
from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.core.money import round_down
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import lock, transaction
from cashier.deposits import debts
from cashier.rates.quotes import Market, Quote
from cashier.withdrawals import caps
from models.audit import Event
from models.destinations import DestinationKind, DestinationState
from models.operations import Flow
from models.payments import PaymentState
from models.users import Feature, User
from models.withdrawals import REPLAY_FOR, Withdrawal
from models.withdrawals import WithdrawalState as State


def needs_two(withdrawal: Withdrawal) -> bool:
    is_large = withdrawal.gross > denomination(withdrawal.denomination).second_approval_above
    return is_large or withdrawal.first_approver_id is not None


def changed_credentials_recently(customer: User) -> bool:
    changed_at = customer.credentials_changed_at
    return changed_at is not None and now() - changed_at < timedelta(hours=policy().credentials_hold_hours)


def approve(withdrawal_id: int, by: User) -> Withdrawal:
    """It stays `held` after the first of two approvals."""
    with transaction():
        withdrawal = lock(Withdrawal, withdrawal_id)
        if approve_locked(withdrawal, by):
            dispatch(withdrawal)
    return withdrawal


def approve_locked(withdrawal: Withdrawal, by: User) -> bool:
    """True when this approval was the last one needed."""
    require_not_own(withdrawal.customer_id, by)
    if withdrawal.approved_at and withdrawal.state not in (State.CANCELLED, State.REJECTED):
        return False  # a colleague, or a double click, came first
    if withdrawal.state is not State.HELD:
        raise Refused(_("This withdrawal is not waiting for approval."), status=409)
    if withdrawal.first_approver_id == by.id:
        raise Refused(_("A second, different person must confirm this."), status=403)
    quote = _require_approvable(withdrawal)
    if needs_two(withdrawal) and withdrawal.first_approver_id is None:
        withdrawal.first_approver_id = by.id
        audit.record(Event.FIRST_APPROVAL, by, customer_id=withdrawal.customer_id, reference=withdrawal.reference)
        return False
    _approve(withdrawal, quote, by)
    return True


def approve_each(withdrawal_ids: Iterable[int], by: User) -> dict[int, Withdrawal | Refused]:
    return decide_each(withdrawal_ids, lambda withdrawal_id: approve(withdrawal_id, by))


def decide_each(withdrawal_ids: Iterable[int], decide: Callable[[int], Withdrawal]) -> dict[int, Withdrawal | Refused]:
    """Oldest first, each by itself: one refusal stops no other."""
    results: dict[int, Withdrawal | Refused] = {}
    for withdrawal_id in sorted(set(withdrawal_ids)):
        try:
            results[withdrawal_id] = decide(withdrawal_id)
        except Refused as refusal:
            results[withdrawal_id] = refusal
    return results


def approve_if_small(withdrawal: Withdrawal) -> None:
    """The optional rule. Whatever it passes over waits for staff."""
    is_small = withdrawal.gross <= denomination(withdrawal.denomination).automatic_approval_up_to
    is_to_bank = withdrawal.destination is not None and withdrawal.destination.kind is DestinationKind.BANK
    if not is_small or not is_to_bank or needs_two(withdrawal) or changed_credentials_recently(withdrawal.customer):
        return
    try:
        quote = _require_approvable(withdrawal)
    except Refused:
        return
    _approve(withdrawal, quote, None)
    dispatch(withdrawal)


def require_reviewed(withdrawal: Withdrawal) -> None:
    destination = withdrawal.destination
    if destination is None:
        return
    if destination.state is not DestinationState.APPROVED:
        raise Refused(_("The destination has not passed review, or has been removed."), status=409)
    if destination.holder_name != withdrawal.customer.legal_name:
        raise Refused(_("That destination is not in the verified name. Add it again."), status=409)
    if destination.kind is DestinationKind.EWALLET and not policy().ewallet_payouts:
        raise Refused(_("Payouts to e-wallets are turned off. Choose a bank account."), status=409)


def require_sendable(withdrawal: Withdrawal, *pause_scopes: str) -> None:
    """Asked last of all, because any of these can change after approval."""
    pauses.require_running(withdrawal.customer_id, pauses.PAYOUTS, *pause_scopes)
    _require_owed(withdrawal)


def _require_owed(withdrawal: Withdrawal) -> None:
    if withdrawal.payment and withdrawal.payment.state is PaymentState.REVERSED:
        raise Refused(_("The provider has taken this payment back, so reject its refund."), status=409)
    debts.require_none(withdrawal.customer_id)
    if withdrawal.account:
        require_usable(withdrawal.account)
    require_reviewed(withdrawal)


def _require_approvable(withdrawal: Withdrawal) -> Quote | None:
    """Returns the rate, for one that is paid in rupiah."""
    pauses.require_running(withdrawal.customer_id)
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
    return withdrawal.destination is not None and withdrawal.destination.kind is not DestinationKind.ADDRESS


def _approve(withdrawal: Withdrawal, quote: Quote | None, by: User | None) -> None:
    if withdrawal.account:
        caps.consume(withdrawal.account, withdrawal)  # again: a queue of requests must not pass the cap together
    if quote:
        quote.store_on(withdrawal)
        withdrawal.amount_idr = quote.to_rupiah(withdrawal.amount)
    withdrawal.approved_at = now()
    audit.move(withdrawal, State.APPROVED, by)


def record_as_sent(withdrawal: Withdrawal) -> None:
    """For one whose payout exists already, so that no check applies and it counts even beyond the caps."""
    if withdrawal.state is State.HELD:
        if withdrawal.account:
            caps.count(withdrawal.account, withdrawal)
        withdrawal.rate = round_down((withdrawal.amount_idr or 0) / withdrawal.amount, 8)
        withdrawal.approved_at = now()
        audit.move(withdrawal, State.APPROVED, adopted=True)
    withdrawal.sent_at = withdrawal.due_at = now()
    withdrawal.hold, withdrawal.replay_until = None, now() + REPLAY_FOR  # with its id known, this only allows a release
    audit.move(withdrawal, State.SENDING, provider=withdrawal.provider, adopted=True)


def dispatch(withdrawal: Withdrawal) -> None:
    """One to a SPOT address waits for staff to send it by hand."""
    if withdrawal.wallet:
        audit.move(withdrawal, State.SENDING)
        withdrawal.sent_at = now()
        operations.request(
            Flow.TO_WALLET, withdrawal.reference, withdrawal.wallet, withdrawal.denomination, withdrawal.amount
        )
    elif is_in_rupiah(withdrawal):
        withdrawal.due_at = now()
        enqueue("payouts")
