"""Reading any number of rows with no transaction open between batches, however slowly the client downloads."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Row, Select, literal, tuple_

from cashier.db.transactions import transaction
from models.base import db

BATCH = 5000

AnySelect = Select[*tuple[Any, ...]]


def read(query: AnySelect) -> Sequence[Row[*tuple[Any, ...]]]:
    with transaction():
        return db.session.connection().execute(query).all()


def in_batches(query: AnySelect, *keys: Any) -> Iterator[Sequence[Any]]:
    """Yield the query's rows in the order of `keys`. The keys are unique together, and the first needs an index."""
    width = len(query.selected_columns)
    keyed = query.add_columns(*(key.label(None) for key in keys)).order_by(*keys).limit(BATCH)
    rows = read(keyed)
    while rows:
        yield from (row[:width] for row in rows)
        if len(rows) < BATCH:
            return
        last = [literal(value, key.type) for key, value in zip(keys, rows[-1][width:], strict=True)]
        rows = read(keyed.where(keys[0] >= last[0], tuple_(*keys) > tuple_(*last)))
