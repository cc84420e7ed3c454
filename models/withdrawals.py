"""Money on its way to a customer's bank, address or wallet."""

from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import ClassVar

from sqlalchemy import CheckConstraint, ForeignKey, Index, exists, select
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.base import (
    AccountId,
    DenominationCode,
    Flag,
    Stamped,
    Stateful,
    UserId,
    Work,
    customer_index,
    db,
    due_index,
    partial_index,
    updated_index,
)
from models.destinations import Destination
from models.operations import Flow, Operation, OperationState
from models.payments import Payment
from models.payout_attempts import EndedAttempt, attempt_reference
from models.policy import currency_of
from models.rates import Converted
from models.users import User


class WithdrawalState(StrEnum):
    REQUESTED = "requested"
    HELD = "held"
    APPROVED = "approved"
    SENDING = "sending"
    UNKNOWN = "unknown"
    PAID = "paid"
    CANCELLED = "cancelled"
    REJECTED = "rejected"
    FAILED = "failed"
    RETURNED = "returned"


class WaitReason(StrEnum):
    """Why the worker last left an approved payout unsent."""

    BALANCE_LOW = "balance_low"
    NO_ROUTE = "no_route"
    PROVIDER_DOWN = "provider_down"


REPLAY_FOR = timedelta(hours=23)  # providers keep a key for at least 24

S = WithdrawalState
UNSENT = (S.REQUESTED, S.HELD, S.APPROVED)
IN_FLIGHT = (S.SENDING, S.UNKNOWN)


class Withdrawal(Work, Converted, Stateful, Stamped):
    """A customer's request to take money out. It is due when its payout should be sent or its status read."""

    __tablename__ = "withdrawals"
    __table_args__ = (
        customer_index("withdrawals", "fee", "payment_id", "wallet_id"),
        Index(None, "created_at", "id"),
        Index(None, "state", "id"),
        partial_index("uq_withdrawals_payout", "payout_id", "provider", where="payout_id IS NOT NULL", unique=True),
        partial_index("ix_withdrawals_by_hand", "amount_idr", where="provider = 'bank'"),
        due_index("withdrawals"),
        updated_index("withdrawals"),
        partial_index(
            "ix_withdrawals_approved_alone", "lone_approver_id", "approved_at", where="lone_approver_id IS NOT NULL"
        ),
        CheckConstraint("num_nonnulls(account_id, payment_id) = 1", name="one_source"),
        CheckConstraint("num_nonnulls(destination_id, wallet_id) = 1", name="one_destination"),
        CheckConstraint("amount > 0 AND fee >= 0", name="amounts"),
    )
    MOVES: ClassVar = {
        S.REQUESTED: {S.HELD, S.CANCELLED, S.REJECTED},
        S.HELD: {S.APPROVED, S.CANCELLED, S.REJECTED},
        S.APPROVED: {S.SENDING, S.CANCELLED, S.REJECTED},
        S.SENDING: {S.UNKNOWN, S.PAID, S.FAILED, S.RETURNED, S.APPROVED},  # approved: the broker's balance was short
        S.UNKNOWN: {S.SENDING, S.PAID, S.FAILED, S.RETURNED, S.APPROVED},
        S.PAID: {S.RETURNED},
    }

    reference: Mapped[str] = mapped_column(unique=True)
    customer_id: Mapped[UserId]
    account_id: Mapped[AccountId | None]  # the source: a LIVE account or a wallet,
    payment_id: Mapped[int | None] = mapped_column(ForeignKey("payments.id"))  # or a payment that staff give back
    destination_id: Mapped[int | None] = mapped_column(ForeignKey("destinations.id"))
    wallet_id: Mapped[AccountId | None]

    denomination: Mapped[DenominationCode]
    fixed_rate: Mapped[Decimal | None]
    amount: Mapped[Decimal]
    fee: Mapped[Decimal]
    amount_idr: Mapped[int | None]  # set on approval

    state: Mapped[WithdrawalState]
    reason: Mapped[str | None]  # as a member of staff typed it
    failure_code: Mapped[str | None]
    cancel_requested: Mapped[Flag]  # it was called off while its debit was still open
    called_off_as: Mapped[WithdrawalState | None]  # then `cancelled` or `rejected`: its state once the debit ends
    lone_approver_id: Mapped[UserId | None]  # the person who approved it with no second person
    worth_idr: Mapped[int | None]  # the gross amount, as counted against the limits on approval
    approved_at: Mapped[datetime | None]
    daily_anchor: Mapped[datetime | None]  # the cap windows that it was counted in
    monthly_anchor: Mapped[datetime | None]

    wait_reason: Mapped[WaitReason | None] = mapped_column("hold", key="wait_reason")
    taken_by_id: Mapped[UserId | None]  # who is paying it by hand
    attempt: Mapped[int] = mapped_column(server_default="1")  # the number of the live payout attempt, or of the next
    provider: Mapped[str | None]
    payout_body: Mapped[str | None]
    payout_id: Mapped[str | None]  # the provider's, or the bank reference of a transfer by hand
    sent_at: Mapped[datetime | None]
    replay_until: Mapped[datetime | None]
    calling_until: Mapped[datetime | None]  # the last call that could move its money is over by then
    failure_seen_at: Mapped[datetime | None]  # when the provider first reported a failure without its code
    finished_at: Mapped[datetime | None]
    refunded_at: Mapped[datetime | None]

    customer: Mapped[User] = relationship(foreign_keys="Withdrawal.customer_id")
    taken_by: Mapped[User | None] = relationship(foreign_keys="Withdrawal.taken_by_id")
    account: Mapped[Account | None] = relationship(foreign_keys="Withdrawal.account_id")
    wallet: Mapped[Account | None] = relationship(foreign_keys="Withdrawal.wallet_id")
    destination: Mapped[Destination | None] = relationship()
    payment: Mapped[Payment | None] = relationship()
    ended_attempts: Mapped[list[EndedAttempt]] = relationship(order_by=EndedAttempt.number, viewonly=True)

    @property
    def gross(self) -> Decimal:
        return self.amount + self.fee

    @property
    def currency(self) -> str:
        return currency_of(self.denomination)

    @property
    def was_debited(self) -> bool:
        """Return True if the withdrawal's debit is done. It runs a query, so do not use it in lists."""
        debit = (Operation.reference == self.reference, Operation.flow == Flow.WITHDRAWAL)
        return bool(db.session.scalar(select(exists().where(*debit, Operation.state == OperationState.DONE))))

    @property
    def payout_reference(self) -> str:
        """Return the reference under which the provider knows the live attempt."""
        return attempt_reference(self.reference, self.attempt)

    @property
    def payout_key(self) -> str:
        return f"kasir-{self.payout_reference}"
