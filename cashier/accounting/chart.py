"""The chart of what was owed and held at each of the last closes."""

from datetime import date, timedelta

from sqlalchemy import select

from cashier.accounting.closing import IS_FINISHED
from cashier.core.periods import Period
from cashier.monitoring.chart import Bars, Chart, scaled
from models.accounting import Close
from models.base import db

DAYS = 30


def closes_until(last_day: date) -> dict[date, Close]:
    """Return each day's nightly close, or its latest interim one, oldest first."""
    first_day = last_day - timedelta(days=DAYS - 1)
    taken = Period(first_day, last_day + timedelta(days=1)).holds(Close.created_at)
    closes = db.session.scalars(select(Close).where(IS_FINISHED, taken).order_by(Close.is_interim.desc(), Close.id))
    by_day = {close.day: close for close in closes if first_day <= close.day <= last_day}
    return dict(sorted(by_day.items()))


def chart_of(closes: dict[date, Close], last_day: date) -> Chart:
    """Build the chart. Each day has a bar for held and then one for owed; an incomplete close has no bars."""

    def bars(day: date) -> Bars:
        close = closes.get(day)
        amounts = (close.held_idr, close.owed_idr) if close and close.is_complete else (0, 0)
        return Bars(day, *(max(int(amount), 0) for amount in amounts))

    return scaled([bars(last_day - timedelta(days=ago)) for ago in reversed(range(DAYS))])
