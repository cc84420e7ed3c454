"""Raising and clearing alarms inside the caller's transaction, and acknowledging alarms that nothing clears."""

from typing import Any

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, update
from sqlalchemy.dialects.postgresql import insert

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import as_json, lock, transaction
from models.alarms import Alarm, AlarmKind
from models.audit import Event
from models.base import db
from models.users import User


def raise_alarm(kind: AlarmKind, cause: str, link: str, **evidence: Any) -> None:
    """Raise an alarm, unless the same one is active already."""
    statement = insert(Alarm).values(kind=kind, cause=cause, link=link, evidence=as_json(evidence))
    if db.session.scalar(statement.on_conflict_do_nothing().returning(Alarm.id)):
        enqueue("alerts")


def clear(kind: AlarmKind, cause: str) -> None:
    clear_all(kind, Alarm.cause == cause)


def clear_all(kind: AlarmKind, *where: ColumnElement[bool]) -> None:
    active = update(Alarm).where(Alarm.kind == kind, Alarm.cleared_at.is_(None), *where)
    db.session.execute(active.values(cleared_at=now()))


def raise_while(condition: bool, kind: AlarmKind, cause: str, link: str, **evidence: Any) -> None:
    """Raise the alarm if the condition is true, and otherwise clear it. An active alarm gets the new evidence."""
    if condition:
        raise_alarm(kind, cause, link, **evidence)
        standing = update(Alarm).filter_by(kind=kind, cause=cause, cleared_at=None)
        db.session.execute(standing.where(Alarm.evidence != as_json(evidence)).values(evidence=as_json(evidence)))
    else:
        clear(kind, cause)


def acknowledge(alarm_id: int, by: User) -> None:
    with transaction():
        alarm = lock(Alarm, alarm_id)
        if not alarm.is_one_off:
            raise Refused(_("This alarm ends by itself once its cause is fixed."), status=409)
        if alarm.cleared_at is None:
            alarm.cleared_at = now()
            audit.record(Event.ALARM_ACKNOWLEDGED, by, kind=alarm.kind, cause=alarm.cause)
