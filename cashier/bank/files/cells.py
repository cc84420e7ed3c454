"""The dates and amounts of one statement file. Each reader raises ValueError instead of guessing."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache

from cashier.core.periods import today
from cashier.core.times import WIB
from cashier.gateways.bank.statement import FURTHEST_AHEAD
from cashier.gateways.report_cells import Amounts, Times

PENDING = frozenset({"PEND", "NEXT"})
EARLIEST_DAY = date(2000, 1, 1)
LARGEST_IDR = Decimal(10) ** 15
_USUAL_AMOUNT = re.compile(r"(?:[0-9]{0,15}|[0-9]{1,3}(?:,[0-9]{3}){1,4})\.[0-9]{2}")
_WITHOUT_YEAR = re.compile("([0-9]{1,2})[/-]([0-9]{1,2})")


class CellReader:
    def __init__(self) -> None:
        self._amounts, self._times = Amounts(), Times(WIB)
        self._times.learn_from("31/01/2000")  # every bank here writes the day first
        self._latest = today() + FURTHEST_AHEAD
        self._has_seen_usual = False
        self.period_end: date | None = None
        self.day_and_time = lru_cache(1)(self._day_and_time)  # rows come in date order

    def amount(self, cell: str) -> Decimal:
        """Parse an amount. An empty cell is zero, which banks also write as `.00`."""
        if cell in ("", "-"):
            return Decimal(0)
        # Nearly every cell is in the banks' own style. The first is parsed in full, to learn the decimal mark.
        is_usual = _USUAL_AMOUNT.fullmatch(cell) is not None
        if is_usual and self._has_seen_usual:
            return Decimal(cell.replace(",", ""))
        self._has_seen_usual |= is_usual
        amount = self._amounts.read(f"0{cell}" if cell[0] in ".," else cell)
        if abs(amount) >= LARGEST_IDR or amount != round(amount, 2):
            raise ValueError("not an amount of rupiah")
        return amount

    def day(self, cell: str) -> date:
        return self._times.read(cell).astimezone(WIB).date()

    def _day_and_time(self, cell: str) -> tuple[date, datetime | None]:
        cell = cell.lstrip("'")
        if short := _WITHOUT_YEAR.fullmatch(cell):
            return self._last_such_day(int(short[1]), int(short[2])), None
        at = self._times.read(cell).astimezone(WIB)
        if not EARLIEST_DAY <= at.date() <= self._latest:
            raise ValueError("in the future, or too long ago")
        return at.date(), None if at.time() == time() else at

    def _last_such_day(self, day: int, month: int) -> date:
        """Date a row that has no year by the end of the file's period, or else by today."""
        end = self.period_end + FURTHEST_AHEAD if self.period_end else self._latest
        return date(end.year - ((month, day) > (end.month, end.day)), month, day)
