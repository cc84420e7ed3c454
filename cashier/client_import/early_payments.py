"""Payments that were made between the cut-over and the import."""

from datetime import datetime

from sqlalchemy import select

from cashier.controls import review_items
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import each_alone, lock, lock_customers, transaction
from cashier.deposits import payments
from cashier.providers import routing
from cashier.rates.quotes import Market
from cashier.reconciliation import recent_payments, runs
from models.base import db
from models.deposits import FixedVa
from models.payments import Payment, PaymentState
from models.reconciliation import RunKind
from models.reviews import ReviewItem, ReviewKind

BATCH = 100
_IS_UNKNOWN = (ReviewItem.kind == ReviewKind.UNKNOWN_REFERENCE, ReviewItem.resolved_at.is_(None))


def poll_from(cut_over: datetime) -> None:
    """Start a payment poll from the cut-over, inside the caller's transaction.

    The webhooks of these payments may have gone to the previous system.
    """
    for name, gateway in routing.gateways().items():
        if gateway.lists_payments and cut_over < now():
            runs.start(RunKind.PAYMENT_POLL, name, min(cut_over, recent_payments.goes_on_from(name)), due_at=now())
            enqueue(f"sweep:{name}")


def place_waiting() -> bool:
    """Place the payments that went to suspense because their VA was not imported yet.

    Return True if more may remain.
    """
    waiting = (
        select(Payment.id)
        .join(ReviewItem, ReviewItem.payment_id == Payment.id)
        .join(FixedVa, FixedVa.reference == Payment.reference)
        .where(*_IS_UNKNOWN, Payment.state == PaymentState.SUSPENSE, Payment.paid_at >= FixedVa.counts_from)
    )
    with transaction():
        payment_ids = db.session.scalars(waiting.order_by(Payment.id).limit(BATCH)).all()
    return not each_alone(_place, payment_ids) and len(payment_ids) == BATCH


def _place(payment_id: int) -> None:
    with transaction():
        its_va = select(FixedVa).join(Payment, Payment.reference == FixedVa.reference).where(Payment.id == payment_id)
        va = db.session.scalars(its_va).one()
        lock_customers([None, va.customer_id])
        payment = lock(Payment, payment_id)
        if payment.state is not PaymentState.SUSPENSE or payment.customer_id or payment.releases:
            return  # staff have dealt with it already
        payment.customer_id = va.customer_id
        payments.place_or_review(payment, va, Market([payment.paid_at]))
        resolution = review_items.GONE if payment.state is PaymentState.SUSPENSE else "credited"
        review_items.close(*_IS_UNKNOWN, ReviewItem.payment_id == payment_id, resolution=resolution)
