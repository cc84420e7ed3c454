"""Covering the gap after a restore, which is the only way to lift its pause."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import select, update

from cashier.controls import alarms, pauses
from cashier.core import references
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.providers.mt5_servers import connected_server_ids
from cashier.reconciliation import payouts, runs, schedule
from models.alarms import AlarmKind
from models.base import db
from models.policy import Pause
from models.reconciliation import DatabaseIdentity, Run, RunKind, RunState
from models.reviews import ReviewItem, ReviewKind

MARGIN = timedelta(hours=3)  # a dump takes its time, and daylight saving moves a server's clock
_UNEXPLAINED = (
    ReviewKind.STRAY_DEAL,
    ReviewKind.DUPLICATE_DEAL,
    ReviewKind.UNKNOWN_PAYOUT,
    ReviewKind.PAID_AFTER_REFUND,
)


def paused_at() -> datetime | None:
    with transaction():
        return db.session.scalar(select(Pause.created_at).filter_by(scope=pauses.RESTORE))


def seconds_until_history_is_whole(noticed_at: datetime) -> float:
    """The last deal sent from the lost database may not show in MT5's history yet."""
    with transaction():
        quiet_seconds = settings().mt5_quiet_seconds if connected_server_ids() else 0
    return max(quiet_seconds - (now() - noticed_at).total_seconds(), 0)


def cover(noticed_at: datetime, since: datetime | None) -> Iterator[Run]:
    """Stops at the first run that fails, with money still paused: each part relies on those before it."""
    with transaction():
        identity = db.session.get_one(DatabaseIdentity, 1)
        since = min(filter(None, (since, identity.gap_since or identity.beat_at))) - MARGIN
        parts = [
            *schedule.server_parts(RunKind.RESTORE),
            *schedule.payment_parts(),
            *schedule.payout_parts(),
            *schedule.server_parts(RunKind.DEALS),
        ]
    for run in schedule.complete(parts, since, restoring=True):
        yield run
        if run.state is not RunState.DONE:
            return
    for scope, reference in _scopes_to_hold(since).items():
        pauses.pause(scope, f"Unexplained after the restore: {reference}. See {runs.PAGE}.", None)
    if paused_at() == noticed_at:  # else it has been restored again meanwhile
        pauses.resume(pauses.RESTORE, None)
        with transaction():
            db.session.execute(update(DatabaseIdentity).values(gap_since=None))
            alarms.clear_all(AlarmKind.DATABASE_RESTORED)


def _scopes_to_hold(since: datetime) -> dict[str, str | None]:
    """Money that moved without a row could move again, so its customer waits for staff."""
    standing = (ReviewItem.resolved_at.is_(None), ReviewItem.kind.in_(_UNEXPLAINED), ReviewItem.created_at >= since)
    scopes = {}
    with transaction():
        items = db.session.scalars(select(ReviewItem).where(*standing)).all()
        owners = {item.reference: item.customer_id for item in items if item.reference and item.customer_id}
        for item in items:
            # A lost withdrawal's payout has the reference of its deal, and the deal has a login.
            item.customer_id = item.customer_id or owners.get(item.reference or "")
            if item.customer_id:
                scopes[pauses.of_customer(item.customer_id)] = item.reference
            elif item.kind is ReviewKind.UNKNOWN_PAYOUT and _may_be_kasirs(item):
                # It may have left a balance that Kasir keeps, and nothing says whose.
                scopes[pauses.PAYOUTS] = item.reference or item.evidence["payout_id"]
    return scopes


def _may_be_kasirs(payout_item: ReviewItem) -> bool:
    if payout_item.reference is None:
        return payout_item.evidence.get("why") == payouts.UNREADABLE
    return re.fullmatch(references.PATTERN, payout_item.reference) is not None
