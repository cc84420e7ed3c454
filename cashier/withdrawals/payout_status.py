"""Acting on a payout's status as read from its provider. Nothing else pays or refunds one."""

from datetime import datetime

from cashier.core.times import WATCH_PERIOD, next_try, now
from cashier.db import audit
from cashier.db.transactions import lock, transaction
from cashier.gateways.provider import PayoutStatus, ProviderPayout
from cashier.withdrawals import outcomes
from models.reviews import ReviewKind
from models.withdrawals import IN_FLIGHT, Withdrawal
from models.withdrawals import WithdrawalState as State

LONGEST_IN_FLIGHT_SECONDS = 600
LONGEST_FINISHED_SECONDS = 3 * 24 * 3600
_CAME_BACK = {PayoutStatus.FAILED: State.FAILED, PayoutStatus.RETURNED: State.RETURNED}


def apply(seen: Withdrawal, report: ProviderPayout) -> None:
    """`seen` is the row as it was before the provider was asked."""
    was_refunded = seen.state in (State.FAILED, State.RETURNED)  # a success read before the refund is only late
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        apply_locked(withdrawal, report)
        if was_refunded and report.status is PayoutStatus.PAID:
            outcomes.open_item(ReviewKind.PAID_AFTER_REFUND, withdrawal, "paid", payout_id=report.payout_id)


def apply_locked(withdrawal: Withdrawal, report: ProviderPayout) -> None:
    withdrawal.payout_id = withdrawal.payout_id or report.payout_id
    is_open = withdrawal.state in IN_FLIGHT
    if report.payout_id != withdrawal.payout_id:
        if report.status is not PayoutStatus.UNRELEASED:  # an unreleased twin moves no money
            outcomes.open_item(ReviewKind.UNKNOWN_PAYOUT, withdrawal, report.payout_id, amount_idr=report.amount_idr)
    elif is_open and report.amount_idr != withdrawal.amount_idr:
        outcomes.in_doubt(withdrawal, "amount", amount_idr=report.amount_idr)
    elif is_open and report.status is PayoutStatus.PAID:
        withdrawal.failure_code = None
        outcomes.paid(withdrawal)
    elif is_open or withdrawal.state is State.PAID:
        if report.status in _CAME_BACK:
            outcomes.came_back(withdrawal, _CAME_BACK[report.status], report.failure_code)
        elif report.status is PayoutStatus.DOUBTFUL:
            _doubt_code(withdrawal, report.failure_code or "none")
        elif withdrawal.state is State.UNKNOWN and withdrawal.replay_until:
            audit.move(withdrawal, State.SENDING)
    withdrawal.due_at = next_look(withdrawal)


def _doubt_code(withdrawal: Withdrawal, failure_code: str) -> None:
    if withdrawal.failure_code != failure_code:  # else staff have it, or have ruled on it
        withdrawal.failure_code = failure_code
        outcomes.in_doubt(withdrawal, "code", failure_code=failure_code)


def next_look(withdrawal: Withdrawal) -> datetime | None:
    if withdrawal.finished_at is None:
        return next_try(withdrawal.sent_at or now(), LONGEST_IN_FLIGHT_SECONDS)
    if now() > withdrawal.finished_at + WATCH_PERIOD:
        return None
    return next_try(withdrawal.finished_at, LONGEST_FINISHED_SECONDS, share=3)
