"""Amounts and times as the reader writes them. Mail stores its context as JSON, so each filter also takes text."""

from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from babel import Locale
from babel.dates import format_date, format_timedelta
from babel.numbers import format_decimal, get_decimal_symbol
from flask_babel import get_locale
from flask_babel import gettext as _

from cashier.core.money import IDR, Money
from cashier.core.times import WIB, now
from cashier.parsing.amounts import spell_amount

NOTHING = "–"

Number = Decimal | int | str


def money(amount: Money | Number | None, currency: str | None = None) -> str:
    """Format an amount. `currency` may be a denomination's code, such as `FIAT USD`."""
    if amount is None:
        return NOTHING
    if isinstance(amount, Money) or (isinstance(amount, str) and not currency):
        return str(amount)
    if not currency:
        raise ValueError("an amount needs its currency")
    return str(Money(Decimal(amount), currency.split()[-1]))


def rupiah(amount_idr: Number | None) -> str:
    return money(amount_idr, IDR)


def number(value: Number | float | None, places: int | None = None) -> str:
    """Format a number with exactly `places` decimals, or with every significant decimal."""
    if value is None:
        return NOTHING
    decimals = "########" if places is None else "0" * places
    return format_decimal(Decimal(str(value)), f"#,##0.{decimals}".removesuffix("."), locale=get_locale())


def for_typing(amount: Decimal) -> str:
    """Format an amount for a form field, with the reader's decimal mark. It has no grouping, which could be misread."""
    return spell_amount(amount).replace(".", get_decimal_symbol(get_locale()))


def _moment(value: datetime | str) -> datetime:
    return (datetime.fromisoformat(value) if isinstance(value, str) else value).astimezone(WIB)


def wib_date(value: date | str | None) -> str:
    if not value:
        return NOTHING
    if isinstance(value, str):
        value = date.fromisoformat(value) if len(value) == len("2000-01-01") else _moment(value)
    return _day(_moment(value).date() if isinstance(value, datetime) else value, get_locale())


@lru_cache(1024)  # a page has many times and few days
def _day(day: date, locale: Locale | None) -> str:
    return format_date(day, "d MMM y", locale=locale)


def wib(value: datetime | str | None, seconds: bool = False) -> str:
    if not value:
        return NOTHING
    at, locale = _moment(value), get_locale()
    clock = at.time().isoformat("seconds" if seconds else "minutes")
    return f"{_day(at.date(), locale)}, {clock.replace(':', '.') if locale.language == 'id' else clock}\u00a0WIB"


def ago(value: datetime | str | None) -> str:
    """Format a time as `5 minutes ago` or `in 5 minutes`."""
    if not value:
        return NOTHING
    distance = _moment(value) - now()
    if abs(distance.total_seconds()) < 5:
        return str(_("just now"))
    return format_timedelta(distance, threshold=1, add_direction=True, locale=get_locale())


FILTERS = {function.__name__: function for function in (money, rupiah, number, wib, wib_date, ago)}
