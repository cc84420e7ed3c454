"""Undoing a reversal or a write-off of money that the provider turns out to have. Callers open the transaction."""

from sqlalchemy import select

from cashier.accounts.binding import takes
from cashier.accounts.reviews import holds_back_payments
from cashier.controls import review_items
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import lock
from cashier.deposits import partial_refunds, suspense, write_offs
from cashier.gateways.provider import ProviderPayment
from cashier.remedies.provider_checks import Answer
from models.base import db
from models.deposits import Debt, DebtState, Deposit, DepositState
from models.ledger import Book, Entry
from models.payments import Payment, PaymentState
from models.reviews import ReviewItem, ReviewKind
from models.users import User
from models.withdrawals import Withdrawal


def undo(item: ReviewItem, answer: Answer, by: User, reason: str) -> None:
    """Make the ledger agree with the provider's answer, and close the item."""
    if isinstance(answer, ProviderPayment):
        _restore_payment(lock(Payment, item.payment_id or 0), answer, by, reason)
    else:
        write_offs.undo(lock(ReviewItem, item.evidence["written_off_item"]), by, reason)
    review_items.close(ReviewItem.id == item.id, resolution="put_right", by=by, reason=reason)


def _restore_payment(payment: Payment, answer: ProviderPayment, by: User, reason: str) -> None:
    for item in write_offs.of_payment(payment):
        if item.kind is ReviewKind.MISSING_AT_PROVIDER or answer.amount_idr == payment.amount_idr:
            write_offs.undo(item, by, reason)
    if payment.state is PaymentState.REVERSED:
        its_items = select(ReviewItem).filter_by(payment_id=payment.id, kind=ReviewKind.MISSING_AT_PROVIDER)
        for item in db.session.scalars(its_items.filter_by(resolution="reversed")).all():
            write_offs.mark_undone(item, by, reason)
        _reinstate(payment, by, reason)
        partial_refunds.catch_up(payment, answer.refunded_idr)


def _reinstate(payment: Payment, by: User, reason: str) -> None:
    """Book a reversed payment again, and return it to its earlier state."""
    if any_row(Withdrawal.payment_id == payment.id, Withdrawal.refunded_at.is_(None)):
        state = PaymentState.REFUNDED
    elif any_row(Entry.cause == payment.key, Entry.step == "written_off"):
        state = PaymentState.WRITTEN_OFF
    else:
        state = PaymentState.SUSPENSE
    audit.move(payment, state, by, payment=payment.key, reason=reason)
    book = Book.SUSPENSE if state is PaymentState.SUSPENSE else Book.WRITE_OFFS
    suspense.post_change(payment, "reinstated", payment.remaining_idr, Book.PROVIDER, book)
    if state is not PaymentState.SUSPENSE:
        return
    payment.releases += 1
    if deposit := _deposit_to_repeat(payment):
        quote = None if deposit.amount is None else suspense.quote_of(deposit)
        suspense.credit(payment, deposit.account_id, quote, by, reason, deposit.method)
    else:
        suspense.restore_payer(payment)
        review_items.open_for_payment(ReviewKind.REVERSAL_UNDONE, payment)


def _deposit_to_repeat(payment: Payment) -> Deposit | None:
    """Return the deposit that the reversal took back, if crediting it again leaves the customer as they were."""
    reversed_deposits = select(Deposit).filter_by(customer_id=payment.customer_id, payment_id=payment.id)
    deposit = db.session.scalar(reversed_deposits.filter_by(state=DepositState.REVERSED).order_by(Deposit.id.desc()))
    if deposit is None or deposit.account.customer_id != deposit.customer_id or holds_back_payments(deposit.account):
        return None
    was_reversed_by_staff = any_row(
        ReviewItem.payment_id == payment.id,
        ReviewItem.kind == ReviewKind.DEPOSIT_REVERSED,
        ReviewItem.evidence.contains({"deposit": deposit.reference}),
    )
    kept_the_money = any_row(Debt.reference == deposit.reference, Debt.state == DebtState.WRITTEN_OFF)
    can_take_it = takes(deposit.account, deposit.denomination, deposit.fixed_rate)
    return deposit if can_take_it and not (was_reversed_by_staff or kept_the_money) else None
