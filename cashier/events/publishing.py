"""Numbering committed events, writing their bodies and queueing their deliveries.

Transactions commit in another order than they take ids, so a reader that followed ids would skip a slow one. Positions
are given here instead, by one job at a time and only to rows that have committed.
"""

import json
import secrets
from datetime import UTC
from decimal import Decimal
from typing import Any

from sqlalchemy import Row, func, select, text

from cashier.core.money import Money, as_decimal_text
from cashier.core.references import digest
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, try_to_acquire
from cashier.db.queries import insert_rows
from cashier.db.transactions import run, transaction
from cashier.events import endpoints
from models.base import db
from models.events import Delivery, DeliveryState, EventType, OutgoingEvent
from models.users import User

EventRow = Row[*tuple[Any, ...]]

BATCH = 200
# The other types happen at most once for a reference.
REPEATABLE = {
    EventType.DEPOSIT_PARTLY_REFUNDED,
    EventType.PAYMENT_HELD,
    EventType.WITHDRAWAL_APPROVED,
    EventType.WITHDRAWAL_SENDING,
    EventType.WITHDRAWAL_UNKNOWN,
}
# Plain rows and one UPDATE, because this shares the CPU with a burst of credits.
_UNPUBLISHED = (
    select(OutgoingEvent.__table__, User.external_id)
    .outerjoin(User, User.id == OutgoingEvent.customer_id)
    .where(OutgoingEvent.position.is_(None))
    .order_by(OutgoingEvent.id)
)
_PUBLISH = text("""
UPDATE events SET position = new.position, public_id = new.public_id, body = new.body,
    mark = :mark, published_at = now(), facts = '{}'
FROM json_to_recordset(CAST(:rows AS json)) AS new (id bigint, position bigint, public_id text, body text)
WHERE events.id = new.id AND events.id BETWEEN :first_id AND :last_id
""")


def publish() -> bool:
    """Publish one batch. Return True if more may remain."""
    with transaction():
        batch = run(_UNPUBLISHED.limit(BATCH)).all() if try_to_acquire(Lock.EVENTS) else []
        if not batch:
            return False
        last_position = db.session.scalar(select(func.max(OutgoingEvent.position))) or 0
        rows = [_published(event, position) for position, event in enumerate(batch, last_position + 1)]
        run(_PUBLISH, rows=json.dumps(rows), mark=secrets.token_hex(8), first_id=batch[0].id, last_id=batch[-1].id)
        for endpoint_id in endpoints.active_ids():
            waiting = {"endpoint_id": endpoint_id, "state": DeliveryState.WAITING, "queued_at": now(), "due_at": now()}
            insert_rows(Delivery, [{"event_id": event.id, **waiting} for event in batch])
            enqueue(f"event_deliveries:{endpoint_id}")
    return len(batch) == BATCH


def _published(event: EventRow, position: int) -> dict[str, object]:
    public_id = _public_id(event)
    return {"id": event.id, "position": position, "public_id": public_id, "body": _body(event, public_id)}


def _public_id(event: EventRow) -> str:
    """Return an event's public id.

    One that can happen only once keeps its id when it is booked again after a restore.
    """
    is_once_only = event.reference and event.type not in REPEATABLE
    cause = event.reference if is_once_only else (event.id, event.created_at.timestamp())
    return f"evt_{digest(event.type, cause, length=26)}"


def _body(event: EventRow, public_id: str) -> str:
    data = {"customer_id": event.customer_id, "external_id": event.external_id}
    if event.reference:
        data["reference"] = event.reference
    data |= {name: _tidy(value) for name, value in sorted(event.facts.items())}
    timestamp = f"{event.created_at.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"
    return json.dumps({"id": public_id, "type": event.type, "timestamp": timestamp, "data": data})


def _tidy(fact: Any) -> Any:
    """Write an amount as the API does. Amounts are the only facts that are objects."""
    if not isinstance(fact, dict):
        return fact
    money = Money(Decimal(fact["amount"]), fact["currency"])
    return {"amount": as_decimal_text(money), "currency": money.currency}
