"""What a statement file says once it has been read and checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.gateways.bank.statement import BankLine, BankStatement


@dataclass(frozen=True)
class StatementFile:
    layout: str
    bank: str | None  # None for MT940, which every bank writes
    number: str | None  # None where the layout has none. A spreadsheet may have rounded it, as in 1.23E+12
    statement: BankStatement
    pending: Sequence[BankLine] = ()  # rows that the bank has not dated yet; their `day` means nothing

    def is_for(self, number: str) -> bool:
        """Return True if the file is for this account number, comparing as many digits as the file shows.

        Leading zeros are ignored, because spreadsheets drop them.
        """
        if self.number is None:
            return True
        shown = Decimal(self.number)
        last_digit = Decimal(1).scaleb(int(shown.as_tuple().exponent))
        return 2 * abs(Decimal(number) - shown) <= last_digit


def require_rupiah(currency: str | None) -> None:
    if currency and currency.upper().rstrip(".") not in ("IDR", "RP"):
        raise Refused(_("This statement is in %(currency)s. Kasir reads only rupiah accounts.", currency=currency[:20]))


def only_number(numbers: set[str]) -> str | None:
    if len({number.lstrip("0") for number in numbers}) > 1:
        listed = ", ".join(sorted(numbers)[:5])
        raise Refused(_("This file holds several accounts (%(numbers)s). Download each by itself.", numbers=listed))
    return max(numbers, key=len, default=None)
