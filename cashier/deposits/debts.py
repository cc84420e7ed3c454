"""What a customer owes after a reversal. It blocks every outflow until it is collected or written off."""

from collections.abc import Sequence
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import func, select

from cashier.accounts import operations
from cashier.accounts.binding import takes
from cashier.controls import review_items
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import lock_all, lock_where
from cashier.ledger import entries
from models.base import db
from models.deposits import Debt, DebtState, Deposit
from models.ledger import Book
from models.operations import Flow, Operation, OperationState
from models.reviews import ReviewItem, ReviewKind
from models.users import User


def open_debts(customer_id: int) -> Sequence[Debt]:
    """Return the debts that the customer has not yet paid."""
    return db.session.scalars(select(Debt).where(Debt.customer_id == customer_id, Debt.state == DebtState.OPEN)).all()


def require_none(customer_id: int) -> None:
    """Refuse if the customer has an open debt."""
    if debts := open_debts(customer_id):
        raise Refused(
            _(
                "Deposit %(reference)s was reversed in whole or in part, and %(amount)s must be settled "
                "before any money can leave.",
                reference=debts[0].deposit_reference,
                amount=Money(debts[0].amount, debts[0].currency),
            )
        )


def is_unrecovered(payment_id: int) -> bool:
    """Return True if an earlier credit of this payment was reversed and its debt has not been cleared."""
    its_debts = (Deposit.payment_id == payment_id, Debt.deposit_reference == Deposit.reference)
    return any_row(*its_debts, Debt.state != DebtState.CLEARED)


def not_yet_owed(deposit: Deposit) -> Money:
    """Return what a converted deposit gave the customer, less the debts that it has already."""
    owed = db.session.scalar(select(func.sum(Debt.amount)).filter_by(deposit_reference=deposit.reference)) or 0
    return Money((deposit.amount or Decimal(0)) - owed, deposit.currency)


def book_rest(deposit: Deposit) -> None:
    """Take back all that is left of a converted deposit: void its credit if that is unsent, else collect it."""
    debt = _open(deposit, deposit.reference, not_yet_owed(deposit))
    credit = operations.lock_for(Flow.DEPOSIT, deposit.reference)
    if credit.state is OperationState.DONE:
        _collect(debt, credit)
    elif operations.void(credit):
        on_credit_finished(credit)


def book_part(deposit: Deposit, reference: str, owed: Money) -> None:
    """Take back a part of a converted deposit, as soon as its credit is done."""
    debt = _open(deposit, reference, owed)
    credit = operations.lock_for(Flow.DEPOSIT, deposit.reference)
    if credit.state is OperationState.DONE:
        _collect(debt, credit)


def _open(deposit: Deposit, reference: str, owed: Money) -> Debt | None:
    """Open a debt. There is none for a refund that is worth less than a cent."""
    if not owed.amount:
        return None
    debt = Debt(
        reference=reference,
        deposit_reference=deposit.reference,
        customer_id=deposit.customer_id,
        account_id=deposit.account_id,
        amount=owed.amount,
        currency=owed.currency,
        state=DebtState.OPEN,
    )
    db.session.add(debt)
    audit.entered(debt, deposit=deposit.reference)
    entries.post(reference, "owed", owed, Book.DEBT, Book.EXCHANGE)
    db.session.flush()
    return debt


def on_credit_finished(credit: Operation) -> None:
    """Collect or cancel the debts that waited for a deposit's credit."""
    for debt in lock_all(Debt, Debt.deposit_reference == credit.reference, Debt.state == DebtState.OPEN):
        if credit.state is not OperationState.VOIDED:
            _collect(debt, credit)
            continue
        _clear(debt)
        if debt.reference != credit.reference:  # the money is in transit under the deposit's reference
            money = Money(debt.amount, debt.currency)
            entries.post(credit.reference, f"unbought#{debt.reference}", money, Book.TRANSIT, Book.EXCHANGE)
            entries.post(debt.reference, "bought", money, Book.EXCHANGE, Book.TRANSIT)


def _collect(debt: Debt | None, credit: Operation) -> None:
    if debt is None:
        return
    deposit = db.session.scalars(select(Deposit).where(Deposit.reference == debt.deposit_reference)).one()
    if takes(debt.account, deposit.denomination, deposit.fixed_rate):
        operations.request(
            Flow.DEBT, debt.reference, debt.account, deposit.denomination, -debt.amount, caused_at=credit.caused_at
        )
    else:  # the account has been deleted or unbound since
        about = {"customer_id": debt.customer_id, "reference": debt.reference}
        review_items.open_item(ReviewKind.DEBT_UNCOLLECTED, debt.reference, **about)  # type: ignore[arg-type]


def on_finished(collection: Operation) -> None:
    """Clear a debt once the debit that collects it is done."""
    if collection.state is OperationState.DONE:
        _clear(_lock(collection.reference))


def write_off(reference: str, by: User, reason: str) -> None:
    """Book an open debt as the broker's loss, unless it is being collected. The caller holds the transaction."""
    debt = _lock(reference)
    moves = {operation.flow: operation for operation in lock_all(Operation, Operation.reference == reference)}
    is_under_way = operations.lock_for(Flow.DEPOSIT, debt.deposit_reference).state is not OperationState.DONE
    if (
        debt.state is not DebtState.OPEN
        or is_under_way
        or (Flow.DEBT in moves and not operations.void(moves[Flow.DEBT]))
    ):
        raise Refused(_("This debt is settled, or is being collected right now."), status=409)
    audit.move(debt, DebtState.WRITTEN_OFF, by, reason=reason)
    entries.post(reference, "debt_written_off", Money(debt.amount, debt.currency), Book.WRITE_OFFS, Book.DEBT)
    about_it = (ReviewItem.reference == reference, ReviewItem.kind == ReviewKind.DEBT_UNCOLLECTED)
    review_items.close(*about_it, resolution="written_off", by=by, reason=reason)


def _lock(reference: str) -> Debt:
    return lock_where(Debt, Debt.reference == reference)


def _clear(debt: Debt) -> None:
    audit.move(debt, DebtState.CLEARED)
    entries.post(debt.reference, "debt_cleared", Money(debt.amount, debt.currency), Book.TRANSIT, Book.DEBT)
