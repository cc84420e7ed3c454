"""Numbering committed events, writing their bodies and queueing their deliveries.

Transactions commit in another order than they take ids, so a reader that followed ids would skip a slow one. Positions
are given here instead, by one job at a time and only to rows that have committed.
"""

import json
import secrets
from datetime import UTC
from decimal import Decimal
from typing import Any

from sqlalchemy import func, select, update

from cashier.core.money import Money, as_decimal_text
from cashier.core.references import digest
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, try_to_acquire
from cashier.db.queries import insert_rows
from cashier.db.transactions import transaction
from cashier.events import endpoints
from models.base import db
from models.events import Delivery, DeliveryState, EventType, OutgoingEvent
from models.users import User

BATCH = 200
# The other types happen at most once for a reference.
REPEATABLE = {
    EventType.DEPOSIT_PARTLY_REFUNDED,
    EventType.PAYMENT_HELD,
    EventType.WITHDRAWAL_APPROVED,
    EventType.WITHDRAWAL_SENDING,
    EventType.WITHDRAWAL_UNKNOWN,
}


def publish() -> bool:
    """Publish one batch. True when more may remain."""
    unpublished = select(OutgoingEvent, User.external_id).outerjoin(User, User.id == OutgoingEvent.customer_id)
    unpublished = unpublished.where(OutgoingEvent.position.is_(None)).order_by(OutgoingEvent.id).limit(BATCH)
    with transaction():
        batch = db.session.execute(unpublished).all() if try_to_acquire(Lock.EVENTS) else []
        if not batch:
            return False
        last_position = db.session.scalar(select(func.max(OutgoingEvent.position))) or 0
        shared = {"mark": secrets.token_hex(8), "published_at": now(), "facts": {}}
        changes = []
        for position, (event, external_id) in enumerate(batch, last_position + 1):
            public_id = _public_id(event)
            body = _body(event, public_id, external_id)
            changes.append({"id": event.id, "position": position, "public_id": public_id, "body": body, **shared})
        db.session.execute(update(OutgoingEvent), changes)
        for endpoint_id in endpoints.active_ids():
            waiting = {"endpoint_id": endpoint_id, "state": DeliveryState.WAITING, "queued_at": now(), "due_at": now()}
            insert_rows(Delivery, [{"event_id": change["id"], **waiting} for change in changes])
            enqueue(f"event_deliveries:{endpoint_id}")
    return len(batch) == BATCH


def _public_id(event: OutgoingEvent) -> str:
    """An event that can happen only once keeps its id when Kasir books it again after a restore."""
    is_once_only = event.reference and event.type not in REPEATABLE
    cause = event.reference if is_once_only else (event.id, event.created_at.timestamp())
    return f"evt_{digest(event.type, cause, length=26)}"


def _body(event: OutgoingEvent, public_id: str, external_id: str | None) -> str:
    data = {"customer_id": event.customer_id, "external_id": external_id}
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
