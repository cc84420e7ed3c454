"""Transactions, locks and due work.

One lock per customer orders everything that touches their money, so use cases cannot deadlock over rows.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic_core import to_json
from sqlalchemy import ARRAY, ColumnElement, any_, event, literal, select, text, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import ORMExecuteState, QueryableAttribute, Session

from cashier.settings import settings
from cashier.times import in_seconds, now
from models.base import Base, Row, Work, db

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Row)
W = TypeVar("W", bound=Work)
T = TypeVar("T")

NO_CUSTOMER = 0  # the lock for money that belongs to nobody yet
_LOCK_CUSTOMERS = text("SELECT count(pg_advisory_xact_lock(id)) FROM unnest(CAST(:ids AS bigint[])) AS id")


class NoSuchRow(LookupError):
    """Pages answer it with 404."""


@dataclass
class _Open:
    locked_customers: set[int] = field(default_factory=set)
    appended: dict[tuple[str, tuple[str, ...]], list[dict[str, Any]]] = field(default_factory=dict)
    after_commit: dict[str, Callable[[], object]] = field(default_factory=dict)


def _open() -> _Open:
    state: _Open | None = db.session.info.get("open")
    if state is None:
        raise RuntimeError("this needs a transaction()")
    return state


@contextmanager
def transaction() -> Iterator[None]:
    """Commit or roll back. Only a use case opens one."""
    session = db.session()
    if "open" in session.info:
        raise RuntimeError("transactions do not nest")
    state = session.info["open"] = _Open()
    try:
        _forget_reads()
        yield
        flush()
        session.commit()
    except BaseException:
        session.rollback()
        raise
    finally:
        del session.info["open"]
    for call in state.after_commit.values():
        call()


def after_commit(key: str, call: Callable[[], object]) -> None:
    _open().after_commit[key] = call


def append(model: type[Base], **values: Any) -> None:
    """Insert a row without building an object. Each table's rows go in one statement, before the next query."""
    _open().appended.setdefault((model.__tablename__, tuple(values)), []).append(values)


def _json_rows(rows: list[dict[str, Any]]) -> str:
    for name in [name for name, value in rows[0].items() if isinstance(value, bytes)]:
        for row in rows:
            row[name] = f"\\x{row[name].hex()}"
    return to_json(rows, fallback=str).decode()


def as_json(value: object) -> Any:
    """For a JSON column: amounts and times become exact text."""
    return json.loads(json.dumps(value, default=str))


def flush() -> None:
    db.session.flush()
    state = _open()
    appended, state.appended = state.appended, {}
    for (table, columns), rows in appended.items():
        names = ", ".join(columns)
        statement = f"INSERT INTO {table} ({names}) SELECT {names} FROM json_populate_recordset(NULL::{table}, :rows)"
        db.session.execute(text(statement), {"rows": _json_rows(rows)})


@event.listens_for(Session, "do_orm_execute")
def _flush_before_a_query(execution: ORMExecuteState) -> None:
    state = execution.session.info.get("open")
    is_lazy_load = execution.is_relationship_load or execution.is_column_load
    if state and state.appended and execution.session.autoflush and not is_lazy_load:
        flush()


def _forget_reads() -> None:
    flush()
    db.session.expire_all()


def is_in(column: QueryableAttribute[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """`IN` with one array parameter, so that a batch of any size is the same statement."""
    return column == any_(literal(list(values), ARRAY(column.type)))


def lock_customers(customer_ids: Iterable[int | None]) -> None:
    """Hold these customers until commit. Whatever was read before is read again."""
    state = _open()
    wanted = sorted({customer_id or NO_CUSTOMER for customer_id in customer_ids} - state.locked_customers)
    if wanted:
        db.session.execute(_LOCK_CUSTOMERS, {"ids": wanted})
        state.locked_customers.update(wanted)
        _forget_reads()


def lock_all(model: type[R], *where: ColumnElement[bool]) -> Sequence[R]:
    """Lock rows, after their customers where they have one, and read them afresh."""
    customer_id = getattr(model, "customer_id", None)
    if customer_id is not None:
        lock_customers(db.session.scalars(select(customer_id).where(*where)).all())
    query = select(model).where(*where).order_by(model.id).with_for_update(key_share=True, of=model)
    return db.session.scalars(query.execution_options(populate_existing=True)).all()


def lock_where(model: type[R], *where: ColumnElement[bool]) -> R:
    rows = lock_all(model, *where)
    if not rows:
        raise NoSuchRow(model.__name__)
    return rows[0]


def lock(model: type[R], row_id: int) -> R:
    return lock_where(model, model.id == row_id)


def take_due(model: type[W], *where: ColumnElement[bool], limit: int) -> list[W]:
    """Lease due rows, oldest first, and return detached copies. If this worker dies they come due again."""
    due = select(model.id).where(model.due_at <= now(), *where).order_by(model.due_at).limit(limit)
    picked = due.with_for_update(skip_locked=True, key_share=True, of=model).cte().prefix_with("MATERIALIZED")
    lease = update(model).where(model.id == picked.c.id).values(due_at=in_seconds(settings().lease_seconds))
    with transaction():
        rows = db.session.scalars(lease.returning(model), execution_options={"synchronize_session": False}).all()
        for row in rows:
            db.session.expunge(row)
    return sorted(rows, key=lambda row: row.id)


def update_rows(model: type[R], rows: Iterable[R], *where: ColumnElement[bool], **values: Any) -> None:
    """Change leased rows without reading them."""
    if ids := [row.id for row in rows]:
        statement = update(model).where(is_in(model.id, ids), *where).values(**values)
        db.session.execute(statement, execution_options={"synchronize_session": False})


def each_alone(use_case: Callable[[T], object], items: Iterable[T]) -> list[T]:
    """Run a use case per item, so that a poisoned one never blocks those behind it. Returns those that failed."""
    failed = []
    for item in items:
        try:
            use_case(item)
        except OperationalError:
            raise  # the database's trouble, not this item's
        except Exception:
            db.session.rollback()
            log.exception("%s failed", type(item).__name__, extra={"reference": getattr(item, "reference", None)})
            failed.append(item)
    return failed


def together_or_alone(use_case: Callable[[Sequence[T]], object], items: Sequence[T]) -> list[T]:
    """Run a batch use case, and item by item if the batch fails. Returns the items that failed."""
    if len(items) > 1:
        try:
            use_case(items)
        except Exception as error:
            log.warning("a batch failed with %s; taking its items one by one", type(error).__name__)
        else:
            return []
    return each_alone(lambda item: use_case([item]), items)
