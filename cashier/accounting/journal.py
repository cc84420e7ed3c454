"""The journal in rupiah: each day's entries, its spread, and the revaluation of what is owed in other currencies.

The two sides of a conversion meet in the exchange book. Valued at the market's rate, what they leave there is the
spread. What customers are owed in another currency is the exchange position. It is carried at average cost: a result
is realised as the position shrinks, and the rest is unrealised, at each day's last rate.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Self

from sqlalchemy import func, select, update

from cashier.core.money import IDR, round_down
from cashier.core.periods import Period
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import as_json, run
from models.accounting import JournalDay, JournalTotal
from models.ledger import Book

SPREAD, REALISED, UNREALISED = "spread", "realised", "unrealised"
# The books that hold a currency. Any other book turns it into rupiah when an entry reaches it.
POSITION_BOOKS = (Book.CUSTOMER, Book.TRANSIT, Book.INVESTED, Book.DEBT, Book.PROVIDER)
ZERO = Decimal(0)

Balances = dict[str, dict[str, Decimal]]  # by currency and account. All that has a rate is under IDR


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

    def stored(self) -> dict[str, Any]:
        return {"at_cost": astuple(self.at_cost), "accounts": {key: astuple(h) for key, h in self.accounts.items()}}

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        accounts = {account: Holding(*map(Decimal, holding)) for account, holding in stored["accounts"].items()}
        return cls(Holding(*map(Decimal, stored["at_cost"])), defaultdict(Holding, accounts))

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
    """Return the period's postings. Call it inside a transaction, after `valuation.refresh`."""
    carry_forward()
    return [posting for _, of_day, _ in _days(period.first_day, period.last_day) for posting in of_day]


def carry_forward() -> None:
    """Store each day's closing positions and balances, from the first day that has changed. Call it in a transaction.

    Average cost depends on every earlier day, so a late entry changes all the days after its own.
    """
    acquire(Lock.CLOSE, "journal")
    if (first_day := run(select(func.min(JournalDay.day)).where(~JournalDay.is_carried)).scalar()) is None:
        return
    balances = balances_from(run(stored_before(JournalDay.balances, first_day)).scalar())
    for day, of_day, positions in _days(first_day, date.max):
        for posting in of_day:
            is_valued = posting.amount_idr is not None
            of_currency = balances[IDR if is_valued else posting.currency]
            amount = (posting.amount_idr if is_valued else posting.amount) or ZERO
            of_currency[posting.credit] += amount
            of_currency[posting.debit] -= amount
        stored = {"positions": {key: each.stored() for key, each in positions.items()}, "balances": balances}
        run(update(JournalDay).filter_by(day=day).values(is_carried=True, **as_json(stored)))


def balances_from(stored: Mapping[str, Mapping[str, str]] | None) -> Balances:
    balances: Balances = defaultdict(lambda: defaultdict(Decimal))
    for currency, amounts in (stored or {}).items():
        balances[currency].update({account: Decimal(amount) for account, amount in amounts.items()})
    return balances


def stored_before(column: Any, day: date) -> Any:
    return select(column).where(JournalDay.day < day, column.is_not(None)).order_by(JournalDay.day.desc()).limit(1)


def _days(first_day: date, last_day: date) -> Iterator[tuple[date, list[Posting], dict[str, _Position]]]:
    """Yield each day with its postings, and the positions at its end."""
    by_day = defaultdict(list)
    order = (JournalTotal.currency, JournalTotal.debit, JournalTotal.credit, JournalTotal.provider, JournalTotal.id)
    totals = select(JournalTotal.__table__).where(JournalTotal.day.between(first_day, last_day))
    for total in run(totals.order_by(*order)):
        by_day[total.day].append(total)
    stored = run(stored_before(JournalDay.positions, first_day)).scalar() or {}
    positions = defaultdict(_Position, {currency: _Position.read(each) for currency, each in stored.items()})
    days = select(JournalDay.day, JournalDay.rates).where(JournalDay.day.between(first_day, last_day))
    for day, rates in run(days.order_by(JournalDay.day)).all():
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
        yield day, of_day, positions
