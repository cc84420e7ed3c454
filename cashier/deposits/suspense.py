"""Taking a payment into and out of suspense. Callers hold the transaction and have locked the payment."""

from datetime import date
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import reviews
from cashier.accounts.binding import require_real, rupiah_denomination, takes
from cashier.controls import review_items
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.db import audit
from cashier.db.transactions import lock, lock_all, lock_customers
from cashier.deposits import crediting, debts, write_offs
from cashier.gateways.provider import ProviderPayment
from cashier.ledger import entries
from cashier.mail import outbox
from cashier.rates.quotes import Market, Quote
from models.accounts import Account
from models.base import db
from models.deposits import Deposit, DepositState, FixedVa
from models.ledger import Book
from models.payments import Payment, PaymentState
from models.reviews import ReviewItem, ReviewKind
from models.users import User

BY_STAFF = "staff"  # the method of a deposit that staff made from a payment in suspense
SUSPENSE_KINDS = (
    ReviewKind.LATE_PAYMENT,
    ReviewKind.SHORT_PAYMENT,
    ReviewKind.OVER_PAYMENT,
    ReviewKind.SECOND_PAYMENT,
    ReviewKind.UNKNOWN_REFERENCE,
    ReviewKind.ABANDONED_ORDER,
    ReviewKind.OTHER_BINDING,
    ReviewKind.ACCOUNT_STOPPED,
    ReviewKind.TOO_SMALL,
    ReviewKind.DEPOSIT_REVERSED,
    ReviewKind.REFUND_UNDONE,
    ReviewKind.UNREQUESTED_TRANSFER,
    ReviewKind.UNNAMED_SENDER,
    ReviewKind.THIRD_PARTY,
    ReviewKind.CLOSED_REQUEST,
    ReviewKind.MATCHED_TRANSFER,
    ReviewKind.REVERSAL_UNDONE,
)


def receive(provider: str, reported: ProviderPayment, customer_id: int | None, on: date | None = None) -> Payment:
    """Book a payment to suspense, dated when it was paid. `on` is the day of one whose true time is not known."""
    payment = Payment(
        provider=provider,
        payment_id=reported.payment_id,
        reference=reported.reference,
        amount_idr=reported.amount_idr,
        paid_at=reported.paid_at,
        state=PaymentState.SUSPENSE,
        customer_id=customer_id,
        releases=0,
        refunded_idr=0,
        changes=0,
    )
    db.session.add(payment)
    money, on = rupiah(payment.amount_idr), on or payment.paid_at
    entries.post(payment.key, "received", money, Book.PROVIDER, Book.SUSPENSE, provider=provider, on=on)
    return payment


def order_of(payment: Payment) -> Deposit | FixedVa | None:
    """Return the deposit or fixed VA that the payment's reference names, if there is one."""
    deposit = db.session.scalar(select(Deposit).filter_by(reference=payment.reference))
    return deposit or db.session.scalar(select(FixedVa).filter_by(reference=payment.reference))


def require_waiting(payment: Payment) -> None:
    """Refuse if the payment has left suspense."""
    if payment.state is not PaymentState.SUSPENSE:
        raise Refused(_("This payment has been dealt with already."), status=409)


def credit(
    payment: Payment, account_id: int, stated: Quote | None, by: User, reason: str, method: str = BY_STAFF
) -> Deposit:
    """Credit a payment in suspense to an account that staff chose.

    The rate is the stated one, or else the rate at the time of payment.
    """
    account = lock(Account, account_id)
    require_waiting(payment)
    require_real(account)
    code = rupiah_denomination(account)
    if not takes(account, code, account.fixed_rate):
        raise Refused(_("That account is deleted or has no owner."))
    reviews.require_takes_payments(account)
    own = _deposit_in_review(payment)
    if own and own.account_id == account.id and (own.denomination, own.fixed_rate) == (code, account.fixed_rate):
        deposit = own
    else:
        deposit = crediting.new_deposit(payment, account, code, method)
    crediting.place(payment, deposit, Market([payment.paid_at]), stated, by)
    _close_review(payment, "credited", by, reason)
    return deposit


def take_out(payment: Payment, state: PaymentState, by: User | None, reason: str | None) -> None:
    """Take a payment out of suspense for any use but a credit. The caller posts where the rupiah go."""
    require_waiting(payment)
    audit.move(payment, state, by, payment=payment.key, reason=reason)
    _close_review(payment, state, by, reason)


def write_off(payment: Payment, by: User, reason: str) -> None:
    """Move a payment from suspense to the write-offs book."""
    take_out(payment, PaymentState.WRITTEN_OFF, by, reason)
    entries.post(payment.key, "written_off", rupiah(payment.remaining_idr), Book.SUSPENSE, Book.WRITE_OFFS)


def release(payment: Payment) -> None:
    """Put a payment back into suspense. The caller posts the entry."""
    payment.move_to(PaymentState.SUSPENSE)
    payment.releases += 1


def restore_payer(payment: Payment) -> None:
    """Give the payment back to the customer of its order, since staff may have assigned it to the wrong one."""
    order = order_of(payment)
    payment.customer_id = order.customer_id if order else None


def reverse_by_staff(deposit: Deposit, by: User, reason: str) -> None:
    """Reverse a paid or credited deposit. Its rupiah return to suspense, where staff refund or credit them."""
    if deposit.state not in (DepositState.PAID, DepositState.CREDITED) or deposit.payment_id is None:
        raise Refused(_("Only a paid or credited deposit can be reversed."), status=409)
    payment = lock(Payment, deposit.payment_id)
    _undo_deposit(deposit, payment, by, reason)
    restore_payer(payment)
    review_items.open_for_payment(ReviewKind.DEPOSIT_REVERSED, payment, deposit=deposit.reference, reason=reason)


def reverse_by_provider(payment: Payment, by: User | None = None, reason: str | None = None) -> None:
    """Book that the provider no longer has the payment. `by` is set when staff reached that conclusion."""
    lock_customers([payment.customer_id])
    if payment.state is PaymentState.REVERSED:
        return
    if payment.state is PaymentState.PLACED:
        _undo_deposit(lock_deposit_of(payment), payment, by, reason)
    if payment.state is PaymentState.SUSPENSE:
        source = Book.SUSPENSE
        take_out(payment, PaymentState.REVERSED, by, reason)
    else:  # refunded or written off, so the broker bears it
        source = Book.WRITE_OFFS
        review_items.open_for_payment(ReviewKind.REVERSED_AFTER_USE, payment, was=payment.state)
        audit.move(payment, PaymentState.REVERSED, by, payment=payment.key, reason=reason)
    post_change(payment, "reversed", payment.remaining_idr, source, Book.PROVIDER)
    for item in write_offs.of_payment(payment):  # or the same loss would be booked twice
        write_offs.undo(item, by, reason)


def post_change(payment: Payment, step: str, amount_idr: int, debit: Book, credit: Book) -> None:
    """Post a change to what the provider holds of a payment. Changes after the first are numbered."""
    numbered = f"{step}#{payment.changes}" if payment.changes else step
    payment.changes += 1
    entries.post(payment.key, numbered, rupiah(amount_idr), debit, credit, provider=payment.provider)


def lock_deposit_of(payment: Payment) -> Deposit:
    """Lock the deposit that a placed payment is on."""
    db.session.flush()  # a payment that this transaction recorded has no id yet
    is_paid = Deposit.state.in_((DepositState.PAID, DepositState.CREDITED))
    (deposit,) = lock_all(Deposit, Deposit.payment_id == payment.id, is_paid)
    return deposit


def quote_of(deposit: Deposit) -> Quote:
    """Return the rate at which a deposit was converted."""
    if deposit.rate is None or deposit.rate_source is None:
        raise ValueError(f"deposit {deposit.reference} has not been converted")
    return Quote(deposit.rate, deposit.spread_percent or Decimal(0), deposit.rate_source)


def _undo_deposit(deposit: Deposit, payment: Payment, by: User | None, reason: str | None) -> None:
    audit.move(deposit, DepositState.REVERSED, by, reason=reason)
    deposit.due_at = None
    release(payment)
    if deposit.amount is not None:
        left = rupiah(deposit.amount_idr - deposit.refunded_idr)
        entries.post(deposit.reference, "unsold", left, Book.EXCHANGE, Book.SUSPENSE)
        debts.book_rest(deposit)
    outbox.queue(deposit.customer_id, "deposit_reversed", reference=deposit.reference)


def _deposit_in_review(payment: Payment) -> Deposit | None:
    db.session.flush()
    its_own = (Deposit.reference == payment.reference, Deposit.payment_id == payment.id)
    return db.session.scalar(select(Deposit).where(*its_own, Deposit.state == DepositState.REVIEW))


def _close_review(payment: Payment, resolution: str, by: User | None, reason: str | None) -> None:
    if deposit := _deposit_in_review(payment):
        audit.move(deposit, DepositState.CLOSED, by)
    about_it = (ReviewItem.payment_id == payment.id, ReviewItem.kind.in_(SUSPENSE_KINDS))
    review_items.close(*about_it, resolution=resolution, by=by, reason=reason)
