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
    """Return the SQL condition for rows whose customer and scopes are not paused. It is the opposite of `is_paused`."""
    everyone = exists().where(Pause.scope.in_((MONEY, RESTORE, *scopes)))
    return ~everyone & ~exists().where(Pause.scope == func.concat(_CUSTOMER, customer_id))


def require_running(customer_id: int, *scopes: str) -> None:
    if is_paused(customer_id, *scopes):
        raise _paused()


def require_running_for_staff(customer_id: int, *scopes: str) -> None:
    """Refuse as `require_running` does, but with the pause's reason, which a customer must not read."""
    _refuse_under(MONEY, RESTORE, of_customer(customer_id), *scopes)


def require_not_restoring(by: User | None = None) -> None:
    """Refuse a refund or a remedy while the restore pause is active.

    A restored row may not show that its money has moved. Pass `by` if a customer may be asking: they are not shown the
    pause's reason.
    """
    if by is None or by.is_staff:
        _refuse_under(RESTORE)
    elif paused_among(RESTORE):
        raise _paused()


def _refuse_under(*scopes: str) -> None:
    active = db.session.scalars(select(Pause).where(Pause.scope.in_(scopes)).order_by(Pause.id)).all()
    if any(each.scope == RESTORE for each in active):
        message = _("Money is paused after a database restore. Try again once “kasir reconcile” has lifted the pause.")
        raise Refused(message, status=409)
    if active:
        message = _("This is paused: %(reason)s. Finance staff can resume it under Pauses.", reason=active[0].reason)
        raise Refused(message, status=409)


def _paused() -> Refused:
    return Refused(
        _("This is paused for now. Your money is safe; try again later or contact support."), status=409, code="paused"
    )


def pause(scope: str, reason: str, by: User | None) -> None:
    with transaction():
        statement = insert(Pause).values(scope=scope, reason=reason, paused_by_id=by and by.id)
        if db.session.scalar(statement.on_conflict_do_nothing().returning(Pause.id)):
            audit.record(Event.PAUSED, by, customer_id=customer_in(scope), scope=scope, reason=reason)


def resume(scope: str, by: User | None) -> None:
    with transaction():
        lift(scope, by)


def lift(scope: str, by: User | None, *where: ColumnElement[bool]) -> bool:
    """Lift a pause, inside the caller's transaction. Return False if there was no such pause."""
    lifted = db.session.scalar(delete(Pause).where(Pause.scope == scope, *where).returning(Pause.id))
    if lifted:
        audit.record(Event.RESUMED, by, customer_id=customer_in(scope), scope=scope)
    return lifted is not None


def customer_in(scope: str) -> int | None:
    return int(scope.removeprefix(_CUSTOMER)) if scope.startswith(_CUSTOMER) else None
