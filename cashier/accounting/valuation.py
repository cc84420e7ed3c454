"""Adding up the ledger by day, with each entry valued in rupiah.

An entry in another currency takes the market's rate when its conversion was made: a deposit's at the payment, a
withdrawal's at the approval, and any other's at its own time. A fixed-rate account's takes that rate.
"""

from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from sqlalchemy import Date, cast, delete, func, select, text
from sqlalchemy.dialects.postgresql import insert

from cashier.accounting import journal, market
from cashier.core.money import IDR
from cashier.core.periods import Period, end_of, start_of, today
from cashier.core.times import WIB, now
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import append, as_json, run, transaction
from models.accounting import JournalDay, JournalTotal
from models.base import db
from models.ledger import DATED_AT, ClosedMonth, Entry

LONGEST_TRANSACTION = timedelta(minutes=10)
DAY = timedelta(days=1)
JOB = "journal"

_COLUMNS = "CAST(e.late_from AT TIME ZONE 'Asia/Jakarta' AS date), e.debit, e.credit, e.provider, e.currency"
_OF_THE_DAY = "least(e.backdated_to, e.created_at) >= :start AND least(e.backdated_to, e.created_at) < :end"
_IS_CONVERTED = "(e.currency <> 'IDR' OR 'exchange' IN (e.debit, e.credit))"
_PLAIN_RUPIAH = text(f"""
SELECT {_COLUMNS}, NULL, NULL, sum(e.amount) FROM entries e WHERE {_OF_THE_DAY} AND NOT {_IS_CONVERTED}
GROUP BY 1, 2, 3, 4, 5
""")
# The limits make each join a lookup. The planner would otherwise read every deposit for one day's entries.
_CONVERTED = text(f"""
SELECT {_COLUMNS},
    CASE WHEN d.id IS NOT NULL THEN d.fixed_rate WHEN w.id IS NOT NULL THEN w.fixed_rate ELSE (
        SELECT fixed_rate FROM accounts
        WHERE id = coalesce(e.account_id, (SELECT min(account_id) FROM operations WHERE reference = e.cause))
    ) END,
    CASE WHEN e.currency = 'IDR' THEN NULL
        WHEN 'exchange' IN (e.debit, e.credit) OR 'fees' IN (e.debit, e.credit)
            THEN coalesce(d.paid_at, w.approved_at, e.created_at)
        ELSE coalesce(d.paid_at, e.created_at) END,
    e.amount
FROM entries e
LEFT JOIN debts ON debts.reference = e.cause
LEFT JOIN LATERAL (
    SELECT * FROM deposits WHERE reference = coalesce(debts.deposit_reference, e.cause) LIMIT 1
) d ON true
LEFT JOIN LATERAL (SELECT * FROM withdrawals WHERE reference = e.cause LIMIT 1) w ON true
WHERE {_OF_THE_DAY} AND {_IS_CONVERTED}
""").execution_options(yield_per=5000)


def first_open_day() -> date:
    last_closed = db.session.scalar(select(func.max(ClosedMonth.first_day)))
    return Period.month_of(last_closed).last_day + DAY if last_closed else date.min


def refresh() -> None:
    """Add up each day that has new entries or has ended since it was last added up, one transaction a day."""
    with transaction():
        newest_entry_id = db.session.scalar(select(func.max(Entry.id))) or 0
        days, last_entry_id = stale_days()
    for day in days:
        with transaction():
            # Only the last day moves the mark, so a refresh that dies halfway is done again.
            if day < days[-1]:
                add_up(day)
            else:
                add_up(day, last_entry_id, newest_entry_id)
                journal.carry_forward()


def stale_days() -> tuple[list[date], int]:
    """Return the days to add up, which end with today, and the entry up to which they are then sure to be whole."""
    last_day, mark = db.session.execute(select(func.max(JournalDay.day), func.max(JournalDay.last_entry_id))).one()
    day = cast(func.timezone(WIB.key, DATED_AT), Date)
    # Ids are taken before commit, so a recent entry may still be followed by one with a lower id.
    committed_id = func.max(Entry.id).filter(Entry.created_at < now() - LONGEST_TRANSACTION)
    new = db.session.execute(select(day, committed_id).where(Entry.id > (mark or 0)).group_by(day)).all()
    days = {its_day for its_day, _ in new}
    first_known = db.session.scalar(select(func.min(JournalDay.day))) or today()
    days |= _days(min(days | {first_known}), first_known - DAY) | _days(min(last_day or today(), today()), today())
    last_entry_id = max([mark or 0, *(entry_id or 0 for _, entry_id in new)])
    first_open = first_open_day()
    return sorted(its_day for its_day in days if first_open <= its_day <= today()), last_entry_id


def _days(first: date, last: date) -> set[date]:
    return {first + DAY * number for number in range((last - first).days + 1)}


def add_up(day: date, last_entry_id: int = 0, newest_entry_id: int = 0) -> None:
    acquire(Lock.CLOSE, "journal")
    if day < first_open_day():
        return

    @cache
    def history(currency: str, of_day: date) -> market.History:
        return market.History(currency, start_of(of_day), end_of(of_day))

    def market_rate(currency: str, at: datetime) -> Decimal | None:
        return history(currency, at.astimezone(WIB).date()).at(at)

    totals: dict[tuple[Any, ...], list[Decimal]] = defaultdict(lambda: [Decimal(0), Decimal(0)])
    for statement in (_PLAIN_RUPIAH, _CONVERTED):
        rows = db.session.execute(statement, {"start": start_of(day), "end": end_of(day)})
        for *books, currency, fixed_rate, converted_at, amount in rows:
            rate = None if currency == IDR else fixed_rate or market_rate(currency, converted_at)
            amount_idr = market.in_rupiah(amount, currency, rate)
            total = totals[*books, currency, fixed_rate is not None, amount_idr is not None]
            total[0] += amount
            total[1] += amount_idr or 0
    db.session.execute(delete(JournalTotal).where(JournalTotal.day == day))
    names = ("late_from", "debit", "credit", "provider", "currency", "is_fixed_rate")
    for (*key, is_valued), (amount, amount_idr) in totals.items():
        columns = dict(zip(names, key, strict=True))
        append(JournalTotal, day=day, amount=amount, amount_idr=amount_idr if is_valued else None, **columns)
    rates = market.rates_at(min(end_of(day) - timedelta(microseconds=1), now()))
    marks = {"last_entry_id": last_entry_id, "newest_entry_id": newest_entry_id, "added_up_at": now()}
    values = {"rates": as_json(rates), "is_carried": False, **marks}
    run(insert(JournalDay).values(day=day, **values).on_conflict_do_update(index_elements=["day"], set_=values))
