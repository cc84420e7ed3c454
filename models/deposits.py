"""Deposits, fixed virtual accounts, and the debt that a reversed deposit leaves."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import ClassVar

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.base import (
    AccountId,
    Counter,
    DenominationCode,
    Row,
    Stamped,
    Stateful,
    UserId,
    Work,
    customer_index,
    due_index,
    expiry_index,
    partial_index,
    updated_index,
)
from models.payments import Payment
from models.policy import currency_of
from models.rates import Converted
from models.users import User


class Order:
    """The columns of something that can be paid: whose it is, under which binding, and how to pay it."""

    reference: Mapped[str] = mapped_column(unique=True)
    customer_id: Mapped[UserId]
    account_id: Mapped[AccountId]
    denomination: Mapped[DenominationCode]
    fixed_rate: Mapped[Decimal | None]

    method: Mapped[str]
    provider: Mapped[str | None]
    order_id: Mapped[str | None]
    code: Mapped[str | None]  # the QR string, VA number or bill key
    biller_code: Mapped[str | None]
    expires_at: Mapped[datetime | None]

    @property
    def currency(self) -> str:
        return currency_of(self.denomination)


class FixedVa(Work, Order):
    """A VA that belongs to one account. It is due when it has been retired and the provider has not closed it yet."""

    __tablename__ = "fixed_vas"
    __table_args__ = (
        partial_index("ix_fixed_vas_open", "account_id", "method", where="retired_at IS NULL"),
        Index(None, "code"),
        due_index("fixed_vas"),
    )

    retired_at: Mapped[datetime | None]
    counts_from: Mapped[datetime | None]  # an imported VA's earlier payments were the previous system's to credit

    account: Mapped[Account] = relationship()


class DepositState(StrEnum):
    ISSUING = "issuing"
    FAILED = "failed"  # no provider gave instructions
    WAITING = "waiting"
    REVIEW = "review"
    CLOSED = "closed"  # reviewed, and its money went elsewhere
    PAID = "paid"
    CREDITED = "credited"
    REVERSED = "reversed"


S = DepositState
LONGEST_ISSUING = timedelta(minutes=2)


class Deposit(Work, Order, Converted, Stateful, Stamped):
    """A customer's request to add money. It is due while it is paid and waits for a rate."""

    __tablename__ = "deposits"
    __table_args__ = (
        customer_index("deposits", "account_id", "expires_at"),
        Index(None, "created_at", "id"),
        Index(None, "state", "id"),
        Index(None, "order_id", postgresql_using="hash"),
        partial_index("uq_deposits_payment", "payment_id", where="state IN ('paid', 'credited')", unique=True),
        partial_index(
            "ix_deposits_other_payment",
            "payment_id",
            where="payment_id IS NOT NULL AND state NOT IN ('paid', 'credited')",
        ),
        due_index("deposits"),
        updated_index("deposits"),
        expiry_index("deposits"),
    )
    MOVES: ClassVar = {
        S.ISSUING: {S.WAITING, S.FAILED, S.REVIEW},
        S.FAILED: {S.REVIEW},
        S.WAITING: {S.PAID, S.REVIEW},
        S.REVIEW: {S.PAID, S.CLOSED},
        S.PAID: {S.CREDITED, S.REVERSED},
        S.CREDITED: {S.REVERSED},
    }

    state: Mapped[DepositState]
    amount_idr: Mapped[int]  # the amount asked for; once paid, the amount received
    ordered_idr: Mapped[int | None]  # what was asked for, where another amount was credited
    amount: Mapped[Decimal | None]  # the quote; once paid, the converted amount, or None while it waits for a rate
    refunded_idr: Mapped[Counter]  # the part of amount_idr that the provider took back after the conversion
    quote_expires_at: Mapped[datetime | None]
    qr_image: Mapped[bytes | None] = mapped_column(deferred=True)  # a PNG, where the provider gave no QR string

    payment_id: Mapped[int | None] = mapped_column(ForeignKey("payments.id"))
    paid_at: Mapped[datetime | None]
    credited_at: Mapped[datetime | None]
    ticket: Mapped[int | None]

    customer: Mapped[User] = relationship()
    account: Mapped[Account] = relationship()
    payment: Mapped[Payment | None] = relationship()

    @property
    def has_failed(self) -> bool:
        """Return True if no provider gave instructions, also when the web process died while it was asking them."""
        is_abandoned = self.state is S.ISSUING and datetime.now(UTC) - self.created_at > LONGEST_ISSUING
        return self.state is S.FAILED or is_abandoned

    @property
    def is_quote_over(self) -> bool:
        return self.quote_expires_at is not None and self.quote_expires_at < datetime.now(UTC)

    @property
    def is_expired(self) -> bool:
        return self.state is S.WAITING and self.expires_at is not None and self.expires_at < datetime.now(UTC)


class DebtState(StrEnum):
    OPEN = "open"
    CLEARED = "cleared"
    WRITTEN_OFF = "written_off"


class Debt(Row, Stateful, Stamped):
    """What a customer must give back of a deposit: all that is left of it, or a partial refund's share."""

    __tablename__ = "debts"
    __table_args__ = (
        partial_index("ix_debts_open", "customer_id", where="state = 'open'"),
        Index(None, "deposit_reference"),
        Index("ix_debts_of_customer", "customer_id", "created_at"),
        updated_index("debts"),
    )
    MOVES: ClassVar = {DebtState.OPEN: {DebtState.CLEARED, DebtState.WRITTEN_OFF}}

    reference: Mapped[str] = mapped_column(unique=True)  # the deposit's; a partial refund has its own
    deposit_reference: Mapped[str] = mapped_column(ForeignKey("deposits.reference"))
    customer_id: Mapped[UserId]
    account_id: Mapped[AccountId]
    amount: Mapped[Decimal]
    currency: Mapped[str]
    state: Mapped[DebtState]

    account: Mapped[Account] = relationship()
