"""Keyset paging: each page costs one index range, however deep it is, and nothing is counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode

from flask import abort, request
from sqlalchemy import Select, literal, tuple_

from cashier.web.request_checks import BIGINT_MAX
from models.base import db

PAGE_SIZE = 25
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Page:
    rows: Sequence[Any]
    previous_url: str | None
    next_url: str | None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def paginate(
    query: Select[*tuple[Any, ...]], *keys: Any, descending: bool = True, size: int = PAGE_SIZE, prefix: str = ""
) -> Page:
    """Return the page that the query string asks for, ordered by `keys`: an id, or a time and an id.

    A query for one entity gives entities, and any other gives rows. `prefix` tells two lists on one page apart.
    """
    after, before = f"{prefix}after", f"{prefix}before"
    backwards = bool(request.args.get(before))
    cursor = request.args.get(before if backwards else after)
    downwards = descending != backwards
    width = len(query.column_descriptions)

    if cursor:
        edge = tuple_(*_read_cursor(cursor, keys))
        query = query.where(tuple_(*keys) < edge if downwards else tuple_(*keys) > edge)
    query = query.add_columns(*(key.label(f"page_key_{place}") for place, key in enumerate(keys)))
    query = query.order_by(None).order_by(*(key.desc() if downwards else key.asc() for key in keys))
    found = db.session.execute(query.limit(size + 1)).freeze()

    cursors = [_write_cursor(row[width:]) for row in found()]
    has_more = len(cursors) > size
    rows = found().scalars().all() if width == 1 else found().columns(*range(width)).all()
    step = -1 if backwards else 1
    rows, cursors = rows[:size][::step], cursors[:size][::step]

    def link(*position: tuple[str, str]) -> str:
        kept = [pair for pair in request.args.items(multi=True) if pair[0] not in (after, before)]
        return f"{quote(request.path)}?{urlencode([*kept, *position])}".removesuffix("?")

    if not rows:
        return Page([], link() if cursor else None, None)
    has_previous, has_next = (has_more, True) if backwards else (bool(cursor), has_more)
    return Page(
        rows, link((before, cursors[0])) if has_previous else None, link((after, cursors[-1])) if has_next else None
    )


def _write_cursor(values: Sequence[int | date]) -> str:
    return "_".join(str(_as_number(value)) for value in values)


def _as_number(value: int | date) -> int:
    if isinstance(value, datetime):
        return (value - EPOCH) // MICROSECOND
    return value.toordinal() if isinstance(value, date) else value


def _from_number(number: int, kind: type) -> int | date:
    if kind is datetime:
        return EPOCH + number * MICROSECOND
    return date.fromordinal(number) if kind is date else number


def _read_cursor(cursor: str, keys: Sequence[Any]) -> list[Any]:
    values = []
    try:
        for key, number in zip(keys, map(int, cursor.split("_")), strict=True):
            if abs(number) > BIGINT_MAX:
                abort(400)
            values.append(literal(_from_number(number, key.type.python_type), key.type))
    except (ValueError, OverflowError):
        abort(400)
    return values
