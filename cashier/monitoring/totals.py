"""Each day's money in and out, and its time from payment to credit. A job counts them, so that no page has to."""

import time
from collections.abc import Sequence
from datetime import date, timedelta

from sqlalchemy import func, select, text
from sqlalchemy.dialects.postgresql import insert

from cashier.core.periods import Period, today
from cashier.core.times import now
from cashier.db.transactions import transaction
from models.base import db
from models.deposits import Deposit
from models.monitoring import DailyTotal
from models.payments import Payment, PaymentState
from models.withdrawals import Withdrawal, WithdrawalState

DAYS = 30
RECOUNT_SECONDS = 0.5


def recent_days() -> list[date]:
    last = today()
    return [last - timedelta(days=back) for back in reversed(range(DAYS))]


def recent() -> Sequence[DailyTotal]:
    query = select(DailyTotal).where(DailyTotal.day >= recent_days()[0]).order_by(DailyTotal.day)
    return db.session.scalars(query).all()


def refresh(budget_seconds: float = RECOUNT_SECONDS) -> bool:
    """Count today's totals, and then those of the days counted longest ago.

    A late credit, a reversal or a return changes an old day. Return True while some day has never been counted.
    """
    with transaction():
        counted = [total.day for total in sorted(recent(), key=lambda total: total.counted_at)]
    *earlier, last = recent_days()
    missing = [day for day in reversed(earlier) if day not in counted]
    count(last)
    stop_at = time.monotonic() + budget_seconds
    for done, day in enumerate(missing + [day for day in counted if day != last], start=1):
        count(day)
        if time.monotonic() > stop_at:
            return done < len(missing)
    return False


def count(day: date) -> None:
    period = Period(day, day)
    # the two times come from different clocks
    seconds = func.greatest(func.extract("epoch", Deposit.credited_at - Payment.paid_at), 0)
    received = select(
        func.count().label("payments"), func.coalesce(func.sum(Payment.amount_idr), 0).label("received_idr")
    ).where(period.holds(Payment.paid_at), Payment.state != PaymentState.REVERSED)
    paid_out = select(
        func.count(Withdrawal.amount_idr).label("payouts"),
        func.coalesce(func.sum(Withdrawal.amount_idr), 0).label("paid_out_idr"),
    ).where(period.holds(Withdrawal.finished_at), Withdrawal.state == WithdrawalState.PAID)
    credited = (
        select(
            func.count().label("credits"),
            func.percentile_disc(0.5).within_group(seconds).label("median_credit_seconds"),
            func.percentile_disc(0.95).within_group(seconds).label("p95_credit_seconds"),
        )
        .join_from(Payment, Deposit, Deposit.payment_id == Payment.id)
        .where(period.holds(Payment.paid_at), text("deposits.state = 'credited'"))
    )
    with transaction():
        values = {"counted_at": now()}
        for query in (received, paid_out, credited):
            values.update(db.session.execute(query).one()._asdict())
        statement = insert(DailyTotal).values(day=day, **values)
        db.session.execute(statement.on_conflict_do_update(index_elements=["day"], set_=values))
