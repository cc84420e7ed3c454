"""Starting a run, recording its progress and findings, and ending it. Callers open the transaction."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, case, delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from cashier.controls import alarms, review_items
from cashier.core.times import WATCH_PERIOD, now
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import as_json, lease_end
from models.alarms import AlarmKind
from models.base import db
from models.deposits import Deposit, FixedVa
from models.operations import Operation
from models.reconciliation import Difference, Finding, Run, RunKind, RunState
from models.reviews import ReviewItem, ReviewKind
from models.withdrawals import Withdrawal

JOB = "reconciliation"
PAGE = "/admin/reconciliation"


def start(kind: RunKind, subject: str, since: datetime, until: datetime | None = None, **columns: Any) -> Run:
    """Start a run and return it detached. It is leased to the caller, unless `due_at` is given."""
    columns = {"due_at": lease_end(), **columns}
    run = Run(kind=kind, subject=subject, state=RunState.RUNNING, since=since, until=until or now(), **columns)
    db.session.add(run)
    db.session.flush()
    db.session.refresh(run)
    db.session.expunge(run)
    return run


def start_if_idle(kind: RunKind, subject: str, since: datetime, **columns: Any) -> None:
    """Start a run for a worker to take, unless one of this kind and subject is running."""
    acquire(Lock.RECONCILIATION, f"start {kind} {subject}")
    is_running = exists().where(Run.kind == kind, Run.subject == subject, Run.state == RunState.RUNNING)
    if not db.session.scalar(select(is_running)):
        start(kind, subject, since, due_at=now(), **columns)


def latest(kind: RunKind, subject: str, *where: ColumnElement[bool]) -> Run | None:
    its_own = select(Run).where(Run.kind == kind, Run.subject == subject, *where)
    return db.session.scalar(its_own.order_by(Run.id.desc()).limit(1))


def first_movement_at() -> datetime:
    """Return where a first run starts: at Kasir's first movement. Anything earlier belongs to the previous system."""
    firsts = [select(m.created_at).order_by(m.id).limit(1).scalar_subquery() for m in (Deposit, FixedVa, Withdrawal)]
    first_operation = select(Operation.created_at).order_by(Operation.id).limit(1).scalar_subquery()
    return max(db.session.scalar(select(func.least(*firsts, first_operation))) or now(), now() - WATCH_PERIOD)


def change(run: Run, **values: Any) -> None:
    db.session.execute(
        update(Run).where(Run.id == run.id).values(**values).execution_options(synchronize_session=False)
    )


def note(run: Run, *, checked: int = 0, repaired: int = 0, **progress: object) -> None:
    """Count a batch and renew the lease."""
    run.progress = {**run.progress, **as_json(progress)}
    counts = {"checked": Run.checked + checked, "repaired": Run.repaired + repaired}
    lease = case((Run.state == RunState.RUNNING, lease_end()))
    change(run, progress=run.progress, due_at=lease, **counts)


def open_item(run: Run, kind: ReviewKind, cause: str, evidence: dict[str, Any], **about: Any) -> None:
    """Open an item, unless it has been opened before. `about` is the customer, reference or payment."""
    _link(run, kind, cause, evidence, is_new=review_items.open_item(kind, cause, **about))


def open_operation_item(run: Run, kind: ReviewKind, operation: Operation, evidence: dict[str, Any]) -> None:
    is_new = review_items.open_for_operation(kind, operation, evidence["ticket"])
    _link(run, kind, f"{operation.comment}#{evidence['ticket']}", evidence, is_new=is_new)


def _link(run: Run, kind: ReviewKind, cause: str, evidence: dict[str, Any], *, is_new: bool) -> None:
    if is_new:  # set here, because the evidence's `payment_id` is the provider's and `open_item`'s is Kasir's
        its_item = update(ReviewItem).filter_by(kind=kind, cause=cause).values(evidence=as_json(evidence))
        item_id = db.session.scalar(its_item.returning(ReviewItem.id))
    else:
        item_id = review_items.reopen(kind, cause, evidence)
    if item_id:
        list_finding(run, item_id, is_new=True)
    elif item_id := db.session.scalar(select(ReviewItem.id).filter_by(kind=kind, cause=cause, resolved_at=None)):
        list_finding(run, item_id, is_new=False)


def list_finding(run: Run, item_id: int, *, is_new: bool) -> None:
    """List an open review item under the run, once."""
    # polls run every minute, and are kept only if they find something new
    if run.kind is RunKind.PAYMENT_POLL and not is_new:
        return
    finding = insert(Finding).values(run_id=run.id, item_id=item_id).on_conflict_do_nothing()
    if db.session.scalar(finding.returning(Finding.id)):
        change(run, **{"found": Run.found + 1} if is_new else {"still_open": Run.still_open + 1})


def finish(run: Run) -> None:
    """Mark the run as done, and leave its final counts on `run`."""
    _end(run, RunState.DONE, None)
    alarms.clear(AlarmKind.RECONCILIATION_FAILED, _name(run))
    # A payment poll runs every minute, and nearly all find nothing, so those are deleted.
    if run.kind is RunKind.PAYMENT_POLL and not run.is_restoring:
        db.session.execute(delete(Run).where(Run.id == run.id, Run.found == 0, Run.repaired == 0))


def fail(run: Run, error: str) -> None:
    _end(run, RunState.FAILED, error)
    db.session.execute(delete(Difference).filter_by(run_id=run.id))


def _end(run: Run, state: RunState, error: str | None) -> None:
    running = update(Run).filter_by(id=run.id, state=RunState.RUNNING)
    file = Run.gzipped_file if run.awaited_a_second_person else None
    ended = running.values(state=state, error=error, due_at=None, finished_at=now(), gzipped_file=file)
    counts = db.session.execute(ended.returning(Run.checked, Run.repaired, Run.found, Run.still_open)).first()
    run.state, run.error = state, error
    if counts:
        run.checked, run.repaired, run.found, run.still_open = counts


def raise_failure_alarm(run: Run, error: str) -> None:
    alarms.raise_alarm(AlarmKind.RECONCILIATION_FAILED, _name(run), PAGE, error=error)


def _name(run: Run) -> str:
    return f"{run.kind} {run.subject}".strip()
