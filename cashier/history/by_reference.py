"""What a reference names: a movement, a fixed VA, a proposal, or only money that arrived under it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import Select, func, select

from cashier.core.money import Money, rupiah
from cashier.db.transactions import cached_statement, is_among, is_in
from models.audit import AuditEntry
from models.bank import StatementLine
from models.bank_transfers import BankTransfer
from models.base import db
from models.deposits import Deposit, FixedVa
from models.investments import Investment
from models.operations import Operation
from models.payments import Payment
from models.proposals import Proposal
from models.reviews import ReviewItem
from models.transfers import Transfer
from models.users import User
from models.withdrawals import Withdrawal

# Where several tables have the same reference, the first one is used.
MODELS: tuple[Any, ...] = (
    Deposit,
    Withdrawal,
    Transfer,
    BankTransfer,
    Investment,
    FixedVa,
    Proposal,
    Operation,
    StatementLine,
    Payment,
    ReviewItem,
    AuditEntry,
)
IS_PLACED = "deposits.state IN ('paid', 'credited')"  # the index from a payment to its deposit covers these


@dataclass(frozen=True)
class Subject:
    row: Any
    customer: User | None

    @property
    def reference(self) -> str:
        return str(self.row.reference)

    @property
    def table(self) -> str:
        return str(self.row.__tablename__)

    @property
    def created_at(self) -> datetime:
        at: datetime = self.row.created_at
        return at

    @property
    def amount(self) -> Money | None:
        match self.row:
            case Deposit() | Payment():
                return rupiah(self.row.amount_idr)
            case StatementLine():
                return rupiah(self.row.amount)
            case Investment():
                return Money(self.row.principal, self.row.currency)
            case Withdrawal() | Transfer() | BankTransfer() | Operation():
                return Money(Decimal(self.row.amount), self.row.currency)
        return None


def describe(references: Iterable[str]) -> dict[str, Subject]:
    wanted = set(references)
    rows: dict[str, Any] = {}
    for model in MODELS:
        if wanted:
            rows |= {row.reference: row for row in db.session.scalars(_firsts(model), {"references": list(wanted)})}
            wanted -= rows.keys()
    owner_ids = {reference: getattr(row, "customer_id", 0) for reference, row in rows.items()}
    customers = users_by_id(owner_ids.values())
    return {reference: Subject(row, customers.get(owner_ids[reference])) for reference, row in rows.items()}


@cached_statement
def _firsts(model: Any) -> Select[Any]:
    is_wanted = is_among(model.reference, "references")
    first_ids = select(func.min(model.id)).where(is_wanted).group_by(model.reference)
    return select(model).where(model.id.in_(first_ids.correlate(None)))


def users_by_id(user_ids: Iterable[int | None]) -> dict[int, User]:
    wanted = {user_id for user_id in user_ids if user_id}
    return {user.id: user for user in db.session.scalars(select(User).where(is_in(User.id, wanted)))} if wanted else {}
