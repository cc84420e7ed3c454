"""What the broker earned and spent in a period, in rupiah. It is the journal's totals, so the two always agree."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from sqlalchemy import func, select

from cashier.accounting import journal, valuation
from cashier.core.money import IDR
from cashier.core.periods import Period, start_of, today
from cashier.core.times import now
from cashier.db.enqueue import enqueue_now
from models.accounting import JournalDay
from models.base import db
from models.ledger import DATED_AT, Book, Entry

QUICK_ENTRIES = 200
RATE_AGE = timedelta(minutes=1)  # today's unrealised result moves with the rate, even when nothing is posted
OF_THE_CASHIER = (journal.SPREAD, Book.FEES, Book.PROVIDER_FEES, Book.VAT, journal.REALISED, journal.UNREALISED)
OTHER_RESULTS = (
    Book.INVESTMENT_RESULTS,
    Book.ADJUSTMENTS,
    Book.WRITE_OFFS,
    Book.BANK_CHARGES,
    Book.BANK_INTEREST,
    Book.BANK_TAX,
)


@dataclass(frozen=True)
class Income:
    """A period's income, by account of the journal. A cost is negative."""

    cashier_idr: dict[str, Decimal]
    other_idr: dict[str, Decimal]
    without_a_rate: dict[tuple[str, str], Decimal]  # by account and currency
    added_up_at: datetime | None
    last_entry_id: int
    is_behind: bool  # the ledger has entries that are not in these figures yet

    @property
    def total_idr(self) -> Decimal:
        return sum(self.cashier_idr.values(), Decimal(0))


def of(period: Period) -> Income:
    """Bring the stored days up to date first, however long that takes."""
    valuation.refresh()
    return _stored(period)


def for_a_page(period: Period) -> Income:
    """Answer from the stored days. New entries are added first if that is quick, and otherwise by a worker."""
    income = _stored(period)
    if income.is_behind and _is_quick_to_refresh(income):
        return of(period)
    if income.is_behind or (income.added_up_at and income.added_up_at < now() - RATE_AGE):
        enqueue_now(valuation.JOB)
    return income


def _is_quick_to_refresh(income: Income) -> bool:
    """A refresh reads every entry of the days that have new ones, and carries each later day forward."""
    since = start_of(today() - valuation.DAY)
    if income.added_up_at and income.added_up_at < since:
        return False
    new = select(DATED_AT.label("at")).where(Entry.id > income.last_entry_id).order_by(Entry.id)
    first_new = new.limit(QUICK_ENTRIES + 1).subquery()
    recent = select(Entry.id).where(since <= DATED_AT).order_by(DATED_AT).limit(QUICK_ENTRIES + 1).subquery()
    count_of_recent = select(func.count()).select_from(recent).scalar_subquery()
    sizes = select(func.count(), count_of_recent, func.min(first_new.c.at)).select_from(first_new)
    *counts, oldest_at = db.session.execute(sizes).one()
    return bool(max(counts) <= QUICK_ENTRIES and (oldest_at or since) >= since)


def _stored(period: Period) -> Income:
    """The period's figures are the balances at its end, less those before it. One statement reads both."""
    days = (period.first_day, min(period.last_day, today()) + valuation.DAY)
    marks = (JournalDay.added_up_at, JournalDay.newest_entry_id, JournalDay.last_entry_id)
    queries = [
        *(journal.stored_before(JournalDay.balances, day) for day in days),
        *(select(mark).where(JournalDay.is_carried).order_by(JournalDay.day.desc()).limit(1) for mark in marks),
        select(func.max(Entry.id)),
    ]
    row = db.session.execute(select(*(query.scalar_subquery() for query in queries))).one()
    before, after = map(journal.balances_from, row[:2])
    added_up_at, seen_entry_id, last_entry_id, newest_entry_id = row[2:]
    earned = {
        (str(account), currency): after[currency][account] - before[currency][account]
        for currency in sorted({IDR, *after})
        for account in (*OF_THE_CASHIER, *OTHER_RESULTS)
    }
    is_of_today = added_up_at is not None and added_up_at >= start_of(today())
    return Income(
        cashier_idr={str(account): earned[account, IDR] for account in OF_THE_CASHIER},
        other_idr={account: earned[account, IDR] for account in OTHER_RESULTS if earned[account, IDR]},
        without_a_rate={key: amount for key, amount in earned.items() if amount and key[1] != IDR},
        added_up_at=added_up_at,
        last_entry_id=last_entry_id or 0,
        is_behind=not is_of_today or seen_entry_id != (newest_entry_id or 0),
    )
