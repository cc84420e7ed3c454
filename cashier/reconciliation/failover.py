"""Resuming without a person after a database failover that lost nothing."""

from datetime import datetime

from sqlalchemy import select

from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.reconciliation import restore, restore_detection, runs, steps
from models.base import db
from models.reconciliation import DatabaseIdentity, Run, RunState


def check_gap() -> bool:
    """Advance the gap's checks by one step, and lift the pause after the last.

    Return True if there is more to do now.
    """
    with transaction():
        is_failover = db.session.scalar(select(DatabaseIdentity.failover_lineage)) is not None
    noticed_at = restore.paused_at() if is_failover else None
    if noticed_at is None or restore.seconds_until_history_is_whole(noticed_at):
        return False
    run_id = _unfinished_run_id(noticed_at)
    if not restore.has_lost_nothing(noticed_at):
        with transaction():
            restore_detection.treat_as_restore()
        return False
    if run_id is None:
        restore.lift_pause(noticed_at)
        return False
    return steps.advance_due(Run.id == run_id)


def _unfinished_run_id(noticed_at: datetime) -> int | None:
    """Return the run of the first check that is not done, starting it if necessary. Return None once all are done."""
    with transaction():
        for kind, subject in restore.parts():
            run = runs.latest(kind, subject, restore.is_gap_run(noticed_at))
            if run is None or (run.state is RunState.FAILED and now() - run.created_at > steps.ALARM_AFTER):
                return runs.start(kind, subject, restore.gap_start(), due_at=now(), progress={"restoring": True}).id
            if run.state is not RunState.DONE:
                return run.id
    return None
