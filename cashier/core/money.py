"""Exact amounts, and the one place where they are rounded."""

from dataclasses import dataclass
from decimal import ROUND_DOWN, Decimal

from babel.numbers import parse_pattern
from flask_babel import get_locale

IDR = "IDR"
_WHOLE, _WITH_DECIMALS = parse_pattern("#,##0"), parse_pattern("#,##0.00######")


@dataclass(frozen=True, slots=True)
class Money:
    amount: Decimal
    currency: str

    def __neg__(self) -> "Money":
        return Money(-self.amount, self.currency)

    def __str__(self) -> str:
        """Format the amount in the reader's language, with every significant decimal."""
        pattern = _WHOLE if self.currency == IDR and self.amount == self.amount.to_integral() else _WITH_DECIMALS
        number = pattern.apply(abs(self.amount), get_locale() or "en")
        return f"{'−' if self.amount < 0 else ''}{'Rp' if self.currency == IDR else self.currency}\u00a0{number}"


def rupiah(amount_idr: int | Decimal) -> Money:
    return Money(Decimal(amount_idr), IDR)


def as_decimal_text(money: Money) -> str:
    """Write the amount for a program: `500000` for rupiah, and otherwise with at least two decimals, as in `31.50`."""
    whole, _, fraction = f"{abs(money.amount):f}".partition(".")
    fraction = fraction.rstrip("0").ljust(0 if money.currency == IDR else 2, "0")
    return f"{'-' if money.amount < 0 else ''}{whole}.{fraction}".removesuffix(".")


def round_down(amount: Decimal, places: int) -> Decimal:
    """Round towards zero, so that a conversion never gives out more than came in, and a fee never exceeds its rate."""
    return amount.quantize(Decimal(1).scaleb(-places), rounding=ROUND_DOWN)


def percent_of(amount: Decimal, percent: Decimal, places: int) -> Decimal:
    return round_down(amount * percent / 100, places)
