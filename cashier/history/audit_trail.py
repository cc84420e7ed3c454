"""Searching the audit trail. Every filter narrows one index that ends in the entry's id."""

from datetime import date

from flask_babel import gettext as _
from sqlalchemy import Select, func, select
from sqlalchemy.orm import joinedload

from cashier.core.errors import Refused
from cashier.db.queries import within_its_ids
from cashier.history.days import created_between
from models.audit import AuditEntry
from models.base import db
from models.users import User


def matching(
    event: str | None, actor: str | None, about: str | None, first_day: date | None, last_day: date | None
) -> Select[AuditEntry]:
    """Search the audit trail. `actor` is an email address, and `about` is a customer's address or a reference."""
    query = select(AuditEntry).options(joinedload(AuditEntry.actor))
    if event:
        query = query.where(*within_its_ids(AuditEntry.event, event))
    if actor:
        query = query.where(*within_its_ids(AuditEntry.actor_id, _user_id(actor, "actor")))
    if about and "@" in about:
        query = query.where(AuditEntry.customer_id == _user_id(about, "about"))
    elif about:
        query = query.where(AuditEntry.reference.in_({about, about.upper()}))
    return query.where(*created_between(AuditEntry, first_day, last_day))


def _user_id(email: str, field: str) -> int:
    if user_id := db.session.scalar(select(User.id).where(func.lower(User.email) == email.lower())):
        return user_id
    raise Refused(_("Nobody has this email address. Type the whole of it."), field)
