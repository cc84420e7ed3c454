"""Reading a sheet for an import. Each cell is parsed by its column, and each fault is listed by row and column."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, Any, NamedTuple

from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.gateways.headers import Header, Headings, find_header, fit_of, heading_key
from cashier.parsing.sheets import Limits, read_rows

MOST_FAULTS = 100
REMEMBERED_VALUES = 256
# What people and databases write in a cell that has no value.
BLANKS = frozenset({"", "-", "--", "–", "—", "'-", "N/A", "n/a", "NULL", "null", "\\N", "tidak ada", "Tidak ada"})
TOTAL_LABEL = re.compile(r"((grand|sub) ?)?(total|jumlah)( ?:.*)?", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#(NAM[EA]\?|(VALUE|NILAI|REF|NUM|NULL|DIV/0|ERROR|SPILL)!|N/A|##+)")


@dataclass(frozen=True)
class Column:
    name: str
    read: Callable[[str], Any]  # raises Refused
    other_headings: Sequence[str] = ()
    required: bool = True
    default: Any = None  # for a blank cell of a column that is not required
    repeats: bool = False  # its values repeat, so the parsed values are cached
    needs_heading: bool = False  # the file must have the column, although a cell may be blank
    # A pattern for the headings that may mean this column. Where ignoring one would do harm, the file is refused.
    may_be: str | None = None
    is_never: str | None = None  # a pattern for the headings that mean something else: "Password (Investor)"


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


class FileColumn(NamedTuple):
    heading: str
    read_as: str | None  # None for a column that is ignored


class Records:
    """A file's rows below its header. Case, spacing, punctuation and a note in brackets do not matter in a heading."""

    def __init__(self, file: IO[bytes], columns: Sequence[Column], faults: Faults, limits: Limits) -> None:
        self._columns, self._faults = columns, faults
        kinds = [_ImportHeadings(columns)]
        header, self._rows = find_header(read_rows(file, limits, fit=lambda head: fit_of(head, kinds)), kinds)
        if header is None:
            raise Refused(_("The file is empty."))
        _require_clear(header, columns)
        self._header = header
        names = {position: name for name, position in header.positions.items()}
        self.file_columns = [FileColumn(cell[:100], names.get(at)) for at, cell in enumerate(header.cells) if cell]

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each faultless row's number, and its values by column name. Stop once there are enough faults."""
        header, width, positions = self._header.cells, len(self._header.cells), self._header.positions
        present = [
            (
                column,
                positions[column.name],
                lru_cache(REMEMBERED_VALUES)(column.read) if column.repeats else column.read,
            )
            for column in self._columns
            if column.name in positions
        ]
        defaults = {column.name: column.default for column in self._columns}
        for number, cells in self._rows:
            if any(cells[width:]):
                message = _(
                    "Row %(row)s has more cells than the header. Put quotes around any value that holds the separator.",
                    row=number,
                )
                raise Refused(message)
            padded = [*cells, *[""] * (width - len(cells))]
            # Joined exports repeat their header, and templates number their empty rows.
            if cells == header or all(padded[position] in BLANKS for position in positions.values()):
                continue
            record, problems = defaults.copy(), []
            for column, position, read in present:
                try:
                    if (text := padded[position]) not in BLANKS:
                        record[column.name] = read(_without_error(text) if text[0] == "#" else text)
                    elif column.required:
                        raise Refused(_("This cell is empty."))
                except Refused as refusal:
                    problems.append((column.name, refusal.message))
            if not problems:
                yield number, record
            elif not TOTAL_LABEL.fullmatch(next(filter(None, cells))):
                for name, message in problems:
                    self._faults.add(number, name, message)
            if self._faults.is_full:
                return


class _ImportHeadings(Headings):
    def __init__(self, columns: Sequence[Column]) -> None:
        required = [column.name for column in columns if column.required or column.needs_heading]
        super().__init__({column.name: (column.name, *column.other_headings) for column in columns}, required)
        self._by_key = {heading_key(text): each for each in columns for text in (each.name, *each.other_headings)}

    def key_of(self, cell: str) -> str:
        key = heading_key(cell)
        if key not in self._by_key:
            key = heading_key(cell.partition("(")[0])
        column = self._by_key.get(key)
        return "" if column and _says(column.is_never, cell) else key


def _says(pattern: str | None, heading: str) -> bool:
    return bool(pattern and re.search(pattern, heading.casefold().replace("_", " ")))


def _require_clear(header: Header, columns: Sequence[Column]) -> None:
    """Refuse a header that lacks a column, names one twice, or may name one in words that Kasir does not know."""
    if header.missing:
        missing = ", ".join(header.missing)
        raise Refused(_("These columns are missing: %(columns)s. Check the header row.", columns=missing))
    for positions in header.candidates.values():
        if len(positions) > 1:
            first, second = (header.cells[position] for position in sorted(positions)[:2])
            message = _(
                "The columns “%(first)s” and “%(second)s” mean the same thing. Remove or rename one.",
                first=first,
                second=second,
            )
            raise Refused(message)
    used = set(header.positions.values())
    ignored = [cell for position, cell in enumerate(header.cells) if position not in used]
    for column in (column for column in columns if column.name not in header.candidates):
        if heading := next((cell for cell in ignored if _says(column.may_be, cell)), None):
            message = _(
                "The column “%(heading)s” may be the column “%(name)s”. "
                "If it is, rename it “%(name)s”. If it is not, remove it.",
                heading=heading[:100],
                name=column.name,
            )
            raise Refused(message)


def _without_error(text: str) -> str:
    if SPREADSHEET_ERROR.fullmatch(text):
        raise Refused(
            _("A spreadsheet has put an error in place of this value. Format its column as text, then type it again.")
        )
    return text
