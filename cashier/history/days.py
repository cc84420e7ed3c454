"""Narrowing a list that is ordered by id to some days, without sorting the whole period."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from sqlalchemy import ColumnElement, func, select

from cashier.core.periods import end_of, start_of
from models.base import Row

OUT_OF_ORDER_ROWS = 2000  # a row has its transaction's starting time, so ids follow times only roughly


def created_between(model: type[Row], first_day: date | None, last_day: date | None) -> Iterator[ColumnElement[bool]]:
    """Yield the conditions, which include a range of ids. The table needs an index on `created_at`."""
    unindexed_time = model.created_at + timedelta()  # or the planner reads the whole period, to sort it by id
    if first_day:
        yield model.id >= _edge_id(model, func.min, model.created_at >= start_of(first_day), model.created_at.asc())
        yield unindexed_time >= start_of(first_day)
    if last_day:
        yield model.id <= _edge_id(model, func.max, model.created_at < end_of(last_day), model.created_at.desc())
        yield unindexed_time < end_of(last_day)


def _edge_id(model: type[Row], extreme: Any, side: Any, nearest_first: Any) -> Any:
    nearest = select(model.id).where(side).order_by(nearest_first).limit(OUT_OF_ORDER_ROWS).subquery()
    return select(extreme(nearest.c.id)).scalar_subquery()
