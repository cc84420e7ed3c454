"""Money that a customer sends straight to the broker's segregated account or SPOT address."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.base import AccountId, DenominationCode, Row, Stateful, UserId
from models.encrypted import EncryptedBytes
from models.policy import FIAT_IDR, currency_of
from models.users import User


class BankTransferState(StrEnum):
    WAITING = auto()
    SUBMITTED = auto()  # the customer has sent proof
    CANCELLED = auto()
    REJECTED = auto()
    DEPOSITED = auto()  # rupiah: the deposit with the same reference carries on from here
    CREDITING = auto()  # SPOT
    CREDITED = auto()


S = BankTransferState
OPEN = (S.WAITING, S.SUBMITTED)
RECEIVED = (S.DEPOSITED, S.CREDITING, S.CREDITED)


class BankTransfer(Row, Stateful):
    __tablename__ = "bank_transfers"
    __table_args__ = (
        Index(None, "reference", unique=True),
        Index(None, "bank_reference", unique=True),
        Index(None, "customer_id", "created_at"),
        Index(None, "state", "id"),
        CheckConstraint("amount > 0", name="positive"),
        CheckConstraint("(bank_reference IS NULL) = (received_at IS NULL)", name="received_with_reference"),
    )
    # Money can reach the bank after its request was closed, and must still be booked.
    MOVES: ClassVar = {
        S.WAITING: {S.SUBMITTED, S.CANCELLED, S.REJECTED, S.DEPOSITED, S.CREDITING},
        S.SUBMITTED: {S.REJECTED, S.DEPOSITED, S.CREDITING},
        S.CANCELLED: {S.DEPOSITED, S.CREDITING},
        S.REJECTED: {S.DEPOSITED, S.CREDITING},
        S.CREDITING: {S.CREDITED},
    }

    reference: Mapped[str]
    customer_id: Mapped[UserId]
    account_id: Mapped[AccountId]
    denomination: Mapped[DenominationCode]  # with the rate mode, the account's binding when it was asked for
    fixed_rate: Mapped[Decimal | None]
    sent_as: Mapped[DenominationCode]  # FIAT IDR, or a SPOT denomination
    instructions: Mapped[str]  # as the customer was given them
    amount: Mapped[Decimal]  # announced; once received, what arrived
    state: Mapped[BankTransferState]

    proof: Mapped[bytes | None] = mapped_column(EncryptedBytes, deferred=True)
    claimed_reference: Mapped[str | None]  # the customer's word for the bank reference or transaction id
    submitted_at: Mapped[datetime | None]

    bank_reference: Mapped[str | None]
    received_at: Mapped[datetime | None]
    reason: Mapped[str | None]  # of a rejection

    customer: Mapped[User] = relationship()
    account: Mapped[Account] = relationship()

    @property
    def currency(self) -> str:
        """Of `amount`."""
        return currency_of(self.sent_as)

    @property
    def is_rupiah(self) -> bool:
        return self.sent_as == FIAT_IDR
