"""Reading a sheet for an import: every cell through its column's reader, and every fault by row and column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, Any

from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.parsing.sheets import Limits, read_table

MOST_FAULTS = 100
REMEMBERED_VALUES = 256


@dataclass(frozen=True)
class Column:
    name: str
    read: Callable[[str], Any]  # raises Refused
    other_headings: Sequence[str] = ()
    required: bool = True
    default: Any = None  # for a blank cell of a column that is not required
    repeats: bool = False  # its values come again soon, and are then not read again


@dataclass(frozen=True)
class Fault:
    row: int
    column: str
    message: str


@dataclass
class Faults:
    found: list[Fault] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return len(self.found) >= MOST_FAULTS

    def add(self, row: int, column: str, message: str) -> None:
        if not self.is_full:
            self.found.append(Fault(row, column, message))

    def in_order(self) -> list[Fault]:
        return sorted(self.found, key=lambda fault: fault.row)

    def require_none(self) -> None:
        if self.found:
            raise Refused(_("The file has errors, so nothing was imported."))


def read_records(
    file: IO[bytes], columns: Sequence[Column], faults: Faults, limits: Limits
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each faultless row's number, and its values by column name. It stops once `faults` is full."""
    headings = {column.name: column.other_headings for column in columns}
    readers = {each.name: lru_cache(REMEMBERED_VALUES)(each.read) if each.repeats else each.read for each in columns}

    def read(column: Column, text: str) -> Any:
        if not text:
            if column.required:
                raise Refused(_("This cell is empty."))
            return column.default
        return readers[column.name](text)

    for number, cells in read_table(file, headings, [column.name for column in columns if column.required], limits):
        record = {}
        for column in columns:
            try:
                record[column.name] = read(column, cells[column.name])
            except Refused as refusal:
                faults.add(number, column.name, refusal.message)
        if faults.is_full:
            return
        if len(record) == len(columns):
            yield number, record
