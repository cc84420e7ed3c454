"""Money from a wallet to the LIVE account. The other way is a withdrawal."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped, relationship

from models.accounts import Account
from models.base import AccountId, DenominationCode, Row, Stamped, Stateful, UserId, updated_index
from models.policy import currency_of


class TransferState(StrEnum):
    REQUESTED = auto()
    CREDITING = auto()
    COMPLETED = auto()
    RETURNING = auto()  # the account was deleted or rebound while the wallet was debited
    FAILED = auto()  # the wallet has its money, fee included


S = TransferState


class Transfer(Row, Stateful, Stamped):
    __tablename__ = "transfers"
    __table_args__ = (
        Index(None, "reference", unique=True),
        Index(None, "customer_id", "created_at"),
        updated_index("transfers"),
        CheckConstraint("amount > 0 AND fee >= 0", name="positive"),
    )
    MOVES: ClassVar = {
        S.REQUESTED: {S.CREDITING, S.RETURNING, S.FAILED},
        S.CREDITING: {S.COMPLETED},
        S.RETURNING: {S.FAILED},
    }

    reference: Mapped[str]
    customer_id: Mapped[UserId]
    wallet_id: Mapped[AccountId]
    account_id: Mapped[AccountId]
    denomination: Mapped[DenominationCode]
    amount: Mapped[Decimal]  # what the account receives; the fee comes on top
    fee: Mapped[Decimal]
    state: Mapped[TransferState]
    ticket: Mapped[int | None]
    finished_at: Mapped[datetime | None]

    wallet: Mapped[Account] = relationship(foreign_keys="Transfer.wallet_id")
    account: Mapped[Account] = relationship(foreign_keys="Transfer.account_id")

    @property
    def currency(self) -> str:
        return currency_of(self.denomination)

    @property
    def gross(self) -> Decimal:
        return self.amount + self.fee
