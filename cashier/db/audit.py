"""Writing the audit trail, in the transaction of the change that it records."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any

from flask import has_request_context, request

from cashier.core import logs
from cashier.db.transactions import after_commit, append
from models.audit import AuditEntry, Event
from models.base import Stateful, db
from models.users import User

API_KEY = "kasir.api_key"

Watcher = Callable[[Any], None]
_WATCHERS: dict[type, Watcher] = {}  # filled by cashier.events.recording, which is in a higher layer


def on_entered(model: type[Stateful]) -> Callable[[Watcher], Watcher]:
    """Have a function called, in the same transaction, with each row of this model that enters a state."""

    def register(watcher: Watcher) -> Watcher:
        _WATCHERS[model] = watcher
        return watcher

    return register


def name_api_key(name: str) -> None:
    """Have every entry that this request writes name the API key that made the request."""
    request.environ[API_KEY] = name


def origin() -> dict[str, str]:
    """Return the details that name this request's API key, for work that carries on in another thread."""
    return {"api_key": request.environ[API_KEY]} if has_request_context() and API_KEY in request.environ else {}


def record(
    event: Event,
    by: User | None = None,
    *,
    customer_id: int | None = None,
    reference: str | None = None,
    **details: Any,
) -> None:
    _write(event, by, customer_id, reference, details)
    if reference:
        _log_once_committed(event, reference)


def entered(row: Any, by: User | None = None, **details: Any) -> None:
    """Record that a row has entered its present state, as the event `<table>.<state>`."""
    event, reference = f"{row.__tablename__}.{row.state}", getattr(row, "reference", None)
    _write(event, by, getattr(row, "customer_id", None), reference, details)
    _log_once_committed(event, reference)
    if watcher := _WATCHERS.get(type(row)):
        watcher(row)


def move(row: Stateful, state: StrEnum, by: User | None = None, **details: Any) -> None:
    row.move_to(state)
    entered(row, by, **details)


def _write(
    event: str, by: User | None, customer_id: int | None, reference: str | None, details: dict[str, Any]
) -> None:
    details = details | origin()
    actor_id = by.id if by and "api_key" not in details else None  # a key acts for a customer, but is not the customer
    append(AuditEntry, event=event, actor_id=actor_id, customer_id=customer_id, reference=reference, details=details)
    if by:
        after_commit(_note_activity, by.id)


def _note_activity(actor_ids: Iterable[int]) -> None:
    db.session.info["has_acted"] = True


def take_has_acted() -> bool:
    """Return whether this request has committed an entry in somebody's name since it last asked."""
    return bool(db.session.info.pop("has_acted", False))


def _log_once_committed(event: str, reference: str | None) -> None:
    """Log the event after the commit, without its details, which can be personal."""
    after_commit(logs.audited, (event, reference))
