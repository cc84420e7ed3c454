"""Trying a payout again after it failed because the broker's balance was short. Callers hold the transaction.

One attempt is live at a time, on the withdrawal's row. An ended attempt is watched, and never causes a refund.
"""

from datetime import datetime

from sqlalchemy import select

from cashier.controls import alarms, review_items
from cashier.core.settings import settings
from cashier.core.times import WATCH_PERIOD, in_seconds, next_try, now
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import lease_end
from cashier.deposits import write_offs
from cashier.gateways.provider import PayoutStatus, ProviderPayout
from cashier.withdrawals import approval, outcomes
from models.alarms import AlarmKind
from models.base import db
from models.payout_attempts import EndedAttempt, attempt_reference
from models.reviews import ReviewItem, ReviewKind
from models.withdrawals import IN_FLIGHT, WaitReason, Withdrawal
from models.withdrawals import WithdrawalState as State

PAGE = "/admin/withdrawals?state=approved"
LONGEST_RETRY_SECONDS = 3600
LONGEST_WATCH_SECONDS = 3 * 24 * 3600


def wait_for_funds(withdrawal: Withdrawal, failure_code: str | None) -> None:
    """End the live attempt and alert staff. The withdrawal is approved again, with its rate and its use of the caps."""
    evidence = {"reference": withdrawal.reference, "needed_idr": withdrawal.amount_idr, "failure_code": failure_code}
    alarms.raise_alarm(AlarmKind.PROVIDER_BALANCE_LOW, str(withdrawal.provider), PAGE, **evidence)
    # The balance is read before each attempt. The wait doubles in case that reading keeps being wrong.
    wait_seconds = min(settings().lease_seconds * 2 ** min(withdrawal.attempt - 1, 20), LONGEST_RETRY_SECONDS)
    end_live(withdrawal, failure_code, next_number=withdrawal.attempt + 1)
    withdrawal.wait_reason, withdrawal.due_at = WaitReason.BALANCE_LOW, in_seconds(wait_seconds)


def end_live(withdrawal: Withdrawal, failure_code: str | None, *, next_number: int) -> None:
    """Store the live attempt as ended, and put the withdrawal back to `approved` for attempt `next_number`."""
    if withdrawal.provider and withdrawal.payout_id:
        ended = _add_ended(withdrawal, withdrawal.provider, withdrawal.attempt, withdrawal.payout_id)
        ended.payout_key, ended.payout_body = withdrawal.payout_key, withdrawal.payout_body
        ended.sent_at, ended.failure_code = withdrawal.sent_at, failure_code
    if withdrawal.state in IN_FLIGHT:
        audit.move(withdrawal, State.APPROVED, provider=withdrawal.provider, failure_code=failure_code)
        outcomes.close_doubt(withdrawal, None)
    withdrawal.attempt = next_number
    withdrawal.provider = withdrawal.payout_id = withdrawal.payout_body = withdrawal.failure_code = None
    withdrawal.sent_at = withdrawal.replay_until = withdrawal.calling_until = withdrawal.failure_seen_at = None


def find_ended(provider: str | None, payout_id: str) -> EndedAttempt | None:
    """Return the ended attempt with this payout id, if there is one."""
    return db.session.scalar(select(EndedAttempt).filter_by(provider=provider, payout_id=payout_id))


def apply_to_earlier(withdrawal: Withdrawal, provider: str, number: int, answer: ProviderPayout) -> None:
    """Act on the status of an attempt before the live one. A failure changes nothing, since it may be out of date."""
    ended = find_ended(provider, answer.payout_id) or _add_ended(withdrawal, provider, number, answer.payout_id)
    ended.failure_code = ended.failure_code or answer.failure_code
    ended.due_at = next_watch(ended.created_at)
    if answer.status is PayoutStatus.RETURNED:
        outcomes.forget_loss(withdrawal, answer.payout_id)
    elif answer.status is PayoutStatus.PAID and withdrawal.state is State.APPROVED:  # nothing else has been sent
        _make_live(withdrawal, ended)
    elif answer.status is PayoutStatus.PAID:
        outcomes.open_extra_payout_item(withdrawal, provider, answer)


def fall_back_on_paid(withdrawal: Withdrawal, failure_code: str | None) -> bool:
    """Replace a failed live attempt with an earlier one that turned out paid. False if there is none."""
    for ended in db.session.scalars(select(EndedAttempt).filter_by(withdrawal_id=withdrawal.id)).all():
        says_paid = write_offs.is_about(withdrawal.reference, ended.payout_id) & (
            ReviewItem.kind == ReviewKind.UNKNOWN_PAYOUT
        )
        if any_row(says_paid, ReviewItem.resolved_at.is_(None)):
            review_items.close(says_paid, resolution=review_items.GONE)
            end_live(withdrawal, failure_code, next_number=withdrawal.attempt + 1)
            _make_live(withdrawal, ended)
            return True
    return False


def _make_live(withdrawal: Withdrawal, ended: EndedAttempt) -> None:
    """Let an ended attempt pay the approved withdrawal. Its status is read once more before it is booked."""
    withdrawal.provider, withdrawal.payout_id = ended.provider, ended.payout_id
    db.session.delete(ended)
    approval.record_as_sent(withdrawal)


def next_watch(ended_at: datetime) -> datetime | None:
    """Return when to read a finished payout again, or None once it is no longer watched."""
    return None if now() > ended_at + WATCH_PERIOD else next_try(ended_at, LONGEST_WATCH_SECONDS, share=3)


def _add_ended(withdrawal: Withdrawal, provider: str, number: int, payout_id: str) -> EndedAttempt:
    ended = EndedAttempt(
        withdrawal_id=withdrawal.id,
        number=number,
        provider=provider,
        payout_reference=attempt_reference(withdrawal.reference, number),
        payout_id=payout_id,
        created_at=now(),
        due_at=lease_end(),
    )
    db.session.add(ended)
    db.session.flush()
    return ended
