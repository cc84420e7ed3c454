"""Closing a month. The database then dates any late entry in the open month."""

from datetime import date

from flask_babel import gettext as _
from sqlalchemy import func, select

from cashier.accounting import journal, valuation
from cashier.core.errors import Refused
from cashier.core.periods import Period, today
from cashier.core.times import WIB, now
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import transaction
from models.audit import Event
from models.base import db
from models.ledger import DATED_AT, ClosedMonth
from models.users import User


def with_entries() -> list[Period]:
    """Return the months from this one back to the month of the first entry."""
    first_at = db.session.scalar(select(func.min(DATED_AT)))
    first_day = first_at.astimezone(WIB).date() if first_at else today()
    months = [Period.month_of(today())]
    while months[-1].first_day > first_day:
        months.append(Period.month_of(months[-1].first_day - valuation.DAY))
    return months


def has_ended(month: Period) -> bool:
    """Return True once the month has been over for longer than any transaction lasts.

    A transaction that began before midnight can still add an entry to the month just after it ends.
    """
    return now() > month.end + valuation.LONGEST_TRANSACTION


def close(day_in_it: date, by: User) -> None:
    """Close this month, and with it every earlier one."""
    month = Period.month_of(day_in_it)
    if not has_ended(month):
        raise Refused(_("A month can be closed only after it has ended."), status=409)
    valuation.refresh()
    with transaction():
        acquire(Lock.MONTH_END)
        if month.first_day < valuation.first_open_day():
            raise Refused(_("This month is closed already."), status=409)
        for day in valuation.stale_days()[0]:
            if day <= month.last_day:
                valuation.add_up(day)
        journal.carry_forward()
        db.session.add(ClosedMonth(first_day=month.first_day, closed_by_id=by.id))
        audit.record(Event.MONTH_CLOSED, by, first_day=month.first_day, last_day=month.last_day)
