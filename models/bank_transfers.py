"""Money that a customer sends straight to the broker's segregated account or SPOT address."""

from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import CheckConstraint, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.bank import BankAccount
from models.base import (
    AccountId,
    DenominationCode,
    Row,
    Stamped,
    Stateful,
    UserId,
    expiry_index,
    partial_index,
    updated_index,
)
from models.encrypted import EncryptedBytes
from models.policy import FIAT_IDR, currency_of
from models.rates import Converted
from models.users import User


class BankTransferState(StrEnum):
    WAITING = auto()
    SUBMITTED = auto()  # the customer has sent proof
    CANCELLED = auto()
    REJECTED = auto()
    DEPOSITED = auto()  # rupiah: the deposit with the same reference carries on from here
    CREDITING = auto()  # SPOT
    CREDITED = auto()


BANK_TRANSFER_METHOD = "bank-transfer"  # the method of the resulting deposit, and of its pause

S = BankTransferState
OPEN = (S.WAITING, S.SUBMITTED)
RECEIVED = (S.DEPOSITED, S.CREDITING, S.CREDITED)


class BankTransfer(Row, Converted, Stateful, Stamped):
    __tablename__ = "bank_transfers"
    __table_args__ = (
        Index(None, "reference", unique=True),
        Index(None, "bank_reference", unique=True),
        Index(None, "customer_id", "created_at"),
        Index(None, "state", "id"),
        updated_index("bank_transfers"),
        expiry_index("bank_transfers"),
        partial_index(
            "ix_bank_transfers_coded", "coded_amount_idr", "expires_at", where="coded_amount_idr IS NOT NULL"
        ),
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
    denomination: Mapped[DenominationCode]  # with the rate mode, the account's binding at the time of the request
    fixed_rate: Mapped[Decimal | None]
    sent_as: Mapped[DenominationCode]  # FIAT IDR, or a SPOT denomination
    instructions: Mapped[str]  # as the customer was given them
    amount: Mapped[Decimal]  # the amount announced; once received, the amount that arrived
    state: Mapped[BankTransferState]

    # Set for rupiah sent to an account whose statement Kasir reads.
    bank_account_id: Mapped[int | None] = mapped_column(ForeignKey("bank_accounts.id"))
    coded_amount_idr: Mapped[int | None]  # the amount asked for plus the unique code
    unique_code: Mapped[int | None]
    expires_at: Mapped[datetime | None]
    quoted_amount: Mapped[Decimal | None]  # what the coded amount buys at `rate`
    quote_expires_at: Mapped[datetime | None]

    proof: Mapped[bytes | None] = mapped_column(EncryptedBytes, deferred=True)
    claimed_reference: Mapped[str | None]  # the bank reference or transaction id that the customer gave
    submitted_at: Mapped[datetime | None]

    bank_reference: Mapped[str | None]
    received_at: Mapped[datetime | None]
    reason: Mapped[str | None]  # of a rejection

    customer: Mapped[User] = relationship()
    account: Mapped[Account] = relationship()
    bank_account: Mapped[BankAccount | None] = relationship()

    @property
    def is_quote_over(self) -> bool:
        return self.quote_expires_at is not None and self.quote_expires_at < datetime.now(UTC)

    @property
    def is_expired(self) -> bool:
        return self.state is S.WAITING and self.expires_at is not None and self.expires_at < datetime.now(UTC)

    @property
    def currency(self) -> str:
        """Return the currency of `amount`."""
        return currency_of(self.sent_as)

    @property
    def is_rupiah(self) -> bool:
        return self.sent_as == FIAT_IDR
