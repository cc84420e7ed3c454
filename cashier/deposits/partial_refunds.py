"""Taking back the part of a payment that its provider refunded. Callers hold the transaction and the payment's lock."""

from cashier.controls import review_items
from cashier.core.money import Money, rupiah
from cashier.core.references import reference_for
from cashier.db import audit
from cashier.deposits import debts, suspense
from cashier.events import recording as events
from cashier.ledger import entries
from cashier.mail import outbox
from models.audit import Event
from models.deposits import Deposit
from models.ledger import Book
from models.payments import Payment, PaymentState
from models.reviews import ReviewKind


def catch_up(payment: Payment, refunded_idr: int | None) -> None:
    """Book the part of the provider's refunded total that Kasir has not booked yet.

    None means that the provider refunded a part without saying how much, which opens a review item.
    """
    if refunded_idr is None or refunded_idr >= payment.amount_idr:
        review_items.open_for_payment(ReviewKind.AMOUNT_DIFFERS, payment, why="unknown_refund")
        return
    part_idr = refunded_idr - payment.refunded_idr
    if part_idr <= 0:
        return
    payment.refunded_idr = refunded_idr
    about = {"customer_id": payment.customer_id, "reference": payment.reference}
    audit.record(Event.PAYMENT_PARTLY_REFUNDED, None, payment=payment.key, amount_idr=part_idr, **about)  # type: ignore[arg-type]
    source = Book.SUSPENSE
    if payment.state is PaymentState.PLACED:
        _take_from_deposit(suspense.lock_deposit_of(payment), part_idr)
    elif payment.state is not PaymentState.SUSPENSE:  # refunded or written off, so the broker bears it
        source = Book.WRITE_OFFS
        evidence = {"payment_id": payment.id, "was": payment.state, "taken_back_idr": part_idr}
        review_items.open_item(ReviewKind.REVERSED_AFTER_USE, f"{payment.cause}#{refunded_idr}", **about, **evidence)  # type: ignore[arg-type]
    suspense.post_change(payment, "partly_reversed", part_idr, source, Book.PROVIDER)


def _take_from_deposit(deposit: Deposit, part_idr: int) -> None:
    """Leave the customer with what the rest of the rupiah bought, at the deposit's own rate."""
    owed = None
    if deposit.amount is None:  # it waits for a rate, so its rupiah are still in suspense
        deposit.amount_idr -= part_idr
    else:
        deposit.refunded_idr += part_idr
        reference = reference_for("partial refund", deposit.reference, deposit.refunded_idr)
        kept = suspense.quote_of(deposit).from_rupiah(deposit.amount_idr - deposit.refunded_idr, deposit.denomination)
        owed = Money(debts.not_yet_owed(deposit).amount - kept, deposit.currency)
        entries.post(reference, "unsold", rupiah(part_idr), Book.EXCHANGE, Book.SUSPENSE)
        debts.book_part(deposit, reference, owed)
    events.deposit_partly_refunded(deposit, part_idr, owed)
    outbox.queue(deposit.customer_id, "deposit_partly_refunded", reference=deposit.reference, amount_idr=part_idr)
