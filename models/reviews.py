"""Review items: the cases that staff must decide."""

from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Details, Row, UserId, partial_index
from models.operations import Operation
from models.payments import Payment
from models.users import User


class ReviewKind(StrEnum):
    # A payment that waits in suspense.
    LATE_PAYMENT = auto()
    SHORT_PAYMENT = auto()
    OVER_PAYMENT = auto()
    SECOND_PAYMENT = auto()
    UNKNOWN_REFERENCE = auto()
    ABANDONED_ORDER = auto()
    OTHER_BINDING = auto()
    ACCOUNT_STOPPED = auto()
    TOO_SMALL = auto()
    DEPOSIT_REVERSED = auto()
    REFUND_UNDONE = auto()
    REVERSAL_UNDONE = auto()
    UNREQUESTED_TRANSFER = auto()
    UNNAMED_SENDER = auto()
    THIRD_PARTY = auto()
    CLOSED_REQUEST = auto()
    MATCHED_TRANSFER = auto()
    # A bank statement.
    UNEXPLAINED_DEBIT = auto()
    MAYBE_RECORDED_BY_HAND = auto()
    LINE_IN_DOUBT = auto()
    LINE_VANISHED = auto()
    NOT_ON_STATEMENT = auto()
    STATEMENT_DIFFERS = auto()
    # A balance operation.
    OPERATION_REFUSED = auto()
    OPERATION_AMBIGUOUS = auto()
    DEBT_UNCOLLECTED = auto()
    # An account.
    WRONG_FIXED_RATE = auto()
    GROUP_CHANGED = auto()
    LOGIN_UNCONFIRMED = auto()
    LOGIN_REUSED = auto()
    # A payout.
    PAYOUT_IN_DOUBT = auto()
    PAID_AFTER_REFUND = auto()
    UNKNOWN_PAYOUT = auto()
    MAYBE_PAID_BY_HAND = auto()
    # MT5's deals against Kasir's operations.
    DUPLICATE_DEAL = auto()
    MISSING_DEAL = auto()
    STRAY_DEAL = auto()
    # A provider's records against Kasir's.
    REVERSED_AFTER_USE = auto()
    AMOUNT_DIFFERS = auto()
    MISSING_AT_PROVIDER = auto()
    MISSING_IN_KASIR = auto()
    UNEXPLAINED_LINE = auto()
    WRONG_REMEDY = auto()
    BOOKS_BROKEN = auto()


# These are settled on the statement line's own page.
LINE_KINDS = (
    ReviewKind.UNEXPLAINED_DEBIT,
    ReviewKind.MAYBE_RECORDED_BY_HAND,
    ReviewKind.LINE_IN_DOUBT,
    ReviewKind.LINE_VANISHED,
)


class ReviewItem(Row):
    __tablename__ = "review_items"
    __table_args__ = (
        UniqueConstraint("kind", "cause"),
        Index(None, "reference"),
        Index(None, "customer_id"),
        partial_index("ix_review_items_open", "id", where="resolved_at IS NULL"),
        partial_index("ix_review_items_payment", "payment_id", where="payment_id IS NOT NULL"),
        partial_index("ix_review_items_untold", "id", where="notified_at IS NULL"),
    )

    kind: Mapped[ReviewKind]
    cause: Mapped[str]  # an item is opened once for each kind and cause, for ever
    customer_id: Mapped[UserId | None]
    reference: Mapped[str | None]
    payment_id: Mapped[int | None] = mapped_column(ForeignKey("payments.id"))
    operation_id: Mapped[int | None] = mapped_column(ForeignKey("operations.id"))
    evidence: Mapped[Details]
    notified_at: Mapped[datetime | None]

    resolved_at: Mapped[datetime | None]
    resolved_by_id: Mapped[UserId | None]
    resolution: Mapped[str | None]  # the remedy's name
    reason: Mapped[str | None]

    customer: Mapped[User | None] = relationship(foreign_keys="ReviewItem.customer_id")
    resolved_by: Mapped[User | None] = relationship(foreign_keys="ReviewItem.resolved_by_id")
    payment: Mapped[Payment | None] = relationship()
    operation: Mapped[Operation | None] = relationship()
