"""Rupiah that a provider confirmed, whether or not Kasir could place it."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from sqlalchemy import CheckConstraint, Index, UniqueConstraint
from sqlalchemy.orm import Mapped

from models.base import Counter, Row, Stamped, Stateful, partial_index, updated_index
from models.providers import BANK


class PaymentState(StrEnum):
    SUSPENSE = "suspense"
    PLACED = "placed"
    REFUNDED = "refunded"
    WRITTEN_OFF = "written_off"
    REVERSED = "reversed"
    EXPLAINED = "explained"  # a statement line that turned out not to be a customer's new money


S = PaymentState
HAS_PAYER = "payer_id IS NOT NULL"


class Payment(Row, Stateful, Stamped):
    __tablename__ = "payments"
    __table_args__ = (
        UniqueConstraint("payment_id", "provider"),
        Index(None, "reference", "id"),
        Index(None, "paid_at"),
        partial_index("ix_payments_suspense", "id", where="state = 'suspense'"),
        partial_index("ix_payments_by_hand", "amount_idr", where="provider = 'bank'"),
        partial_index("ix_payments_of_payer", "payer_id", "created_at", where=HAS_PAYER),
        updated_index("payments", HAS_PAYER),
        CheckConstraint("amount_idr > 0", name="positive"),
        CheckConstraint("refunded_idr < amount_idr", name="refunded_in_part"),
    )
    MOVES: ClassVar = {
        S.SUSPENSE: {S.PLACED, S.REFUNDED, S.WRITTEN_OFF, S.REVERSED, S.EXPLAINED},
        S.EXPLAINED: {S.SUSPENSE},
        S.PLACED: {S.SUSPENSE},
        S.REFUNDED: {S.SUSPENSE, S.REVERSED},
        S.WRITTEN_OFF: {S.REVERSED},
        S.REVERSED: {S.SUSPENSE, S.REFUNDED, S.WRITTEN_OFF},  # when the provider has it after all
    }

    provider: Mapped[str]
    payment_id: Mapped[str]  # the provider's
    reference: Mapped[str]  # what it was paid to: a deposit's or a fixed VA's, or one that Kasir never issued
    amount_idr: Mapped[int]
    paid_at: Mapped[datetime]
    state: Mapped[PaymentState]
    customer_id: Mapped[int | None]
    # Whose history lists it. A trigger sets this once the payment is on no deposit, and keeps it if staff give the
    # money to another customer.
    payer_id: Mapped[int | None]
    releases: Mapped[Counter]  # times that it came back to suspense
    refunded_idr: Mapped[Counter]  # the provider's partial refunds to the payer, summed
    changes: Mapped[Counter]  # times that the provider's amount changed; it numbers their ledger entries

    @property
    def remaining_idr(self) -> int:
        """Return the amount less the provider's partial refunds: what can be credited, refunded or reversed."""
        return self.amount_idr - (self.refunded_idr or 0)

    @property
    def key(self) -> str:
        return f"{self.provider}:{self.payment_id}"

    @property
    def is_from_statement(self) -> bool:
        return self.provider.startswith(f"{BANK}-")

    @property
    def cause(self) -> str:
        """Return the key of the payment's present use. It changes each time that the payment returns to suspense."""
        return f"{self.key}#{self.releases}"
