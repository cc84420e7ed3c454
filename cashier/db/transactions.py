"""Transactions, locks and due work.

One lock per customer orders everything that touches their money, so use cases cannot deadlock over rows. A busy path
keeps its conditions as constants with bound parameters, and the helpers here cache the statements built from them.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

from pydantic_core import to_json
from sqlalchemy import (
    ARRAY,
    ClauseElement,
    ColumnElement,
    CursorResult,
    Executable,
    FromClause,
    any_,
    bindparam,
    event,
    literal,
    select,
    text,
    update,
)
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import ORMExecuteState, QueryableAttribute, Session
from sqlalchemy.sql.selectable import ExecutableReturnsRows

from cashier.core.settings import settings
from cashier.core.times import in_seconds, now
from models.base import Base, Row, Work, db

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Row)
W = TypeVar("W", bound=Work)
T = TypeVar("T")
P = ParamSpec("P")
S = TypeVar("S", bound=ClauseElement)

CACHED_STATEMENTS = 128
NO_CUSTOMER = 0  # the lock for money that belongs to nobody yet
_LOCK_CUSTOMERS = text("SELECT count(pg_advisory_xact_lock(id)) FROM unnest(CAST(:ids AS bigint[])) AS id")


class NoSuchRow(LookupError):
    """The row does not exist. Pages answer this with 404."""


@dataclass
class _Open:
    locked_customers: set[int] = field(default_factory=set)
    appended: dict[tuple[str, tuple[str, ...]], list[dict[str, Any]]] = field(default_factory=dict)
    after_commit: dict[Callable[[Any], object], dict[Any, None]] = field(default_factory=dict)


def _open() -> _Open:
    state: _Open | None = db.session.info.get("open")
    if state is None:
        raise RuntimeError("this needs a transaction()")
    return state


@contextmanager
def transaction(*, keeps_reads: bool = False) -> Iterator[None]:
    """Run the block in a transaction, and commit or roll back. Only a use case opens one, and they do not nest.

    Rows that were read earlier are read again when they are next used. `keeps_reads` saves that, for a block that
    decides nothing from them.
    """
    session = db.session()
    if "open" in session.info:
        raise RuntimeError("transactions do not nest")
    state = session.info["open"] = _Open()
    try:
        if not keeps_reads:
            _forget_reads()
        yield
        flush()
        session.commit()
    except BaseException:
        session.rollback()
        raise
    finally:
        del session.info["open"]
    for call, items in state.after_commit.items():
        call(items)


def after_commit(call: Callable[[Iterable[T]], object], item: T) -> None:
    """Run `call` once after the commit, with the distinct items that the transaction passed for it."""
    _open().after_commit.setdefault(call, {})[item] = None


def append(model: type[Base], **values: Any) -> None:
    """Insert a row without building an object. All such rows go in one statement, before the next query.

    With `session.add` instead, the pipeline credits 22% fewer deposits a second when the CPU is its limit.
    """
    _open().appended.setdefault((model.__tablename__, tuple(values)), []).append(values)


def _json_rows(rows: list[dict[str, Any]]) -> str:
    for name in [name for name, value in rows[0].items() if isinstance(value, bytes)]:
        for row in rows:
            row[name] = f"\\x{row[name].hex()}"
    return to_json(rows, fallback=str).decode()


def as_json(value: object) -> Any:
    """Convert a value for a JSON column. Amounts and times become exact text."""
    return json.loads(json.dumps(value, default=str))


def flush() -> None:
    session, state = db.session(), _open()
    session.flush()
    appended, state.appended = state.appended, {}
    if appended:
        inserts = ", ".join(f"t{number} AS ({_insert(*target)})" for number, target in enumerate(appended))
        session.connection().exec_driver_sql(f"WITH {inserts} SELECT", tuple(map(_json_rows, appended.values())))


def _insert(table: str, columns: Sequence[str]) -> str:
    names = ", ".join(columns)
    return f"INSERT INTO {table} ({names}) SELECT {names} FROM json_populate_recordset(NULL::{table}, %s)"


def run(statement: Executable, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
    """Execute a statement that loads no objects, inside a transaction.

    It skips the ORM, which would double its cost.
    """
    flush()
    return db.session.connection().execute(statement, parameters)


@event.listens_for(Session, "do_orm_execute")
def _flush_before_a_query(execution: ORMExecuteState) -> None:
    state = execution.session.info.get("open")
    is_lazy_load = execution.is_relationship_load or execution.is_column_load
    if state and state.appended and execution.session.autoflush and not is_lazy_load:
        flush()


def _forget_reads() -> None:
    flush()
    db.session.expire_all()


def cached_statement(build: Callable[P, S]) -> Callable[P, S]:
    """Cache the statements that a function builds, for all threads to share. The slowest page takes 14% longer without.

    SQLAlchemy completes a CTE, subquery or alias on first use, without a lock, and threads that race to do so leave
    wrong SQL in its cache. So each is compiled once before another thread can see it.
    """

    @wraps(build)
    def finish(*args: P.args, **kwargs: P.kwargs) -> S:
        statement = build(*args, **kwargs)
        (select(statement) if isinstance(statement, FromClause) else statement).compile(db.engine)
        return statement

    return cast(Callable[P, S], lru_cache(CACHED_STATEMENTS)(finish))


def is_in(column: QueryableAttribute[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """Return an `IN` condition with one array parameter, so that a batch of any size is the same statement."""
    return column == any_(literal(list(values), ARRAY(column.type)))


def is_among(column: QueryableAttribute[Any], parameter: str) -> ColumnElement[bool]:
    """Return an `is_in` condition for a constant statement, which takes the list as the named parameter."""
    return column == any_(bindparam(parameter, type_=ARRAY(column.type)))


def lock_customers(customer_ids: Iterable[int | None]) -> None:
    """Lock these customers until commit. Rows that were read before the lock are read again."""
    state = _open()
    wanted = sorted({customer_id or NO_CUSTOMER for customer_id in customer_ids} - state.locked_customers)
    if wanted:
        run(_LOCK_CUSTOMERS, ids=wanted)
        state.locked_customers.update(wanted)
        _forget_reads()


def lock_all(model: type[R], *where: ColumnElement[bool], **parameters: Any) -> Sequence[R]:
    """Lock rows, after their customers where they have one, and read them afresh."""
    customers, rows = _locking(model, *where)
    if customers is not None:
        lock_customers(run(customers, **parameters).scalars().all())
    return db.session.scalars(rows, parameters).all()


@lru_cache(CACHED_STATEMENTS)
def _locking(model: type[Row], *where: ColumnElement[bool]) -> tuple[Executable | None, Executable]:
    customer_id = getattr(model, "customer_id", None)
    rows = select(model).where(*where).order_by(model.id).with_for_update(key_share=True, of=model)
    customers = None if customer_id is None else select(customer_id).where(*where)
    return customers, rows.execution_options(populate_existing=True)


def lock_where(model: type[R], *where: ColumnElement[bool]) -> R:
    rows = lock_all(model, *where)
    if not rows:
        raise NoSuchRow(model.__name__)
    return rows[0]


def lock(model: type[R], row_id: int) -> R:
    return lock_where(model, model.id == row_id)


def lease_end(after_seconds: float = 0, share: float = 1) -> datetime:
    """Return when a lease taken now ends, or a `share` of it. A leased row is due then, in case its worker has died."""
    return in_seconds(after_seconds + share * settings().lease_seconds)


def take_due(model: type[W], *where: ColumnElement[bool], limit: int, **parameters: Any) -> list[W]:
    """Lease due rows, oldest first, and return detached copies. If this worker dies they come due again.

    A busy job passes constant conditions with `parameters`, so that its statement is built only once.
    """
    leasing = _cached_leasing if parameters or not where else _leasing
    session, times = db.session(), {"due_by": now(), "leased_until": lease_end()}
    with transaction():
        rows = session.scalars(leasing(model, limit, *where), parameters | times).all()
        for row in rows:
            session.expunge(row)
    return sorted(rows, key=lambda row: row.id)


def _leasing(model: type[Work], limit: int, *where: ColumnElement[bool]) -> ExecutableReturnsRows:
    due = select(model.id).where(model.due_at <= bindparam("due_by"), *where).order_by(model.due_at).limit(limit)
    picked = due.with_for_update(skip_locked=True, key_share=True, of=model).cte().prefix_with("MATERIALIZED")
    lease = update(model).where(model.id == picked.c.id).values(due_at=bindparam("leased_until"))
    undeferred = (each.columns[0] for each in model.__mapper__.column_attrs if not each.deferred)
    return select(model).from_statement(lease.returning(*undeferred))


_cached_leasing = cached_statement(_leasing)


def update_rows(model: type[R], rows: Iterable[R], *where: ColumnElement[bool], **values: Any) -> None:
    """Change leased rows without reading them."""
    if ids := [row.id for row in rows]:
        run(_updating(model, *where), ids=ids, **values)


@lru_cache(CACHED_STATEMENTS)
def _updating(model: type[Row], *where: ColumnElement[bool]) -> Executable:
    return update(model).where(is_among(model.id, "ids"), *where)


def each_alone(use_case: Callable[[T], object], items: Iterable[T]) -> list[T]:
    """Run a use case for each item, so that one that always fails never blocks the rest. Return the failed items."""
    failed = []
    for item in items:
        try:
            use_case(item)
        except OperationalError:
            raise  # the database is at fault, not this item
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
