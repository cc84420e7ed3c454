"""Staff mark a payout as paid or not paid when its provider gives no final answer."""

from datetime import datetime

from flask_babel import gettext as _
from sqlalchemy import exists, select

from cashier.controls import pauses, review_items, two_person
from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock, lock_where, transaction
from cashier.gateways.provider import PayoutStatus, ProviderError, ProviderPayout
from cashier.providers.routing import gateways
from cashier.withdrawals import finishing, outcomes, payout_calls, payout_status, restore_holds
from models.audit import Event
from models.base import db
from models.proposals import ProposalKind
from models.providers import BANK
from models.users import User
from models.withdrawals import IN_FLIGHT, Withdrawal
from models.withdrawals import WithdrawalState as State


def is_in_doubt(withdrawal: Withdrawal) -> bool:
    """Return True if a review item asks staff to decide whether the payout was paid."""
    is_open = exists().where(outcomes.is_open_doubt(withdrawal))
    return withdrawal.state in (*IN_FLIGHT, State.PAID) and bool(db.session.scalar(select(is_open)))


def ask_again(reference: str, by: User | None = None) -> ProviderPayout | None:
    """Read the status now and act on it. It sends nothing. None means that the provider shows no such payout."""
    with transaction():
        seen = lock_where(Withdrawal, Withdrawal.reference == reference)
        gateway = gateways().get(seen.provider or "")
        if gateway is None:
            raise Refused(_("No configured provider has been sent this payout."), status=409)
        audit.record(Event.PROVIDER_ASKED, by, customer_id=seen.customer_id, reference=reference)
        seen = payout_calls.snapshot(seen)
    try:
        answer = payout_calls.read_status(gateway, seen)
    except ProviderError:
        raise Refused(_("The provider did not answer, so nothing was changed. Try again soon."), status=409) from None
    return answer and payout_status.apply(seen, answer)


def resolve(reference: str, *, was_paid: bool, by: User, reason: str) -> bool:
    """Book a payout in doubt as paid, or refund it. Return False while that waits for a second person.

    The provider is asked once more first. The customer is not shown the reason.
    """
    with transaction():
        withdrawal = lock_where(Withdrawal, Withdrawal.reference == reference)
        require_not_own(withdrawal.customer_id, by)
        if _is_already_decided(withdrawal, was_paid):
            return True
        withdrawal.replay_until = None  # from this commit on, no worker may send or release it
        withdrawal_id, is_by_hand = withdrawal.id, withdrawal.provider == BANK
    asked_at = now()
    answer = None if is_by_hand else ask_again(reference, by)
    with transaction():
        withdrawal = lock(Withdrawal, withdrawal_id)
        if _is_already_decided(withdrawal, was_paid):
            return True
        pauses.require_not_restoring()
        restore_holds.require_cleared(withdrawal)
        if answer:
            _require_agreement(answer.status, was_paid)
        elif not was_paid and not is_by_hand and _may_have_landed_since(withdrawal, asked_at):
            raise Refused(_("The last attempt may still reach the provider. Try again in 5 minutes."), status=409)
        if not was_paid:
            finishing.require_refundable(withdrawal)
        elif is_by_hand and withdrawal.payout_id is None:
            raise Refused(_("Enter its bank reference on the withdrawal's page instead."), status=409)
        if takes_two(withdrawal, was_paid=was_paid) and not agree(withdrawal, reason, by, was_paid=was_paid):
            return False
        _book_decision(withdrawal, was_paid, by, reason)
    return True


def _book_decision(withdrawal: Withdrawal, was_paid: bool, by: User, reason: str) -> None:
    resolution = State.PAID if was_paid else State.FAILED
    two_person.drop(ProposalKind.PAYOUT_OUTCOME, withdrawal.id)
    review_items.close(outcomes.is_open_doubt(withdrawal), resolution=resolution, by=by, reason=reason)
    if not was_paid:
        outcomes.came_back(withdrawal, State.FAILED, withdrawal.failure_code, by)
    elif withdrawal.state is not State.PAID:
        outcomes.paid(withdrawal, by)
    if withdrawal.provider != BANK:
        withdrawal.due_at = payout_status.next_status_read(withdrawal)  # the provider may yet prove the decision wrong


def _may_have_landed_since(withdrawal: Withdrawal, asked_at: datetime) -> bool:
    """Return True if a call that was authorised earlier could reach the provider after it said that it has nothing."""
    return withdrawal.payout_id is not None or (withdrawal.calling_until or asked_at) > asked_at


def _is_already_decided(withdrawal: Withdrawal, was_paid: bool) -> bool:
    """Return True if the payout has already ended as this decision says. Refuse if it has ended the other way."""
    if is_in_doubt(withdrawal):
        return False
    if withdrawal.state not in (State.PAID, State.FAILED, State.RETURNED):
        raise Refused(_("This payout is not in doubt."), status=409)
    if was_paid == (withdrawal.state is State.PAID):
        return True
    if was_paid:
        raise Refused(_("This payout has been settled as not paid, and refunded."), status=409)
    raise Refused(_("This payout has been settled as paid, so it cannot be refunded."), status=409)


def _require_agreement(status: PayoutStatus, was_paid: bool) -> None:
    if status is PayoutStatus.UNRELEASED:
        message = _("The provider holds this payout unreleased. Approve or reject it there, and Kasir will follow.")
    elif was_paid and status in (PayoutStatus.FAILED, PayoutStatus.UNFUNDED, PayoutStatus.RETURNED):
        message = _("The provider says that this payout was not paid.")
    elif not was_paid and status in (PayoutStatus.PAID, PayoutStatus.IN_FLIGHT):
        message = _("The provider says that this payout is paid or on its way, so it cannot be refunded.")
    else:
        return
    raise Refused(message, status=409)


def takes_two(withdrawal: Withdrawal, *, was_paid: bool) -> bool:
    """Return True unless the decision only confirms a payout that is already booked as paid.

    A wrong refund pays the customer twice, and a wrong "paid" leaves them out of pocket.
    """
    return not (was_paid and withdrawal.state is State.PAID)


def agree(withdrawal: Withdrawal, reason: str, by: User, *, was_paid: bool, bank_reference: str | None = None) -> bool:
    """Record this person's decision. Return True for the second person who makes the same one."""
    terms = {"remedy": "paid" if was_paid else "not_paid", "bank_reference": bank_reference}
    return two_person.agree(ProposalKind.PAYOUT_OUTCOME, withdrawal.id, withdrawal.customer_id, by, reason, **terms)
