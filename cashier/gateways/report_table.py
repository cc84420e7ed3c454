"""Reading a settlement file's rows by column name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from cashier.gateways.fields import identifier
from cashier.gateways.headers import Headings, Rows, find_header
from cashier.gateways.provider import SettlementLine, UnreadableReport
from cashier.gateways.report_cells import Amounts, Times

ROWS_TO_LEARN_DATES_FROM = 1000
SCIENTIFIC_NOTATION = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)
CURRENCY_CODE = re.compile("[A-Za-z]{3}")
TOTAL_LABEL = re.compile("(GRAND_|SUB_?)?(TOTALS?|JUMLAH)(_|$)")
EMPTY_CELLS = frozenset({"", "-", "N/A"})
ZERO = Decimal(0)


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, str]  # for each column, its headings, best first, split by |. One column must be `time`
    optional: frozenset[str]
    default_zone: tzinfo
    read: Callable[["Table"], Iterator[SettlementLine]]

    @cached_property
    def headings(self) -> Headings:
        required = [name for name in self.columns if name not in self.optional]
        return Headings({name: headings.split("|") for name, headings in self.columns.items()}, required)


@lru_cache(1024)
def keyword(cell: str) -> str:
    """Normalise a cell: `Payout fee` and ` PAYOUT_FEE` both give PAYOUT_FEE."""
    return "_".join(re.findall("[A-Z0-9]+", cell.upper()))


def read_lines(rows: Rows, layouts: Sequence[Layout]) -> Iterator[SettlementLine]:
    kinds = [layout.headings for layout in layouts]
    header, remaining = find_header(rows, kinds)
    if header is None or header.missing:
        raise UnreadableReport
    layout = layouts[kinds.index(header.headings)]
    yield from layout.read(Table(layout, header.cells, header.positions, remaining))


class Table:
    """The rows under a header. Its readers raise UnreadableReport, naming the current row."""

    def __init__(self, layout: Layout, header: Sequence[str], positions: Mapping[str, int], rows: Rows) -> None:
        self._layout, self._header, self._positions, self._rows = layout, header, positions, iter(rows)
        self._amounts, self._times = Amounts(), Times(layout.default_zone)
        self.row_number = 0

    def __iter__(self) -> Iterator[Any]:
        """Yield each row's cells in the order of the layout's columns. An absent column is empty."""
        width, time_position = len(self._header), self._positions["time"]
        pick = itemgetter(*(self._positions.get(name, -1) for name in self._layout.columns))
        first_rows = list(islice(self._rows, ROWS_TO_LEARN_DATES_FROM))
        for _, cells in first_rows:
            self._times.learn_from(cells[time_position] if time_position < len(cells) else "")
        for row_number, cells in chain(first_rows, self._rows):
            self.row_number = row_number
            padded = [*cells, ""]
            if len(cells) < width:
                padded += [""] * (width - len(cells))
            elif len(cells) > width and (surplus := "".join(cells[width:]).strip()):
                # An unquoted separator has moved this row's cells under the wrong headers.
                raise UnreadableReport(self.row_number, f"after {self._header[-1]}", surplus[:100])
            if padded[time_position][:1].isdigit() or not self._is_decoration(padded):
                yield pick(padded)

    def _is_decoration(self, cells: Sequence[str]) -> bool:
        """Return True for an empty row, a total, or a repeat of the header."""
        first = keyword(next((cell for cell in cells if cell.strip()), ""))
        time_position = self._positions["time"]
        return bool(not first or TOTAL_LABEL.match(first) or cells[time_position] == self._header[time_position])

    def unreadable(self, column: str, cell: str) -> UnreadableReport:
        name = self._header[self._positions[column]].strip() if column in self._positions else column
        return UnreadableReport(self.row_number, name, cell[:100])

    def is_rupiah(self, cell: str) -> bool:
        if keyword(cell) in ("IDR", "RP", "RUPIAH", ""):
            return True
        if not CURRENCY_CODE.fullmatch(cell.strip()):
            raise self.unreadable("currency", cell)
        return False

    def amount(self, column: str, cell: str) -> Decimal:
        try:
            return self._amounts.read(cell)
        except ValueError:
            raise self.unreadable(column, cell) from None

    def charge(self, column: str, cell: str) -> Decimal:
        """Parse a fee or tax, which a row may leave empty and may write with either sign."""
        return ZERO if cell.strip() in EMPTY_CELLS else abs(self.amount(column, cell))

    def time(self, column: str, cell: str, zone_cell: str = "") -> datetime:
        try:
            return self._times.read(cell, zone_cell)
        except ValueError:
            raise self.unreadable(column, f"{cell} {zone_cell}".strip()) from None

    def text(self, column: str, cell: str, *, required: bool = False) -> str:
        """Parse an id or a reference. A required id that Excel has rounded, as it does long numbers, is refused."""
        text = cell.strip().lstrip("'`")
        if not required and text in EMPTY_CELLS:
            return ""
        if required and "+" in text and SCIENTIFIC_NOTATION.fullmatch(text):
            raise self.unreadable(column, cell)
        try:
            return identifier(text)
        except ValueError:
            raise self.unreadable(column, cell) from None
