"""A customer's movements of every kind, as one list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from flask_babel import pgettext
from sqlalchemy import Select, Subquery, Text, literal_column, select, true, union_all

from cashier.bank_transfers import labels as bank_transfer_labels
from cashier.core.money import Money, rupiah
from cashier.db.transactions import cached_statement, is_in
from cashier.deposits import labels
from cashier.investments import labels as investment_labels
from cashier.wallets import labels as transfer_labels
from models.bank_transfers import BankTransfer, BankTransferState
from models.base import db
from models.deposits import Deposit, DepositState
from models.investments import Investment, InvestmentState
from models.transfers import Transfer
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal, WithdrawalState


@dataclass(frozen=True)
class Movement:
    reference: str
    created_at: datetime
    title: str
    amount: Money
    status: tuple[str, str]  # words and tone
    url: str  # the customer's page
    symbol: str


def _deposit(deposit: Deposit) -> Movement:
    is_credited = deposit.state is DepositState.CREDITED and deposit.amount is not None
    return Movement(
        deposit.reference,
        deposit.created_at,
        f"{pgettext('movement', 'Deposit')} · {labels.method_label(deposit.method)}",
        Money(deposit.amount, deposit.currency) if is_credited and deposit.amount else rupiah(deposit.amount_idr),
        labels.status(deposit),
        f"/forex/deposit/{deposit.reference}",
        "arrow-down-left",
    )


def _withdrawal(withdrawal: Withdrawal) -> Movement:
    if withdrawal.state in (*UNSENT, *IN_FLIGHT):
        status = pgettext("movement", "In progress"), "info"
    elif withdrawal.state is WithdrawalState.PAID:
        status = pgettext("movement", "Paid"), "success"
    else:
        status = pgettext("movement", "Not paid"), "neutral"
    return Movement(
        withdrawal.reference,
        withdrawal.created_at,
        pgettext("movement", "Refund") if withdrawal.payment_id else pgettext("movement", "Withdrawal"),
        -Money(withdrawal.gross, withdrawal.currency),
        status,
        f"/forex/withdraw/{withdrawal.reference}",
        "arrow-up-right",
    )


def _transfer(transfer: Transfer) -> Movement:
    return Movement(
        transfer.reference,
        transfer.created_at,
        pgettext("movement", "Wallet to account"),
        Money(transfer.amount, transfer.currency),
        transfer_labels.status(transfer),
        f"/forex/transfer/{transfer.reference}",
        "arrow-left-right",
    )


def _bank_transfer(transfer: BankTransfer) -> Movement:
    return Movement(
        transfer.reference,
        transfer.created_at,
        bank_transfer_labels.title(transfer.sent_as),
        Money(transfer.amount, transfer.currency),
        bank_transfer_labels.status(transfer),
        f"/forex/bank-transfer/{transfer.reference}",
        "bank",
    )


def _investment(investment: Investment) -> Movement:
    """Its amount is its effect on the account: the principal out, and in the end only the result."""
    is_completed = investment.state is InvestmentState.COMPLETED
    return Movement(
        investment.reference,
        investment.created_at,
        pgettext("movement", "Investment"),
        Money((investment.payout if is_completed else 0) - investment.principal, investment.currency),
        investment_labels.status(investment),
        f"/forex/investments/{investment.reference}",
        "graph-up-arrow",
    )


KINDS: dict[str, tuple[Any, Callable[[Any], Movement]]] = {
    "deposit": (Deposit, _deposit),
    "withdrawal": (Withdrawal, _withdrawal),
    "transfer": (Transfer, _transfer),
    "bank-transfer": (BankTransfer, _bank_transfer),
    "investment": (Investment, _investment),
}
# A customer thinks of a bank transfer as a deposit.
FILTERS = {
    "deposit": ("deposit", "bank-transfer"),
    "withdrawal": ("withdrawal",),
    "transfer": ("transfer",),
    "investment": ("investment",),
}
# Rupiah that the bank has received are listed once, as the deposit that they became.
_LISTED = {"bank-transfer": BankTransfer.state != BankTransferState.DEPOSITED}


@cached_statement
def _index() -> Subquery:
    """No part has a WHERE of its own, which lets PostgreSQL merge their indexes and stop when it has a page."""
    parts = [
        select(
            literal_column(f"'{name}'::text", Text).label("kind"),
            model.id.label("row_id"),
            model.customer_id,
            model.created_at,
            (model.id * len(KINDS) + place).label("position"),
            _LISTED.get(name, true()).label("is_listed"),
        )
        for place, (name, (model, _)) in enumerate(KINDS.items())
    ]
    return union_all(*parts).subquery()


def listing(customer_id: int, kind: str | None = None) -> tuple[Select[Any, Any], Any, Any]:
    """The query whose rows `describe` takes, and the two keys that order it."""
    index = _index().c
    query = select(index.kind, index.row_id).where(index.customer_id == customer_id, index.is_listed)
    if kind in FILTERS:
        query = query.where(index.kind.in_(FILTERS[kind]))
    return query, index.created_at, index.position


def describe(index_rows: Sequence[Any]) -> list[Movement]:
    """One query for each kind that appears."""
    found = {}
    for name, (model, as_movement) in KINDS.items():
        if ids := [row.row_id for row in index_rows if row.kind == name]:
            for row in db.session.scalars(select(model).where(is_in(model.id, ids))).all():
                found[name, row.id] = as_movement(row)
    return [found[row.kind, row.row_id] for row in index_rows]


def recent(customer_id: int, limit: int) -> list[Movement]:
    query, *keys = listing(customer_id)
    return describe(db.session.execute(query.order_by(*(key.desc() for key in keys)).limit(limit)).all())
