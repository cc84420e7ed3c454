"""Everything that Kasir holds about one reference, or about one customer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, and_, select, text
from sqlalchemy.orm import joinedload

from cashier.db.transactions import NoSuchRow, is_in
from cashier.history import by_reference
from models.accounts import Account
from models.audit import AuditEntry
from models.bank import StatementLine
from models.base import db
from models.deposits import Debt, Deposit, FixedVa
from models.destinations import Destination, DestinationState
from models.ledger import Entry
from models.monitoring import Note
from models.operations import Operation
from models.payments import Payment
from models.providers import BANK, IS_ABOUT_A_PAYOUT, ProviderEvent
from models.reviews import ReviewItem
from models.users import User
from models.withdrawals import Withdrawal

MOST_ROWS = 30  # of each kind: a fixed VA gathers payments for ever


@dataclass(frozen=True)
class Story:
    subject: by_reference.Subject
    happenings: Sequence[Any]  # audit entries, webhooks, payments and review items, in order
    payments: Sequence[Payment]
    deposit_of: dict[int | None, str]  # a payment's id to the deposit that it was placed on
    operations: Sequence[Operation]
    entries: Sequence[Entry]
    open_items: Sequence[ReviewItem]
    notes: Sequence[Note]
    is_cut_short: bool
    statement_lines: Sequence[StatementLine]


def subject_of(reference: str) -> by_reference.Subject:
    if subject := by_reference.describe([reference]).get(reference):
        return subject
    raise NoSuchRow(reference)


def _statement_lines(subject: by_reference.Subject, payments: Sequence[Payment]) -> Sequence[StatementLine]:
    if not any((getattr(row, "provider", None) or "").startswith(BANK) for row in (subject.row, *payments)):
        return []
    paid_by = is_in(StatementLine.payment_id, [payment.id for payment in payments])
    return _latest(StatementLine, (StatementLine.movement == subject.reference) | paid_by)


def _related_causes(row: Any) -> Sequence[str]:
    """Return the other names that a movement is booked under: a deposit's partial refunds, or a payout's fee."""
    if isinstance(row, Deposit) and row.refunded_idr:
        return db.session.scalars(select(Debt.reference).filter_by(deposit_reference=row.reference)).all()
    return [f"{row.provider}:{row.payout_id}"] if isinstance(row, Withdrawal) and row.payout_id else []


def story_of(reference: str) -> Story:
    subject = subject_of(reference)
    paid_with = getattr(subject.row, "payment_id", None) if not isinstance(subject.row, Payment) else None
    payments = _latest(Payment, (Payment.reference == reference) | (Payment.id == (paid_with or 0)))
    events = _latest(ProviderEvent, ProviderEvent.reference == reference)
    if paid_with and (payment := db.session.get_one(Payment, paid_with)).reference != reference:
        about_it = (ProviderEvent.reference == payment.reference) & (ProviderEvent.subject_id == payment.payment_id)
        events += _latest(ProviderEvent, about_it)
    if isinstance(subject.row, Withdrawal):
        events += [event for event in _payout_events(subject.row) if event not in events]
    placed = select(Deposit.payment_id, Deposit.reference).where(text(by_reference.IS_PLACED))
    placed = placed.where(is_in(Deposit.payment_id, [payment.id for payment in payments]))
    causes = [reference, *_related_causes(subject.row)]
    operations = _latest(Operation, is_in(Operation.reference, causes))
    audit_entries = _latest(AuditEntry, AuditEntry.reference == reference, joinedload(AuditEntry.actor))
    items = _latest(ReviewItem, is_in(ReviewItem.reference, causes))
    entries = _latest(Entry, is_in(Entry.cause, [*causes, *(payment.key for payment in payments)]))
    # Rows of one transaction share their time, and then keep this order.
    happenings = sorted([*events, *payments, *audit_entries, *items], key=lambda row: row.created_at)
    return Story(
        subject,
        happenings,
        payments,
        {row.payment_id: row.reference for row in db.session.execute(placed)},
        operations,
        entries,
        [item for item in items if item.resolved_at is None],
        _latest(Note, Note.reference == reference, joinedload(Note.author)),
        any(len(rows) >= MOST_ROWS for rows in (payments, events, audit_entries, entries)),
        _statement_lines(subject, payments),
    )


def _payout_events(withdrawal: Withdrawal) -> list[ProviderEvent]:
    """Find each attempt's webhooks by its payout id. Iris's carry no reference, and a later attempt has its own."""
    payout_ids = [withdrawal.payout_id, *(ended.payout_id for ended in withdrawal.ended_attempts)]
    return _latest(ProviderEvent, and_(IS_ABOUT_A_PAYOUT, is_in(ProviderEvent.subject_id, payout_ids)))


def _latest(model: Any, where: ColumnElement[bool], *options: Any) -> list[Any]:
    # `+ 0` keeps the planner on the index behind `where`, instead of scanning every id.
    query = select(model).where(where).options(*options).order_by((model.id + 0).desc()).limit(MOST_ROWS)
    return list(reversed(db.session.scalars(query).all()))


@dataclass(frozen=True)
class Holdings:
    accounts: Sequence[Account]
    destinations: Sequence[Destination]
    fixed_vas: Sequence[FixedVa]
    open_items: Sequence[ReviewItem]
    notes: Sequence[Note]


def customer_by_id(customer_id: int) -> User:
    if customer := db.session.get(User, customer_id):
        return customer
    raise NoSuchRow("User")


def holdings_of(customer: User) -> Holdings:
    accounts = _latest(
        Account, (Account.customer_id == customer.id) & Account.deleted_at.is_(None), joinedload(Account.server)
    )
    in_use = Destination.state.in_((DestinationState.PENDING, DestinationState.APPROVED))
    return Holdings(
        accounts,
        _latest(Destination, (Destination.customer_id == customer.id) & in_use),
        _latest(FixedVa, is_in(FixedVa.account_id, [a.id for a in accounts]) & FixedVa.retired_at.is_(None)),
        _latest(ReviewItem, (ReviewItem.customer_id == customer.id) & ReviewItem.resolved_at.is_(None)),
        _latest(Note, Note.customer_id == customer.id, joinedload(Note.author)),
    )
