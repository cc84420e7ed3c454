"""Amounts and rates, in Indonesian or English spelling. Nothing is rounded, and nothing ambiguous is guessed."""

import re
from dataclasses import dataclass
from decimal import Decimal

from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.parsing.text import tidy

TOO_LARGE = 10**12
RATE_PLACES = 8
POWERS_OF_TEN = {"k": 3, "rb": 3, "ribu": 3, "jt": 6, "juta": 6, "miliar": 9, "milyar": 9}
CURRENCY_NAMES = {"rp": "IDR", "rupiah": "IDR", "idr": "IDR", "$": "USD", "us$": "USD", "usd": "USD"}

NUMBERS = [
    re.compile(rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+)(?:[{mark}](?P<fraction>[0-9]+))?")
    for group, mark in [(".", ","), (",", "."), (" ", ".,")]
]
THOUSANDS_OR_DECIMALS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True)
class Typed:
    """An amount taken apart: `-Rp 1,5 jt` is negative, with the number `1,5` and the power 6."""

    is_negative: bool
    number: str
    power_of_ten: int


def read_rupiah(text: str) -> int:
    """Parse whole rupiah above zero, from `5.000.000`, `Rp 5.000.000,-`, `5,000,000`, `1,5 juta` or `500rb`."""
    return int(read_amount(text, "IDR", 0))


def read_amount(
    text: str, currency: str, places: int, *, allow_zero: bool = False, allow_negative: bool = False
) -> Decimal:
    """Parse an amount with at most `places` decimals. Rupiah are always whole."""
    places = 0 if currency == "IDR" else places
    typed = _take_apart(text, currency)
    may_have_three_decimals = places >= 3 or typed.power_of_ten > 0
    if may_have_three_decimals and THOUSANDS_OR_DECIMALS.fullmatch(typed.number):
        raise _ambiguous(typed.number)
    whole, fraction = _split_number(typed.number)
    # `5000.000` and `50.0000` are more likely a slip in the thousands than a run of zero decimals.
    if not may_have_three_decimals and len(fraction) >= 3:
        raise _too_many_decimals(currency, places)
    if len(fraction.rstrip("0")) > places + typed.power_of_ten:
        raise _too_many_decimals(currency, places)
    return _checked_value(typed, whole, fraction, allow_zero=allow_zero, allow_negative=allow_negative)


def read_rate(text: str) -> Decimal:
    """Parse the rupiah for one unit of a currency. Nobody quotes three decimals, so `16.500` is in the thousands."""
    typed = _take_apart(text, "IDR")
    if typed.power_of_ten and THOUSANDS_OR_DECIMALS.fullmatch(typed.number):
        raise _ambiguous(typed.number)
    whole, fraction = _split_number(typed.number)
    if len(fraction.rstrip("0")) > RATE_PLACES:
        raise Refused(gettext("A rate has at most %(places)s decimal places.", places=RATE_PLACES))
    return _checked_value(typed, whole, fraction, allow_zero=False, allow_negative=False)


def spell_amount(amount: Decimal) -> str:
    """Format an amount or rate for a form field, so that it is parsed back exactly."""
    whole, _, fraction = f"{amount:f}".partition(".")
    fraction = fraction.rstrip("0")
    if len(fraction) in (1, 3):  # one decimal looks unfinished, and three look like thousands
        fraction += "0"
    return f"{whole}.{fraction}" if fraction else whole


def _take_apart(text: str, currency: str) -> Typed:
    text = tidy(text).lower().replace("−", "-").replace("–", "-")
    if not text:
        raise Refused(gettext("Enter an amount."))
    names = CURRENCY_NAMES | {currency.lower(): currency}
    name = "|".join(map(re.escape, names))
    parts = re.fullmatch(
        rf"(?P<sign>[-+])? ?(?:(?P<before>{name})(?:(?<=rp)\.|(?<=idr)\.)? ?)?(?P<inner_sign>[-+])? ?"
        r"(?P<number>[.,]?[0-9](?:[0-9., ]*[0-9])?)(?:[.,] ?--?)? ?"
        rf"(?P<scale>{'|'.join(POWERS_OF_TEN)}|m)? ?(?P<after>{name})?",
        text,
    )
    if not parts or (parts["sign"] and parts["inner_sign"]):
        raise Refused(gettext("This is not an amount. Type it in digits, such as 500000."))
    for side in ("before", "after"):
        if parts[side] and names[parts[side]] != currency:
            raise Refused(
                gettext("Enter this amount in %(wanted)s, not %(typed)s.", wanted=currency, typed=names[parts[side]])
            )
    if parts["scale"] == "m":
        raise Refused(gettext("“M” can mean a million or a billion (miliar). Type the whole amount in digits."))
    return Typed("-" in (parts["sign"], parts["inner_sign"]), parts["number"], POWERS_OF_TEN.get(parts["scale"], 0))


def _split_number(number: str) -> tuple[str, str]:
    """Return the digits before and after the decimal mark. A mark that could group thousands is taken to do so."""
    readings = [match for pattern in NUMBERS if (match := pattern.fullmatch(number))]
    if not readings:
        raise Refused(
            gettext(
                "The digits of %(number)s are not in groups of three. Check it, or leave the separators out.",
                number=number,
            )
        )
    reading = min(readings, key=lambda match: len(match["fraction"] or ""))
    return re.sub("[., ]", "", reading["whole"]), reading["fraction"] or ""


def _checked_value(typed: Typed, whole: str, fraction: str, *, allow_zero: bool, allow_negative: bool) -> Decimal:
    # The mark is moved in the text, because Decimal arithmetic would round a long number.
    shift = typed.power_of_ten
    fraction = fraction.ljust(shift, "0")
    value = Decimal(f"0{whole}{fraction[:shift]}.{fraction[shift:].rstrip('0')}")
    if value >= TOO_LARGE:
        raise Refused(gettext("This amount is too large."))
    if value == 0:
        if not allow_zero:
            raise Refused(gettext("The amount must be more than zero."))
        return value
    if typed.is_negative and not allow_negative:
        raise Refused(gettext("The amount cannot be negative."))
    return value.copy_negate() if typed.is_negative else value


def _ambiguous(number: str) -> Refused:
    decimals = f"{number}0" if not number.endswith("0") else number.rstrip("0").rstrip(".,")
    return Refused(
        gettext(
            "%(number)s can be read in two ways. Type %(thousands)s for thousands, or %(decimals)s for decimals.",
            number=number,
            thousands=re.sub("[.,]", "", number),
            decimals=decimals,
        )
    )


def _too_many_decimals(currency: str, places: int) -> Refused:
    if places == 0:
        return Refused(
            gettext(
                "%(currency)s amounts have no decimals. Check the dots and commas, or leave them out.",
                currency=currency,
            )
        )
    return Refused(
        gettext("%(currency)s amounts have at most %(places)s decimal places.", currency=currency, places=places)
    )
