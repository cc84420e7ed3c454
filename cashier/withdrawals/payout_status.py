"""Acting on a payout's status as read from its provider. Nothing else pays, refunds or retries a payout."""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import select

from cashier.core.times import next_try, now
from cashier.db import audit
from cashier.db.transactions import lock, transaction
from cashier.gateways.provider import PayoutStatus, ProviderPayout
from cashier.providers.routing import gateways
from cashier.withdrawals import outcomes, payout_attempts
from models.base import db
from models.providers import IS_ABOUT_A_PAYOUT, ProviderEvent
from models.reviews import ReviewKind
from models.withdrawals import IN_FLIGHT, Withdrawal
from models.withdrawals import WithdrawalState as State

LONGEST_IN_FLIGHT_SECONDS = 600
WAIT_FOR_CODE = timedelta(minutes=2)  # a poll can see a failure before the notification that explains it
_CAME_BACK = {
    PayoutStatus.FAILED: State.FAILED,
    PayoutStatus.UNFUNDED: State.FAILED,
    PayoutStatus.RETURNED: State.RETURNED,
}


def apply(seen: Withdrawal, answer: ProviderPayout) -> ProviderPayout:
    """Act on a status, and return it with its failure code. `seen` is the row from before the provider was asked."""
    was_refunded = seen.state in (State.FAILED, State.RETURNED)  # a success read before the refund is only late
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        if withdrawal.attempt != seen.attempt and answer.payout_id != withdrawal.payout_id:
            payout_attempts.apply_to_earlier(withdrawal, str(seen.provider), seen.attempt, answer)
            return answer
        answer = apply_locked(withdrawal, answer)
        if was_refunded and answer.status is PayoutStatus.PAID:
            outcomes.open_item(ReviewKind.PAID_AFTER_REFUND, withdrawal, "paid", payout_id=answer.payout_id)
    return answer


def apply_locked(withdrawal: Withdrawal, answer: ProviderPayout) -> ProviderPayout:
    """Act on a status for a withdrawal that the caller has locked, and return the status with its failure code."""
    if ended := payout_attempts.find_ended(withdrawal.provider, answer.payout_id):
        payout_attempts.apply_to_earlier(withdrawal, ended.provider, ended.number, answer)
        return answer
    answer = _with_notified_code(str(withdrawal.provider), answer)
    withdrawal.payout_id = withdrawal.payout_id or answer.payout_id
    is_open = withdrawal.state in IN_FLIGHT
    if answer.payout_id != withdrawal.payout_id:
        if answer.status is not PayoutStatus.UNRELEASED:  # an unreleased twin moves no money
            outcomes.open_item(ReviewKind.UNKNOWN_PAYOUT, withdrawal, answer.payout_id, amount_idr=answer.amount_idr)
    elif is_open and answer.amount_idr != withdrawal.amount_idr:
        outcomes.in_doubt(withdrawal, "amount", amount_idr=answer.amount_idr)
    elif is_open and answer.status is PayoutStatus.PAID:
        withdrawal.failure_code = None
        outcomes.paid(withdrawal)
    elif is_open and answer.status in _CAME_BACK and payout_attempts.fall_back_on_paid(withdrawal, answer.failure_code):
        return answer
    elif is_open and answer.status is PayoutStatus.UNFUNDED:
        payout_attempts.wait_for_funds(withdrawal, answer.failure_code)
        return answer
    elif is_open or withdrawal.state is State.PAID:
        if answer.status in _CAME_BACK:
            outcomes.came_back(withdrawal, _CAME_BACK[answer.status], answer.failure_code)
        elif answer.status is PayoutStatus.DOUBTFUL:
            _doubt_failure(withdrawal, answer.failure_code)
        elif withdrawal.state is State.UNKNOWN and withdrawal.replay_until:
            audit.move(withdrawal, State.SENDING)
    elif answer.status is PayoutStatus.RETURNED:  # it may have been paid after its refund
        outcomes.forget_loss(withdrawal, answer.payout_id)
    withdrawal.due_at = next_status_read(withdrawal)
    return answer


def _with_notified_code(provider: str, answer: ProviderPayout) -> ProviderPayout:
    """Add the signed notification's code to a failure that the provider has confirmed without one, as Iris does."""
    if answer.status is not PayoutStatus.DOUBTFUL or answer.failure_code:
        return answer
    notified = select(ProviderEvent.failure_code).filter_by(provider=provider, subject_id=answer.payout_id)
    codes = sorted(set(filter(None, db.session.scalars(notified.where(IS_ABOUT_A_PAYOUT)))))
    status = gateways()[provider].failure_status(codes[0]) if len(codes) == 1 else PayoutStatus.DOUBTFUL
    return replace(answer, status=status, failure_code=", ".join(codes) or None)


def _doubt_failure(withdrawal: Withdrawal, failure_code: str | None) -> None:
    """Send a failure that is not certain to staff, once for each code."""
    if failure_code is None:
        withdrawal.failure_seen_at = withdrawal.failure_seen_at or now()
        if withdrawal.failure_code is None and now() >= withdrawal.failure_seen_at + WAIT_FOR_CODE:
            withdrawal.failure_code = "none"
            outcomes.in_doubt(withdrawal, "no_code")
    elif withdrawal.failure_code != failure_code:
        withdrawal.failure_code = failure_code
        outcomes.in_doubt(withdrawal, "code", failure_code=failure_code)


def next_status_read(withdrawal: Withdrawal) -> datetime | None:
    """Return when to read the payout's status again, or None once it is no longer watched."""
    if withdrawal.failure_seen_at and now() < withdrawal.failure_seen_at + WAIT_FOR_CODE:
        return withdrawal.failure_seen_at + WAIT_FOR_CODE
    if withdrawal.finished_at is None:
        return next_try(withdrawal.sent_at or now(), LONGEST_IN_FLIGHT_SECONDS)
    return payout_attempts.next_watch(withdrawal.finished_at)
