"""What Kasir tells the broker's own systems: the events, the endpoints that take them, and each delivery."""

from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Counter, Details, Row, Work, due_index, partial_index
from models.encrypted import EncryptedText


class EventType(StrEnum):
    DEPOSIT_CREDITED = "deposit.credited"
    DEPOSIT_HELD = "deposit.held"
    DEPOSIT_CLOSED = "deposit.closed"
    DEPOSIT_REVERSED = "deposit.reversed"
    DEPOSIT_PARTLY_REFUNDED = "deposit.partly_refunded"
    PAYMENT_HELD = "payment.held"
    WITHDRAWAL_REQUESTED = "withdrawal.requested"
    WITHDRAWAL_HELD = "withdrawal.held"
    WITHDRAWAL_APPROVED = "withdrawal.approved"
    WITHDRAWAL_SENDING = "withdrawal.sending"
    WITHDRAWAL_UNKNOWN = "withdrawal.unknown"
    WITHDRAWAL_PAID = "withdrawal.paid"
    WITHDRAWAL_CANCELLED = "withdrawal.cancelled"
    WITHDRAWAL_REJECTED = "withdrawal.rejected"
    WITHDRAWAL_FAILED = "withdrawal.failed"
    WITHDRAWAL_RETURNED = "withdrawal.returned"
    VERIFICATION_PROVISIONAL = "verification.provisional"
    VERIFICATION_PENDING = "verification.pending"
    VERIFICATION_APPROVED = "verification.approved"
    VERIFICATION_REJECTED = "verification.rejected"
    LOGIN_READY = "login.ready"


class OutgoingEvent(Row):
    """An event for the broker's systems, committed together with its cause.

    A job then publishes it, which gives it a position, a body and its deliveries. It has no foreign key, and only two
    indexes until it is published, because every credit writes one.
    """

    __tablename__ = "events"
    __table_args__ = (
        partial_index("ix_events_unpublished", "id", where="position IS NULL"),
        partial_index("uq_events_position", "position", where="position IS NOT NULL", unique=True),
        partial_index("ix_events_reference", "reference", where="position IS NOT NULL"),
    )

    type: Mapped[EventType]
    customer_id: Mapped[int]
    reference: Mapped[str | None]
    facts: Mapped[Details]  # as they were when it happened. Publishing moves them into the body

    position: Mapped[int | None]  # 1, 2, 3, ... with no number left out
    mark: Mapped[str | None]  # random for each published batch, so a restored database cannot repeat it
    published_at: Mapped[datetime | None]
    public_id: Mapped[str | None]
    body: Mapped[str | None]  # the exact JSON text that is signed and sent


class EventEndpoint(Row):
    __tablename__ = "event_endpoints"

    name: Mapped[str] = mapped_column(unique=True)
    url: Mapped[str]
    active: Mapped[bool]
    version: Mapped[Counter]  # counts changes, so that a proposal made before one lapses
    secret: Mapped[str] = mapped_column(EncryptedText, deferred=True)
    previous_secret: Mapped[str | None] = mapped_column(EncryptedText, deferred=True)
    previous_secret_until: Mapped[datetime | None]


class DeliveryState(StrEnum):
    WAITING = auto()
    DELIVERED = auto()
    FAILED = auto()  # given up, until staff replay it


class Delivery(Work):
    """One event for one endpoint. It is due while it is waiting."""

    __tablename__ = "event_deliveries"
    __table_args__ = (
        Index(None, "event_id"),
        Index(None, "endpoint_id", "id"),
        Index(None, "endpoint_id", "state", "id"),
        due_index("event_deliveries", "endpoint_id"),
    )

    event_id: Mapped[int] = mapped_column(ForeignKey("events.id", ondelete="CASCADE"))
    endpoint_id: Mapped[int] = mapped_column(ForeignKey("event_endpoints.id"))
    state: Mapped[DeliveryState]
    queued_at: Mapped[datetime]  # the retries count from here, and a replay starts them again
    attempts: Mapped[Counter]
    tried_at: Mapped[datetime | None]
    status: Mapped[int | None]  # the HTTP status of the last attempt,
    failure: Mapped[str | None]  # or why it had none

    event: Mapped[OutgoingEvent] = relationship()
    endpoint: Mapped[EventEndpoint] = relationship()
