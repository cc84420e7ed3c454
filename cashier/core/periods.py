"""Whole days in WIB, as staff and customers ask for them."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, Self

from sqlalchemy import ColumnElement
from sqlalchemy.orm import QueryableAttribute

from cashier.core.times import WIB, now


def today() -> date:
    return now().astimezone(WIB).date()


def start_of(day: date) -> datetime:
    return datetime.combine(day, time.min, WIB)


def end_of(day: date) -> datetime:
    """Return the first moment of the next day."""
    return start_of(day + timedelta(days=1))


@dataclass(frozen=True)
class Period:
    first_day: date
    last_day: date

    @classmethod
    def month_of(cls, day: date) -> Self:
        return cls(day.replace(day=1), day.replace(day=monthrange(day.year, day.month)[1]))

    @property
    def start(self) -> datetime:
        return start_of(self.first_day)

    @property
    def end(self) -> datetime:
        return end_of(self.last_day)

    def holds(self, column: QueryableAttribute[Any] | ColumnElement[Any]) -> ColumnElement[bool]:
        return (column >= self.start) & (column < self.end)
