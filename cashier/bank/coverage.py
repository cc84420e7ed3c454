"""Which days of an account Kasir has seen, and whether its lines add up to the bank's balance."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise

from sqlalchemy import func, select

from cashier.bank.comparing import days_of
from cashier.gateways.bank.statement import BankStatement
from models.bank import BankAccount, BankDay, LineState, StatementLine
from models.base import db

ONE_DAY = timedelta(days=1)
_NOT_COUNTED = (LineState.DOUBTED, LineState.VOID)


@dataclass(frozen=True)
class BookAndStatement:
    """The account's book beside the latest balance on its statement."""

    book: Decimal
    day: date | None  # of that balance
    statement: Decimal | None
    difference: Decimal | None  # the statement less the lines up to that day; None without both balances


def missing_days(account: BankAccount, with_also: BankStatement | None = None) -> list[tuple[date, date]]:
    """Return the first and last day of each gap between the start day and the latest day seen.

    Days between two statements are not missing when the balance at the end of one starts the other. A day is missing
    when its balance does not lead to the next day's, because it was downloaded before it had ended.
    """
    rows = select(BankDay.day, BankDay.opening_balance, BankDay.closing_balance).filter_by(bank_account_id=account.id)
    seen = {day: (opening, closing) for day, opening, closing in db.session.execute(rows)}
    if with_also:
        seen |= _balances_by_day(with_also, seen)
    start_day = account.start_day or min(seen, default=date.max)
    days = sorted((day, balances) for day, balances in seen.items() if day >= start_day)
    gaps = []
    for (day, (_, closing)), (next_day, (opening, _)) in pairwise(
        [(start_day - ONE_DAY, (None, account.opening_balance)), *days]
    ):
        is_known = closing is not None and opening is not None
        if next_day - day > ONE_DAY and not (is_known and closing == opening):
            gaps.append((day + ONE_DAY, next_day - ONE_DAY))
        elif is_known and closing != opening and day >= start_day:
            gaps.append((day, day))
    return gaps


Balances = dict[date, tuple[Decimal | None, Decimal | None]]


def _balances_by_day(statement: BankStatement, seen: Balances) -> Balances:
    moved = dict.fromkeys(days_of(statement), Decimal(0))
    for line in statement.lines:
        moved[line.day] += line.amount
    balances, closing = {}, statement.opening_balance
    for day, amount in moved.items():
        opening, closing = closing, None if closing is None else closing + amount
        if day <= statement.whole_through or day not in seen:
            balances[day] = (opening, closing)
    return balances


def book_and_statement(account: BankAccount) -> BookAndStatement:
    its_days = select(BankDay).where(BankDay.bank_account_id == account.id, BankDay.closing_balance.is_not(None))
    last = db.session.scalar(its_days.order_by(BankDay.day.desc()).limit(1))
    booked = _total(account, date.max, without=(LineState.NEW, *_NOT_COUNTED))
    book = (account.opening_balance or Decimal(0)) + booked
    if last is None or last.closing_balance is None:
        return BookAndStatement(book, None, None, None)
    if account.opening_balance is None or last.day < (account.start_day or date.max):
        return BookAndStatement(book, last.day, last.closing_balance, None)
    # A line that waits for the booking job is as good as booked.
    by_the_lines = account.opening_balance + _total(account, last.day, without=_NOT_COUNTED)
    return BookAndStatement(book, last.day, last.closing_balance, last.closing_balance - by_the_lines)


def _total(account: BankAccount, last_day: date, without: tuple[LineState, ...]) -> Decimal:
    """Sum the lines from the start day to that day. It reads only the days' totals and the few lines left out."""
    days = (account.start_day or date.max, last_day)
    recorded = select(func.sum(BankDay.recorded_idr)).filter_by(bank_account_id=account.id)
    left_out = select(func.sum(StatementLine.amount)).filter_by(bank_account_id=account.id)
    left_out = left_out.where(StatementLine.state.in_(without), StatementLine.day.between(*days))
    sums = select(recorded.where(BankDay.day.between(*days)).scalar_subquery(), left_out.scalar_subquery())
    all_lines, excluded = db.session.execute(sums).one()
    return Decimal(all_lines or 0) - (excluded or 0)
