"""Searching the audit trail. Every filter narrows one index that ends in the entry's id."""

from datetime import date, timedelta
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import Select, func, select
from sqlalchemy.orm import joinedload

from cashier.core.errors import Refused
from cashier.core.periods import end_of, start_of
from models.audit import AuditEntry
from models.base import db
from models.users import User

OUT_OF_ORDER_ROWS = 2000  # an entry has its transaction's starting time, so ids follow times only roughly
_UNINDEXED_TIME = AuditEntry.created_at + timedelta()  # or the planner reads a whole period, to sort it by id


def matching(
    event: str | None, actor: str | None, about: str | None, first_day: date | None, last_day: date | None
) -> Select[AuditEntry]:
    """`actor` is an email address; `about` is a customer's, or a reference."""
    query = select(AuditEntry).options(joinedload(AuditEntry.actor))
    if event:
        query = query.where(*_within_its_ids(AuditEntry.event, event))
    if actor:
        query = query.where(*_within_its_ids(AuditEntry.actor_id, _user_id(actor, "actor")))
    if about and "@" in about:
        query = query.where(AuditEntry.customer_id == _user_id(about, "about"))
    elif about:
        query = query.where(AuditEntry.reference.in_({about, about.upper()}))
    if first_day:
        is_after = AuditEntry.created_at >= start_of(first_day)
        query = query.where(AuditEntry.id >= _edge_id(func.min, is_after, AuditEntry.created_at.asc()))
        query = query.where(start_of(first_day) <= _UNINDEXED_TIME)
    if last_day:
        is_before = AuditEntry.created_at < end_of(last_day)
        query = query.where(AuditEntry.id <= _edge_id(func.max, is_before, AuditEntry.created_at.desc()))
        query = query.where(end_of(last_day) > _UNINDEXED_TIME)
    return query


def _within_its_ids(column: Any, value: object) -> tuple[Any, ...]:
    """For a common value the planner walks down the ids, which for a former member of staff is a long way."""
    its_ids = select(AuditEntry.id).where(column.between(value, value)).limit(1).correlate(None)
    first, last = its_ids.order_by(column, AuditEntry.id), its_ids.order_by(column.desc(), AuditEntry.id.desc())
    return column == value, AuditEntry.id.between(first.scalar_subquery(), last.scalar_subquery())


def _edge_id(extreme: Any, side: Any, nearest_first: Any) -> Any:
    nearest = select(AuditEntry.id).where(side).order_by(nearest_first).limit(OUT_OF_ORDER_ROWS).subquery()
    return select(extreme(nearest.c.id)).scalar_subquery()


def _user_id(email: str, field: str) -> int:
    if user_id := db.session.scalar(select(User.id).where(func.lower(User.email) == email.lower())):
        return user_id
    raise Refused(_("Nobody has this email address. Type the whole of it."), field)
