"""What changed an MT5 account's balance outside Kasir, for its customer's statement."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum, auto
from itertools import accumulate
from typing import Any

from sqlalchemy import ARRAY, BigInteger, DateTime, Text, case, cast, func, literal, select

from cashier.accounting.closing import IS_FINISHED
from cashier.accounts.binding import denomination_of
from cashier.accounts.dealer_deals import IS_A_DEALERS
from cashier.core.periods import end_of
from models.accounting import Close, DealerDeal, LoginReading
from models.accounts import Account
from models.base import db
from models.ledger import Book, Entry
from models.operations import Operation
from models.policy import currency_of

CHANGE_OF_BALANCE = case((Entry.credit == Book.CUSTOMER, Entry.amount), else_=-Entry.amount)
# A write-off makes the ledger agree with MT5, and moves nothing there.
MOVED_ON_MT5 = Entry.step != "written_off"
ZERO = Decimal(0)


class Kind(Enum):
    TRADING = auto()  # summed from deals at a close
    ADJUSTMENT = auto()  # a dealer's deal
    BROUGHT_FORWARD = auto()  # what the first reading held beyond the known movements
    UNEXPLAINED = auto()
    SINCE_CLOSE = auto()  # what the latest reading holds beyond the known movements; the next close itemises it


@dataclass(frozen=True)
class Change:
    at: datetime
    kind: Kind
    amount: Decimal
    ticket: int | None = None


@dataclass(frozen=True)
class _Reading:
    read_at: datetime
    dated_at: datetime
    balance: Decimal
    trading: Decimal
    last_ticket: int | None
    rest_is: Kind


def changes(account: Account, currency: str) -> tuple[list[Change], list[datetime]]:
    """Return the changes, oldest first, and the times of the readings. With the ledger they add up to each reading."""
    readings = _readings(account, currency)
    its_deals = select(DealerDeal).where(DealerDeal.account_id == account.id, DealerDeal.currency == currency)
    its_deals = its_deals.where(IS_A_DEALERS, DealerDeal.ticket.is_not(None))
    deals = list(db.session.scalars(its_deals.order_by(DealerDeal.ticket.desc())))
    found, outside_ledger = [], ZERO
    for reading, in_ledger in zip(readings, _ledger_balances(account, currency, readings), strict=True):
        while deals and _is_in(deals[-1], reading):
            deal = deals.pop()
            found.append(Change(min(deal.booked_at, reading.read_at), Kind.ADJUSTMENT, deal.amount, deal.ticket))
            outside_ledger += deal.amount
        rest = reading.balance - in_ledger - outside_ledger - reading.trading
        found += [
            Change(reading.dated_at, reading.rest_is, rest),
            Change(reading.dated_at, Kind.TRADING, reading.trading),
        ]
        outside_ledger = reading.balance - in_ledger
    found += [Change(deal.booked_at, Kind.ADJUSTMENT, deal.amount, deal.ticket) for deal in reversed(deals)]
    return sorted((change for change in found if change.amount), key=lambda c: c.at), [r.dated_at for r in readings]


def _is_in(deal: DealerDeal, reading: _Reading) -> bool:
    if deal.ticket and reading.last_ticket:
        return deal.ticket <= reading.last_ticket
    # MT5's times are whole seconds. A close that saw no deal can only have missed much older ones.
    return deal.booked_at <= reading.read_at - timedelta(minutes=0 if reading.last_ticket is None else 1)


def _readings(account: Account, currency: str) -> list[_Reading]:
    """Return the latest close's balance, each earlier one that it rolled forward from, and any newer balance."""
    row = LoginReading
    columns = (row.since_close_id, row.read_at, row.balance, row.trading, row.last_ticket)
    query = select(Close, *columns).join(row, row.close_id == Close.id).where(IS_FINISHED, row.group_name.is_not(None))
    its_own = query.where(row.account_id == account.id, row.is_keeper, row.currency == currency)
    by_close: dict[int, Any] = {found.Close.id: found for found in db.session.execute(its_own)}
    readings, found = [], by_close.get(max(by_close, default=0))
    while found:
        previous = by_close.get(found.since_close_id)
        dated_at = min(found.read_at, end_of(found.Close.day) - timedelta(seconds=1))
        rest_is = Kind.UNEXPLAINED if previous else Kind.BROUGHT_FORWARD
        readings.append(_Reading(found.read_at, dated_at, found.balance, found.trading, found.last_ticket, rest_is))
        found = previous
    readings.reverse()
    read_at, balance = account.mt5_read_at, account.mt5_balance
    is_newer = read_at is not None and (not readings or read_at > readings[-1].read_at)
    if read_at and balance is not None and is_newer and currency_of(denomination_of(account)) == currency:
        readings.append(_Reading(read_at, read_at, balance, ZERO, None, Kind.SINCE_CLOSE))
    return readings


def _ledger_balances(account: Account, currency: str, readings: Sequence[_Reading]) -> list[Decimal]:
    """Return the ledger's balance at each read of MT5. A deal that MT5 had counts, even if Kasir recorded it later."""
    if not readings:
        return []
    moments = literal([reading.read_at for reading in readings], ARRAY(DateTime(timezone=True)))
    readings_before = func.width_bucket(Entry.created_at, moments).label("readings_before")
    its_entries = (Entry.account_id == account.id, Entry.currency == currency, MOVED_ON_MT5)
    query = select(readings_before, func.sum(CHANGE_OF_BALANCE)).where(*its_entries).group_by("readings_before")
    moved = defaultdict(Decimal, db.session.execute(query).all())

    last_tickets = literal(list(accumulate((each.last_ticket or 0 for each in readings), max)), ARRAY(BigInteger))
    readings_without = func.width_bucket(Operation.ticket - 1, last_tickets)
    is_its_entry = (Entry.cause == Operation.reference) & (Entry.step == cast(Operation.flow, Text))
    seen_early = select(readings_without, readings_before, CHANGE_OF_BALANCE).join_from(Operation, Entry, is_its_entry)
    seen_early = seen_early.where(*its_entries, Entry.created_at >= readings[0].read_at)
    seen_early = seen_early.where(Operation.server_id == account.server_id, readings_without < readings_before)
    for seen, recorded, amount in db.session.execute(seen_early):
        moved[seen] += amount
        moved[recorded] -= amount
    return list(accumulate(moved[number] for number in range(len(readings))))
