"""A customer's movements of every kind, as one list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from flask_babel import pgettext
from sqlalchemy import Subquery, literal, select, union_all

from cashier.database import is_in
from cashier.deposits import wording
from cashier.money import Money, rupiah
from models.base import db
from models.deposits import Deposit, DepositState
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
        f"{pgettext('movement', 'Deposit')} · {wording.method_label(deposit.method)}",
        Money(deposit.amount, deposit.currency) if is_credited and deposit.amount else rupiah(deposit.amount_idr),
        wording.status(deposit),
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


KINDS: dict[str, tuple[Any, Callable[[Any], Movement]]] = {
    "deposit": (Deposit, _deposit),
    "withdrawal": (Withdrawal, _withdrawal),
}


def index_of(customer_id: int, kind: str | None = None) -> Subquery:
    """Rows of kind, row_id, created_at and a unique `position`, for the caller to order and limit."""
    parts = [
        select(
            literal(name).label("kind"),
            model.id.label("row_id"),
            model.created_at,
            (model.id * len(KINDS) + place).label("position"),
        ).where(model.customer_id == customer_id)
        for place, (name, (model, _)) in enumerate(KINDS.items())
        if kind not in KINDS or name == kind
    ]
    return union_all(*parts).subquery()


def describe(index_rows: Sequence[Any]) -> list[Movement]:
    """One query for each kind that appears."""
    found = {}
    for name, (model, as_movement) in KINDS.items():
        if ids := [row.row_id for row in index_rows if row.kind == name]:
            for row in db.session.scalars(select(model).where(is_in(model.id, ids))).all():
                found[name, row.id] = as_movement(row)
    return [found[row.kind, row.row_id] for row in index_rows]


def recent(customer_id: int, limit: int) -> list[Movement]:
    index = index_of(customer_id)
    newest = select(index).order_by(index.c.created_at.desc(), index.c.position.desc()).limit(limit)
    return describe(db.session.execute(newest).all())
