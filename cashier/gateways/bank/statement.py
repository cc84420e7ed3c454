"""A bank statement as plain values, whether it came from a file or the feed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

# A transfer on a holiday can be dated on the next working day.
FURTHEST_AHEAD = timedelta(days=14)


class BankLine(NamedTuple):
    day: date
    amount: Decimal  # rupiah; money out is negative
    at: datetime | None  # None where the bank gives no time
    description: str
    party: str | None = None  # the sender or receiver
    party_limit: int | None = None  # the length at which the bank cuts that name


@dataclass(frozen=True)
class BankStatement:
    """Every line from the start of `first_day`, oldest first. Days after `whole_through` may gain more lines."""

    first_day: date
    last_day: date
    whole_through: date
    opening_balance: Decimal | None
    lines: Sequence[BankLine]
