"""The journal in rupiah: each day's entries, its spread, and the revaluation of what is owed in other currencies.

The two sides of a conversion meet in the exchange book. Valued at the market's rate, what they leave there is the
spread. What customers are owed in another currency is the exchange position. It is carried at average cost: a result
is realised as the position shrinks, and the rest is unrealised, at each day's last rate.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from sqlalchemy import select

from cashier.core.money import IDR, round_down
from cashier.core.periods import Period
from cashier.db.transactions import run
from models.accounting import JournalDay, JournalTotal
from models.ledger import Book

SPREAD, REALISED, UNREALISED = "spread", "realised", "unrealised"
# The books that hold a currency. Any other book turns it into rupiah when an entry reaches it.
POSITION_BOOKS = (Book.CUSTOMER, Book.TRANSIT, Book.INVESTED, Book.DEBT, Book.PROVIDER)
ZERO = Decimal(0)


@dataclass(frozen=True)
class Posting:
    """A debit and its equal credit. An account is a book, `provider:<name>`, or one of the three exchange results."""

    day: date
    debit: str
    credit: str
    amount_idr: Decimal | None  # None when the currency has no rate
    currency: str = IDR
    amount: Decimal | None = None  # None for a result that is worked out, and has no entries
    late_from: date | None = None


@dataclass
class Holding:
    """A quantity of one currency that is owed (or held, when negative), and its value in rupiah."""

    quantity: Decimal = ZERO
    value_idr: Decimal = ZERO

    def add(self, quantity: Decimal, value_idr: Decimal) -> None:
        self.quantity += quantity
        self.value_idr += value_idr

    def trade(self, change: "Holding") -> Decimal:
        """Apply a change at average cost, and return the gain that it realises."""
        gain = ZERO
        if self.quantity * change.quantity < 0:
            closed = min(abs(change.quantity), abs(self.quantity))
            cost = round_down(self.value_idr * closed / abs(self.quantity), 0)
            gain = cost + round_down(change.value_idr * closed / abs(change.quantity), 0)
        self.add(change.quantity, change.value_idr - gain)
        return gain


@dataclass
class _Position:
    """One currency at the floating rate."""

    at_cost: Holding = field(default_factory=Holding)
    accounts: dict[str, Holding] = field(default_factory=lambda: defaultdict(Holding))

    def close_day(self, day: date, currency: str, totals: Sequence[Any], rate: Decimal) -> Iterator[Posting]:
        grown, shrunk = Holding(), Holding()
        for total in totals:
            owed_more = 0
            for book, sign in ((total.credit, 1), (total.debit, -1)):
                if book in POSITION_BOOKS:
                    self.accounts[account_of(book, total)].add(sign * total.amount, sign * total.amount_idr)
                    owed_more += sign
            (grown if owed_more > 0 else shrunk).add(owed_more * total.amount, owed_more * total.amount_idr)
        realised = self.at_cost.trade(grown) + self.at_cost.trade(shrunk)
        for account, holding in sorted(self.accounts.items()):
            rise = round_down(holding.quantity * rate, 0) - holding.value_idr
            holding.value_idr += rise
            yield from _either_way(day, UNREALISED, account, rise, currency)
        yield from _either_way(day, UNREALISED, REALISED, realised, currency)


def _either_way(day: date, debit: str, credit: str, amount_idr: Decimal, currency: str) -> Iterator[Posting]:
    if amount_idr:
        yield Posting(day, *((debit, credit) if amount_idr > 0 else (credit, debit)), abs(amount_idr), currency)


def account_of(book: Book, total: Any) -> str:
    return f"{book}:{total.provider}" if book is Book.PROVIDER else str(book)


def _clear_exchange(day: date, totals: Sequence[Any]) -> Iterator[Posting]:
    """Move what the day's conversions left in the exchange book. A fixed rate leaves no spread, only rounding."""
    for account, is_fixed_rate in ((SPREAD, False), (REALISED, True)):
        valued = [total for total in totals if total.is_fixed_rate == is_fixed_rate and total.amount_idr]
        left_idr = sum(t.amount_idr * ((t.credit is Book.EXCHANGE) - (t.debit is Book.EXCHANGE)) for t in valued)
        yield from _either_way(day, str(Book.EXCHANGE), account, Decimal(left_idr), IDR)


def postings(period: Period) -> list[Posting]:
    """Return the period's postings. Call it inside a transaction, after `valuation.refresh`.

    It reads every day from the first, because the average cost depends on them all.
    """
    by_day = defaultdict(list)
    order = (JournalTotal.currency, JournalTotal.debit, JournalTotal.credit, JournalTotal.provider, JournalTotal.id)
    for total in run(select(JournalTotal.__table__).where(JournalTotal.day <= period.last_day).order_by(*order)):
        by_day[total.day].append(total)
    positions: dict[str, _Position] = defaultdict(_Position)
    found = []
    days = select(JournalDay.day, JournalDay.rates).where(JournalDay.day <= period.last_day).order_by(JournalDay.day)
    for day, rates in run(days).all():
        of_day = [
            Posting(
                day, account_of(t.debit, t), account_of(t.credit, t), t.amount_idr, t.currency, t.amount, t.late_from
            )
            for t in by_day[day]
        ]
        of_day += _clear_exchange(day, by_day[day])
        for currency in sorted(rates.keys() - {IDR}):
            floating = [
                t for t in by_day[day] if t.currency == currency and t.amount_idr is not None and not t.is_fixed_rate
            ]
            of_day += positions[currency].close_day(day, currency, floating, Decimal(rates[currency]))
        if day >= period.first_day:
            found += of_day
    return found
