"""Batches of credits to customers' LIVE accounts. Each confirmed credit becomes an adjustment."""

from decimal import Decimal
from enum import StrEnum, auto
from typing import Any, ClassVar

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint, func
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.api import ApiKey
from models.base import AccountId, DenominationCode, Row, Stateful, UserId
from models.policy import currency_of
from models.users import User


class BatchState(StrEnum):
    RECEIVED = auto()  # also while its proposal waits for the second person
    CONFIRMED = auto()
    DECLINED = auto()


class CreditBatch(Row, Stateful):
    __tablename__ = "credit_batches"
    __table_args__ = (Index(None, "digest"), Index(None, "state", "id"))
    MOVES: ClassVar = {BatchState.RECEIVED: {BatchState.CONFIRMED, BatchState.DECLINED}}

    reference: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]  # chosen by the sender. Each name is paid only once
    digest: Mapped[str]  # of its accounts and amounts, to find the same credits under another name
    size: Mapped[int]
    totals: Mapped[dict[str, Any]]  # by currency
    state: Mapped[BatchState]
    api_key_id: Mapped[int | None] = mapped_column(ForeignKey("api_keys.id"))
    uploaded_by_id: Mapped[UserId | None]

    api_key: Mapped[ApiKey | None] = relationship()
    uploaded_by: Mapped[User | None] = relationship()


Index(
    "uq_credit_batches_name",
    func.lower(CreditBatch.name),
    unique=True,
    postgresql_where=CreditBatch.state != BatchState.DECLINED,
)


class Credit(Row):
    __tablename__ = "credits"
    __table_args__ = (UniqueConstraint("batch_id", "account_id"), CheckConstraint("amount > 0", name="positive"))

    batch_id: Mapped[int] = mapped_column(ForeignKey("credit_batches.id"))
    reference: Mapped[str]  # its balance operation's
    customer_id: Mapped[UserId]
    account_id: Mapped[AccountId]
    denomination: Mapped[DenominationCode]
    amount: Mapped[Decimal]

    customer: Mapped[User] = relationship()
    account: Mapped[Account] = relationship()

    @property
    def currency(self) -> str:
        return currency_of(self.denomination)
