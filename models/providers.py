"""What Kasir knows about each payment provider, and what it still has to read from one."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Counter, Flag, Work, due_index, partial_index

BANK = "bank"  # stands for the provider when staff move money through the broker's own accounts
IS_ABOUT_A_PAYOUT = text("subject = 'payout'")  # a literal, so that the planner can use the partial index


class ProviderStatus(Base):
    __tablename__ = "provider_statuses"

    name: Mapped[str] = mapped_column(primary_key=True)
    failing_until: Mapped[datetime | None]
    last_error: Mapped[str | None]
    balance_idr: Mapped[int | None]
    balance_read_at: Mapped[datetime | None]
    polled_until: Mapped[datetime | None] = mapped_column("swept_until", key="polled_until")


class ProviderEvent(Work):
    """A webhook, as it arrived."""

    __tablename__ = "provider_events"
    __table_args__ = (
        due_index("provider_events", "provider", "subject"),
        Index(None, "reference"),
        partial_index("ix_provider_events_payout", "subject_id", where="subject = 'payout'"),
        partial_index("ix_provider_events_with_body", "created_at", where="body IS NOT NULL"),
    )

    provider: Mapped[str]
    subject: Mapped[str]
    event: Mapped[str]
    subject_id: Mapped[str | None]
    reference: Mapped[str | None]
    says_paid: Mapped[Flag]
    failure_code: Mapped[str | None]  # of a payout, where only its signed notification gives the code
    body: Mapped[bytes | None] = mapped_column(deferred=True)  # until it is pruned
    misses: Mapped[Counter]  # reads that found nothing


class OrderWatch(Work):
    """An order to poll, at a provider that cannot list its payments. It is stored before the order is placed."""

    __tablename__ = "order_watches"
    __table_args__ = (UniqueConstraint("reference", "provider"), due_index("order_watches", "provider"))

    provider: Mapped[str]
    reference: Mapped[str]
    reusable: Mapped[bool]
    used_at: Mapped[datetime]  # when a customer last had reason to pay it
    closes_at: Mapped[datetime | None]
