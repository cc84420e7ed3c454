"""An index by time, so that reading a period costs only as much as the period contains."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import itemgetter
from typing import Generic, TypeVar

EARLIEST = datetime.min.replace(tzinfo=UTC)
LATEST = datetime.max.replace(tzinfo=UTC)

Id = TypeVar("Id", int, str)


class Timeline(Generic[Id]):
    def __init__(self) -> None:
        self._entries: list[tuple[datetime, Id]] = []

    def add(self, at: datetime, id: Id) -> None:
        insort(self._entries, (at, id))

    def remove(self, at: datetime, id: Id) -> None:
        del self._entries[bisect_left(self._entries, (at, id))]

    def count(self, start: datetime, end: datetime) -> int:
        return len(self._positions(start, end))

    def oldest_first(self, start: datetime = EARLIEST, end: datetime = LATEST) -> Iterator[Id]:
        return (self._entries[position][1] for position in self._positions(start, end))

    def newest_first(self, start: datetime = EARLIEST, end: datetime = LATEST) -> Iterator[Id]:
        return (self._entries[position][1] for position in reversed(self._positions(start, end)))

    def _positions(self, start: datetime, end: datetime) -> range:
        at = itemgetter(0)
        return range(bisect_left(self._entries, start, key=at), bisect_right(self._entries, end, key=at))
