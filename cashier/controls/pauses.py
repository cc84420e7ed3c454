"""Pauses. They stop new requests and sending; incoming payments are always recorded."""

from typing import Any

from flask_babel import gettext as _
from sqlalchemy import BigInteger, ColumnElement, delete, exists, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import QueryableAttribute

from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import transaction
from models.audit import Event
from models.base import db
from models.policy import Pause
from models.users import User

MONEY = "money"
PAYOUTS = "payouts"
RESTORE = "restore"  # stops all money, and only a reconciliation lifts it
_CUSTOMER = "customer:"
PAUSED_CUSTOMER_ID = func.substring(Pause.scope, f"^{_CUSTOMER}([0-9]+)$").cast(BigInteger)


def of_method(method: str) -> str:
    return f"method:{method}"


def of_provider(provider: str) -> str:
    return f"provider:{provider}"


def of_customer(customer_id: int) -> str:
    return f"{_CUSTOMER}{customer_id}"


def paused_among(*scopes: str) -> set[str]:
    return set(db.session.scalars(select(Pause.scope).where(Pause.scope.in_(scopes))))


def is_paused(customer_id: int, *scopes: str) -> bool:
    return bool(paused_among(MONEY, RESTORE, of_customer(customer_id), *scopes))


def is_running(customer_id: QueryableAttribute[Any], *scopes: str) -> ColumnElement[bool]:
    """The opposite of is_paused, as a condition on a table's rows."""
    everyone = exists().where(Pause.scope.in_((MONEY, RESTORE, *scopes)))
    return ~everyone & ~exists().where(Pause.scope == func.concat(_CUSTOMER, customer_id))


def require_running(customer_id: int, *scopes: str) -> None:
    if is_paused(customer_id, *scopes):
        raise _paused()


def require_not_restoring() -> None:
    """For refunds and remedies: a restored row may not know that its money has moved."""
    if paused_among(RESTORE):
        raise _paused()


def _paused() -> Refused:
    return Refused(_("This is paused for now. Your money is safe; try again later or contact support."), status=409)


def pause(scope: str, reason: str, by: User | None) -> None:
    with transaction():
        statement = insert(Pause).values(scope=scope, reason=reason, paused_by_id=by and by.id)
        if db.session.scalar(statement.on_conflict_do_nothing().returning(Pause.id)):
            audit.record(Event.PAUSED, by, customer_id=customer_in(scope), scope=scope, reason=reason)


def resume(scope: str, by: User | None) -> None:
    with transaction():
        lift(scope, by)


def lift(scope: str, by: User | None, *where: ColumnElement[bool]) -> bool:
    """Resume inside the caller's transaction. False if there was no such pause."""
    lifted = db.session.scalar(delete(Pause).where(Pause.scope == scope, *where).returning(Pause.id))
    if lifted:
        audit.record(Event.RESUMED, by, customer_id=customer_in(scope), scope=scope)
    return lifted is not None


def customer_in(scope: str) -> int | None:
    return int(scope.removeprefix(_CUSTOMER)) if scope.startswith(_CUSTOMER) else None
