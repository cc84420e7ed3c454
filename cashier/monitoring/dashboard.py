"""The figures on the dashboard. Each comes from an index range or a row that a job keeps, with no outside call."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select, text

from cashier.core.times import now
from cashier.monitoring.backlogs import SHOWN_UP_TO
from cashier.providers.routing import RECOVERY, gateways
from models.alarms import Alarm
from models.base import db
from models.payments import Payment
from models.policy import Pause
from models.providers import ProviderStatus

ALARMS_OF_A_KIND = 5


@dataclass(frozen=True)
class Provider:
    name: str
    label: str
    is_failing: bool
    status: ProviderStatus | None


def providers() -> list[Provider]:
    statuses = {status.name: status for status in db.session.scalars(select(ProviderStatus))}
    recently = now() - RECOVERY
    failing = {name for name, status in statuses.items() if status.failing_until and status.failing_until > recently}
    return [Provider(name, gateway.label, name in failing, statuses.get(name)) for name, gateway in gateways().items()]


def active_alarms() -> list[tuple[Alarm, int]]:
    """Return the oldest few active alarms of each kind, so that a flood of one kind hides no other.

    The last alarm of each kind comes with the number that were left out.
    """
    of_kind = select(
        Alarm.id,
        func.row_number().over(partition_by=Alarm.kind, order_by=Alarm.id).label("place"),
        func.count().over(partition_by=Alarm.kind).label("count"),
    )
    ranked = of_kind.where(Alarm.cleared_at.is_(None)).subquery()
    query = select(Alarm, ranked.c.count, ranked.c.place).join(ranked, ranked.c.id == Alarm.id)
    rows = db.session.execute(query.where(ranked.c.place <= ALARMS_OF_A_KIND).order_by(Alarm.kind, Alarm.id))
    return [(alarm, count - place if place == ALARMS_OF_A_KIND else 0) for alarm, count, place in rows]


def suspense() -> tuple[int, int]:
    """Return how many payments wait in suspense, up to SHOWN_UP_TO, and their total in rupiah."""
    waiting = (
        select((Payment.amount_idr - Payment.refunded_idr).label("amount_idr"))
        .where(text("state = 'suspense'"))
        .order_by(Payment.id)
    )
    rows = waiting.limit(SHOWN_UP_TO).subquery()
    count, amount_idr = db.session.execute(select(func.count(), func.sum(rows.c.amount_idr))).one()
    return count, int(amount_idr or 0)


def wide_pauses() -> Sequence[Pause]:
    """Return the pauses that stop more than one customer."""
    return db.session.scalars(select(Pause).where(~Pause.scope.startswith("customer:")).order_by(Pause.id)).all()


def paused_customers() -> int:
    return db.session.scalar(select(func.count()).where(Pause.scope.startswith("customer:"))) or 0
