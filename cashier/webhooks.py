"""Storing webhooks. An event is only a prompt: jobs read its subject from the provider."""

from collections.abc import Mapping, Sequence

from sqlalchemy import func, insert

from cashier.database import take_due, transaction, update_rows
from cashier.gateways.provider import Gateway
from cashier.wake import wake_now
from models.base import db
from models.providers import ProviderEvent

_JOBS = {"payment": "payments", "payout": "payout_events"}
_INSERT_DUE = insert(ProviderEvent).values(due_at=func.now()).inline()
_INSERT = insert(ProviderEvent).inline()


def store(gateway: Gateway, headers: Mapping[str, str], body: bytes) -> None:
    notice = gateway.read_webhook(headers, body)
    job = _JOBS.get(notice.subject) if notice.subject_id else None
    # One autocommitted statement: this is the busiest path in a burst.
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(_INSERT_DUE if job else _INSERT, {"provider": gateway.name, "body": body, **vars(notice)})
    if job:
        wake_now(f"{job}:{gateway.name}")


def take(provider: str, subject: str, limit: int) -> list[ProviderEvent]:
    return take_due(ProviderEvent, ProviderEvent.provider == provider, ProviderEvent.subject == subject, limit=limit)


def mark_handled(events: Sequence[ProviderEvent]) -> None:
    if events:
        with transaction():
            update_rows(ProviderEvent, events, due_at=None)
