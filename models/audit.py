"""The append-only trail of who did what."""

from enum import StrEnum, auto

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, relationship

from models.base import Details, Row, UserId, partial_index
from models.users import User


class Event(StrEnum):
    """Every event but a state move, which is named `<table>.<state>`."""

    REGISTERED = auto()
    SIGNED_IN = auto()
    SIGN_IN_LINK_MADE = auto()
    SIGNED_IN_BY_LINK = auto()
    PASSWORD_CHANGED = auto()
    EMAIL_CHANGED = auto()
    SECOND_FACTOR_CHANGED = auto()
    RECOVERY_CODES_CREATED = auto()
    RECOVERY_CODE_USED = auto()
    STAFF_INVITED = auto()
    STAFF_CHANGED = auto()
    SETTINGS_CHANGED = auto()
    SERVER_RECONNECTED = auto()
    RATE_OVERRIDDEN = auto()
    PAUSED = auto()
    RESUMED = auto()
    CUSTOMER_EDITED = auto()
    BATCH_CREDIT_CONFIRMED = auto()
    LEVEL_CHANGED = auto()
    IDENTITY_CORRECTED = auto()
    CUSTOMER_CLOSED = auto()
    CUSTOMER_REOPENED = auto()
    CUSTOMER_ERASED = auto()
    DATA_DOWNLOADED = auto()
    CONSENT_GIVEN = auto()
    DOCUMENT_VIEWED = auto()
    ACCOUNT_CREATED = auto()
    ACCOUNT_CLAIMED = auto()
    ACCOUNT_EDITED = auto()
    ACCOUNT_DELETED = auto()
    ACCOUNT_BOUND = auto()
    ACCOUNT_UNBOUND = auto()
    KEEPER_CHANGED = auto()
    LOGIN_CONFIRMED = auto()
    LOGIN_UPDATED = auto()
    TRADING_PASSWORD_RESET = auto()
    POOL_IMPORTED = auto()
    CLIENTS_IMPORTED = auto()
    CLIENTS_INVITED = auto()
    FIXED_VA_OPENED = auto()
    FIXED_VA_RETIRED = auto()
    OPERATION_RETRIED = auto()
    TICKET_ATTACHED = auto()
    FIRST_APPROVAL = auto()
    CANCEL_REQUESTED = auto()
    PAYMENT_PARTLY_REFUNDED = auto()
    REVIEW_RESOLVED = auto()
    SETTLEMENT_IMPORTED = auto()
    PROVIDER_ASKED = auto()
    ENDPOINT_SAVED = auto()
    ENDPOINT_SWITCHED_OFF = auto()
    EVENTS_REPLAYED = auto()
    ALARM_ACKNOWLEDGED = auto()
    NOTE_ADDED = auto()
    EXPORTED = auto()
    DAY_SIGNED_OFF = auto()
    MONTH_CLOSED = auto()
    ACCOUNT_CODES_CHANGED = auto()
    DEALER_DEAL_EXPLAINED = auto()
    DEALER_RULE_ENDED = auto()
    KEYS_ROTATED = auto()


class AuditEntry(Row):
    __tablename__ = "audit_entries"
    __table_args__ = (
        Index(None, "customer_id", "id", "event"),
        Index(None, "event", "id"),
        Index(None, "reference"),
        partial_index("ix_audit_entries_actor", "actor_id", "id", where="actor_id IS NOT NULL"),
        partial_index("ix_audit_entries_actor_event", "actor_id", "event", "id", where="actor_id IS NOT NULL"),
    )

    event: Mapped[str]
    actor_id: Mapped[UserId | None]  # None is Kasir itself, or the command line
    customer_id: Mapped[int | None]
    reference: Mapped[str | None]
    details: Mapped[Details]

    actor: Mapped[User | None] = relationship()
