"""Reading any number of rows with no transaction open between batches, however slowly the client downloads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, cast, func, literal, select, text, tuple_

from cashier.db.queries import driver_connection
from cashier.db.transactions import run, transaction
from models.base import db

BATCH = 2000  # as Python's objects, a row takes about 2 KB
CSV_BATCH = 25_000
PIECE_BYTES = 250_000  # the web server copies what it is given, so a batch is handed over in pieces
# Each of these reads far more than one batch needs, for every batch, so the time would grow with the rows' square.
_FOLLOW_THE_INDEXES = text(
    "SELECT set_config(name, 'off', true) FROM unnest('{enable_sort,enable_hashjoin,enable_mergejoin}'::text[]) name"
)

AnySelect = Select[*tuple[Any, ...]]
Part = tuple[AnySelect, Sequence[Any]]  # a query and its keys, as for `in_batches`
Formatter = Callable[[ColumnElement[Any]], ColumnElement[Any]]


@contextmanager
def _one_batch() -> Iterator[None]:
    with transaction():
        run(_FOLLOW_THE_INDEXES)
        yield


def read(query: AnySelect) -> Sequence[Row[*tuple[Any, ...]]]:
    with transaction():
        return db.session.connection().execute(query).all()


def _batch(query: AnySelect, keys: Sequence[Any], after: Sequence[Any] | None, size: int) -> AnySelect:
    """Return the query for the rows that follow these values of the keys. Each row ends with its keys."""
    keyed = query.add_columns(*(key.label(None) for key in keys)).order_by(*keys).limit(size)
    if after is None:
        return keyed
    return keyed.where(keys[0] >= after[0], tuple_(*keys) > tuple_(*after))


def in_batches(query: AnySelect, *keys: Any) -> Iterator[Sequence[Any]]:
    """Yield the query's rows in the order of `keys`. The keys are unique together, and the first needs an index."""
    width, after = len(query.selected_columns), None
    while True:
        with _one_batch():
            rows = run(_batch(query, keys, after, BATCH)).all()
        yield from (row[:width] for row in rows)
        if len(rows) < BATCH:
            return
        after = [literal(value, key.type) for key, value in zip(keys, rows[-1][width:], strict=True)]
        del rows


def copy_statement(query: AnySelect) -> str:
    """Return the COPY that writes the query's rows as CSV. COPY takes no parameters, so the values are written in."""
    compiled = str(query.compile(db.engine, compile_kwargs={"literal_binds": True}))
    # SQLAlchemy doubles each percent sign for the driver, which undoes that only in a statement with parameters.
    return f"COPY ({compiled.replace('%%', '%')}) TO STDOUT (FORMAT csv)"


def _copy_of_batch(query: AnySelect, keys: Sequence[Any], formatted: Formatter, after: Sequence[Any] | None) -> str:
    width, columns = len(query.selected_columns), list(_batch(query, keys, after, CSV_BATCH).subquery().columns)
    return copy_statement(select(*map(formatted, columns[:width]), *columns[width:]).order_by(*columns[width:]))


def _csv_in_batches(query: AnySelect, keys: Sequence[Any], formatted: Formatter) -> Iterator[bytes]:
    # The last keys go in settings of the transaction, because building a COPY for each batch costs a fifth of the time.
    names = [f"kasir.after_{place}" for place in range(len(keys))]
    after = [cast(func.current_setting(name), key.type) for name, key in zip(names, keys, strict=True)]
    statement, later = (_copy_of_batch(query, keys, formatted, each) for each in (None, after))
    last_keys: list[str] = []
    while True:
        lines = BytesIO()
        with _one_batch(), driver_connection().cursor() as cursor:
            for name, value in zip(names, last_keys, strict=False):
                cursor.execute("SELECT set_config(%s, %s, true)", (name, value))
            with cursor.copy(statement) as copy:
                for line in map(bytes, copy):
                    cells, *its_keys = line.rsplit(b",", len(keys))
                    lines.write(cells + b"\r\n")
            count = cursor.rowcount
        lines.seek(0)
        yield from iter(partial(lines.read, PIECE_BYTES), b"")
        if count < CSV_BATCH:
            return
        statement, last_keys = later, [key.decode().rstrip() for key in its_keys]


class QueryRows:
    """Rows that need no work in Python, so that PostgreSQL can write their CSV itself.

    The parts follow one another. A key is a number, a day or a time.
    """

    def __init__(self, *parts: Part) -> None:
        self.parts = parts

    def __iter__(self) -> Iterator[Sequence[Any]]:
        for query, keys in self.parts:
            yield from in_batches(query, *keys)

    def as_csv(self, formatted: Formatter) -> Iterator[bytes]:
        for query, keys in self.parts:
            yield from _csv_in_batches(query, keys, formatted)
