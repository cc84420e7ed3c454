"""Amounts and times in settlement files, as exported and as Excel saves them in English or Indonesian.

A reader raises ValueError for a cell that it cannot read with certainty.
"""

import re
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

AMOUNT = re.compile(
    r"(?P<before>[-(]?)(?:rp\.?|idr)?(?P<after>[-(]?)(?P<number>[0-9][0-9.,]{0,35}?)(?:[.,]-)?(?:idr)?(?P<close>\)?)"
)
# (group mark, decimal mark). Grouping is tried first: rupiah have two decimals at most, so 750.000 is thousands.
NUMBER_STYLES = [
    (
        group,
        point,
        re.compile(rf"([0-9]{{1,15}}|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}}){{1,4}})(?:[{point}]([0-9]+))?"),
    )
    for group, point in ((",", "."), (".", ","))
]
MONTHS = {
    spelling: number
    for number, spellings in enumerate(
        (
            "jan",
            "feb peb",
            "mar",
            "apr",
            "may mei",
            "jun",
            "jul",
            "aug agu agt ags",
            "sep",
            "oct okt",
            "nov nop",
            "dec des",
        ),
        start=1,
    )
    for spelling in spellings.split()
}
WRITTEN_DATE = re.compile(
    r"([0-9]{1,4}|[a-z]{3,9})[-/. ]{1,2}([0-9]{1,2}|[a-z]{3,9})[-/., ]{1,2}([0-9]{4}|[0-9]{1,2})(?![0-9])(.*)"
)
WRITTEN_TIME = re.compile(
    r"(?:[, t]+([0-9]{1,2})([:.])([0-9]{2})(?:[:.]([0-9]{2})(?:[.,][0-9]+)?)?\s?([ap]m)?)?\s?([a-z+-].*)?"
)
PLAIN_CLOCK = re.compile(" [0-9]{2}:[0-9]{2}:[0-9]{2}")
OFFSET = re.compile(r"(?:utc|gmt)?\s?([+-])([0-9]{1,2}):?([0-9]{2})?(?:\s?(?:utc|gmt|wib|wita|wit))?")
NAMED_OFFSET_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wib": 7, "wita": 8, "wit": 9}
CACHE_SIZE = 4096


class Amounts:
    """Parses the amounts of one file, and remembers which decimal mark the file uses."""

    def __init__(self) -> None:
        self._decimal_marks: set[str] = set()
        self.read = lru_cache(CACHE_SIZE)(self._read)

    def _read(self, cell: str) -> Decimal:
        digits = cell.removesuffix(".00")
        if digits.isdigit() and digits.isascii() and len(digits) <= 15:
            return Decimal(digits)
        match = AMOUNT.fullmatch("".join(cell.lower().replace("−", "-").split()).lstrip("'+"))
        sign = match["before"] + match["after"] + match["close"] if match else None
        if not match or sign not in ("", "-", "()"):
            raise ValueError("not an amount")
        amount = self._unsigned(match["number"])
        return -amount if sign else amount

    def _unsigned(self, number: str) -> Decimal:
        readings = [
            (group, point, match) for group, point, style in NUMBER_STYLES if (match := style.fullmatch(number))
        ]
        if not readings:
            raise ValueError("not an amount")
        group, point, match = min(readings, key=lambda reading: reading[2][2] is not None)
        if match[2]:
            self._decimal_marks.add(point)
        elif number.count(group) == 1 and group in self._decimal_marks:
            raise ValueError("this file also uses that mark for decimals")
        return Decimal(match[1].replace(group, "") + (f".{match[2]}" if match[2] else ""))


class Times:
    """Parses the times of one file. Whether 1/5/2027 starts with the day is learnt from the file's other dates."""

    def __init__(self, default_zone: tzinfo) -> None:
        self._default_zone = default_zone
        self._day_first_seen: set[bool] = set()
        self._date = lru_cache(CACHE_SIZE)(self._read_date)
        self._midnight = lru_cache(CACHE_SIZE)(self._read)

    def learn_from(self, cell: str) -> None:
        if match := WRITTEN_DATE.fullmatch(cell.strip(" '")):
            self._learn(match[1], match[2])

    def read(self, cell: str, zone_cell: str = "") -> datetime:
        # Nearly every cell ends in a plain clock time, and a long file has few days.
        if PLAIN_CLOCK.fullmatch(cell, len(cell) - 9):
            midnight = self._midnight(cell[:-8] + "00:00:00", zone_cell)
            return datetime.combine(midnight, time.fromisoformat(cell[-8:]), midnight.tzinfo)
        return self._read(cell, zone_cell)

    def _read(self, cell: str, zone_cell: str) -> datetime:
        try:
            at = datetime.fromisoformat(cell)
        except ValueError:
            at = self._read_written(cell.strip().lstrip("'").lower())
        if at.tzinfo:
            return at
        return datetime.combine(at, at.time(), _zone(zone_cell) if zone_cell else self._default_zone)

    def _read_written(self, text: str) -> datetime:
        date = WRITTEN_DATE.fullmatch(text)
        clock = date and WRITTEN_TIME.fullmatch(date[4])
        if not date or not clock:
            raise ValueError("not a time")
        hours, mark, minutes, seconds, half_day, zone = clock.groups()
        hour = int(hours or 0)
        if half_day:
            hour = hour % 12 + (12 if half_day == "pm" else 0)
        year, month, day = self._date(date[1], date[2], date[3], mark == ".", bool(half_day))
        return datetime(year, month, day, hour, int(minutes or 0), int(seconds or 0), 0, _zone(zone) if zone else None)

    def _read_date(self, first: str, second: str, last: str, dotted: bool, twelve_hour: bool) -> tuple[int, int, int]:
        if len(first) == 4 and first.isdigit():
            return int(first), _month(second), int(last)
        year = int(last) + (2000 if len(last) <= 2 else 0)
        if first.isalpha() or second.isalpha():
            day_first = second.isalpha()
        else:
            day_first = self._is_day_first(first, second, dotted, twelve_hour)
        return (year, _month(second), int(first)) if day_first else (year, _month(first), int(second))

    def _is_day_first(self, first: str, second: str, dotted: bool, twelve_hour: bool) -> bool:
        self._learn(first, second)
        if len(self._day_first_seen) == 1:
            return True in self._day_first_seen
        if not self._day_first_seen:
            # Indonesian Excel writes 05/01/2027 09.15. American Excel pads with no zero: 1/5/2027 9:15 AM.
            padded = first.startswith("0") or second.startswith("0")
            if dotted or int(first) == int(second) or (padded and not twelve_hour):
                return True
            if twelve_hour and not padded:
                return False
        raise ValueError("the day and the month cannot be told apart")

    def _learn(self, first: str, second: str) -> None:
        if len(first) <= 2 and first.isdigit() and second.isdigit() and (int(first) > 12) != (int(second) > 12):
            self._day_first_seen.add(int(first) > 12)


def _month(text: str) -> int:
    return MONTHS.get(text[:3]) or int(text)


@lru_cache(64)
def _zone(cell: str) -> tzinfo:
    text = cell.strip(" '")
    if text.lower() in NAMED_OFFSET_HOURS:
        return timezone(timedelta(hours=NAMED_OFFSET_HOURS[text.lower()]))
    if match := OFFSET.fullmatch(text.lower()):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset) if offset else UTC
    try:
        return ZoneInfo(text.title())
    except (KeyError, OSError):
        raise ValueError("not a time zone") from None
