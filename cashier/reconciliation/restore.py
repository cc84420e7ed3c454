"""Checking the gap after a restore or a failover. This is the only way to lift the restore pause."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, select, update

from cashier.controls import alarms, pauses
from cashier.core import references
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db.enqueue import redis
from cashier.db.queries import any_row
from cashier.db.transactions import transaction
from cashier.providers.mt5_servers import connected_server_ids
from cashier.reconciliation import payouts, restore_bank, restore_detection, runs, schedule
from cashier.withdrawals import restore_holds
from models.alarms import AlarmKind
from models.base import db
from models.policy import Pause
from models.reconciliation import DatabaseIdentity, Run, RunKind, RunState
from models.reviews import ReviewItem, ReviewKind

MARGIN = timedelta(hours=3)  # a dump takes time, and daylight saving moves a server's clock
_UNEXPLAINED = (
    ReviewKind.STRAY_DEAL,
    ReviewKind.DUPLICATE_DEAL,
    ReviewKind.UNKNOWN_PAYOUT,
    ReviewKind.PAID_AFTER_REFUND,
)


def parts() -> list[schedule.Part]:
    """List the checks of the gap, for a restore and a failover alike. Each relies on those before it.

    To check another outside system, add its runs here. A run that finds anything also keeps a failover from resuming.
    """
    return [
        *schedule.server_parts(RunKind.RESTORE),
        *schedule.payment_parts(),
        *restore_bank.parts(),
        *schedule.payout_parts(),
        *schedule.server_parts(RunKind.DEALS),
    ]


def paused_at() -> datetime | None:
    with transaction():
        return db.session.scalar(select(Pause.created_at).filter_by(scope=pauses.RESTORE))


def seconds_until_history_is_whole(noticed_at: datetime) -> float:
    """Return how long to wait until the last deal sent from the lost database must show in MT5's history."""
    with transaction():
        quiet_seconds = settings().mt5_quiet_seconds if connected_server_ids() else 0
    return max(quiet_seconds - (now() - noticed_at).total_seconds(), 0)


def gap_start(stated: datetime | None = None) -> datetime:
    identity = db.session.get_one(DatabaseIdentity, 1)
    return min(filter(None, (stated, identity.gap_since or identity.beat_at))) - MARGIN


def is_gap_run(noticed_at: datetime) -> ColumnElement[bool]:
    return Run.progress.contains({"restoring": True}) & (Run.created_at >= noticed_at)


def cover(noticed_at: datetime, since: datetime | None) -> Iterator[Run]:
    """Run every check on this thread, and lift the pause. It stops at a run that fails, with money still paused."""
    with transaction():
        since, checks = gap_start(since), parts()
    for run in schedule.complete(checks, since, restoring=True):
        yield run
        if run.state is not RunState.DONE:
            return
    if not has_lost_nothing(noticed_at):
        for scope, reference in _scopes_to_pause(since).items():
            pauses.pause(scope, f"Unexplained after the restore: {reference}. See {runs.PAGE}.", None)
        restore_holds.hold_all()
    lift_pause(noticed_at)


def has_lost_nothing(noticed_at: datetime) -> bool:
    """Return True if this was a failover that kept every beat, and its checks have so far found nothing unknown."""
    with transaction():
        identity = db.session.get_one(DatabaseIdentity, 1)
        # Payments that came during the pause are expected. A payout or deal that had to be taken over is not.
        took_over = Run.kind.in_((RunKind.PAYOUTS, RunKind.DEALS)) & (Run.repaired > 0)
        is_unknown = ReviewItem.kind.in_((*_UNEXPLAINED, ReviewKind.UNKNOWN_REFERENCE))
        return (
            restore_detection.has_every_beat(identity, redis())
            and not any_row(is_gap_run(noticed_at), (Run.found > 0) | took_over)
            and not any_row(is_unknown, ReviewItem.resolved_at.is_(None), ReviewItem.created_at >= noticed_at)
        )


def lift_pause(noticed_at: datetime) -> None:
    with transaction():
        # otherwise the database has been restored again
        if pauses.lift(pauses.RESTORE, None, Pause.created_at == noticed_at):
            db.session.execute(
                update(DatabaseIdentity).values(gap_since=None, failover_lineage=None, failover_beats=None)
            )
            alarms.clear_all(AlarmKind.DATABASE_RESTORED)
            alarms.clear_all(AlarmKind.DATABASE_FAILED_OVER)


def _scopes_to_pause(since: datetime) -> dict[str, str | None]:
    """Return the scopes to pause for unexplained payouts and deals, each with a reference to show.

    Money that moved without a row could move again, so its customer stays paused until staff have decided.
    """
    is_open = (ReviewItem.resolved_at.is_(None), ReviewItem.kind.in_(_UNEXPLAINED), ReviewItem.created_at >= since)
    scopes = {}
    with transaction():
        items = db.session.scalars(select(ReviewItem).where(*is_open)).all()
        owners = {item.reference: item.customer_id for item in items if item.reference and item.customer_id}
        for item in items:
            # A lost withdrawal's payout has the reference of its deal, and the deal has a login.
            item.customer_id = item.customer_id or owners.get(item.reference or "")
            if item.customer_id:
                scopes[pauses.of_customer(item.customer_id)] = item.reference
            elif item.kind is ReviewKind.UNKNOWN_PAYOUT and _may_be_kasirs(item):
                # The money may have left a balance that Kasir keeps, and nothing says whose, so pause all payouts.
                scopes[pauses.PAYOUTS] = item.reference or item.evidence["payout_id"]
    return scopes


def _may_be_kasirs(payout_item: ReviewItem) -> bool:
    if payout_item.reference is None:
        return payout_item.evidence.get("why") == payouts.UNREADABLE
    return re.fullmatch(references.PATTERN, payout_item.reference) is not None
