"""The balance operation: the only way that money enters or leaves an account or wallet."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import ClassVar

from sqlalchemy import CheckConstraint, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.base import AccountId, Counter, Flag, Stamped, Stateful, Work, due_index, partial_index, updated_index


class Flow(StrEnum):
    """What an operation is for. The value is the prefix of its deal's comment in MT5."""

    DEPOSIT = "DEP"
    DEBT = "DBT"
    WITHDRAWAL = "WDR"
    REFUND = "RFD"
    TO_WALLET = "WAL"
    KEEPER = "KPR"
    ADJUSTMENT = "ADJ"
    CORRECTION = "COR"
    TRANSFER_OUT = "TRO"
    TRANSFER_IN = "TRI"
    SPOT_DEPOSIT = "SPT"
    INVESTMENT = "INV"
    INVESTMENT_RETURN = "RET"


OFF_LEDGER = (Flow.KEEPER, Flow.CORRECTION)  # these bring MT5 to what the ledger says already
# The operations that a customer's history lists as movements of their own. Queries repeat this text to use the indexes.
IS_LISTED = "flow IN ('RFD', 'RET', 'ADJ', 'COR')"


class OperationState(StrEnum):
    QUEUED = "queued"
    SENDING = "sending"
    UNKNOWN = "unknown"
    DONE = "done"
    REFUSED = "refused"
    VOIDED = "voided"


S = OperationState
UNFINISHED = (S.QUEUED, S.SENDING, S.UNKNOWN)


class Operation(Work, Stateful, Stamped):
    __tablename__ = "operations"
    __table_args__ = (
        UniqueConstraint("reference", "flow"),
        partial_index("uq_operations_ticket", "ticket", "server_id", where="ticket IS NOT NULL", unique=True),
        partial_index("ix_operations_open", "account_id", where="state NOT IN ('done', 'voided')"),
        due_index("operations", "server_id"),
        partial_index("ix_operations_of_customer", "customer_id", "created_at", where=IS_LISTED),
        updated_index("operations", IS_LISTED),
        CheckConstraint("amount <> 0", name="moves_something"),
        CheckConstraint("num_nulls(server_id, login, mt5_amount) IN (0, 3)", name="whole_target"),
        CheckConstraint("length(comment) <= 31", name="comment_fits"),
    )
    MOVES: ClassVar = {
        S.QUEUED: {S.SENDING, S.DONE, S.REFUSED, S.VOIDED, S.UNKNOWN},
        S.SENDING: {S.DONE, S.REFUSED, S.UNKNOWN, S.QUEUED, S.VOIDED},
        S.UNKNOWN: {S.DONE, S.QUEUED, S.VOIDED},
        S.REFUSED: {S.QUEUED, S.DONE, S.VOIDED},
    }

    flow: Mapped[Flow]
    reference: Mapped[str]
    comment: Mapped[str]
    caused_at: Mapped[datetime]
    customer_id: Mapped[int]
    account_id: Mapped[AccountId]
    amount: Mapped[Decimal]  # negative leaves the account
    currency: Mapped[str]

    server_id: Mapped[int | None] = mapped_column(ForeignKey("servers.id"))  # None when Kasir is the keeper
    login: Mapped[str | None]
    mt5_amount: Mapped[Decimal | None]

    state: Mapped[OperationState]
    attempt: Mapped[Counter]
    deadline: Mapped[datetime | None]
    found_empty_at: Mapped[datetime | None]
    void_requested: Mapped[Flag]
    retcode: Mapped[int | None]
    ticket: Mapped[int | None]
    finished_at: Mapped[datetime | None]

    account: Mapped[Account] = relationship()
