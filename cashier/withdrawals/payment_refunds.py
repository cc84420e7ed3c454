"""Sending a payment in suspense back to a bank, as a withdrawal. Callers hold the transaction."""

from decimal import Decimal

from flask_babel import gettext as _

from cashier.controls import review_items
from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.core.money import Money, rupiah
from cashier.core.references import reference_for
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock
from cashier.deposits import suspense
from cashier.ledger import entries
from cashier.withdrawals import approval
from models.base import db
from models.destinations import Destination, DestinationKind, DestinationState
from models.ledger import Book
from models.payments import Payment, PaymentState
from models.policy import FIAT_IDR
from models.reviews import ReviewKind
from models.users import User
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State


def request(payment: Payment, destination_id: int, by: User, reason: str) -> Withdrawal:
    """Create a withdrawal that refunds a payment in suspense. It waits for approval like any other."""
    destination = lock(Destination, destination_id)
    require_not_own(destination.customer_id, by)
    if destination.kind is not DestinationKind.BANK or destination.state is not DestinationState.APPROVED:
        raise Refused(_("A refund goes to a bank account that has been reviewed."), "destination")
    if payment.customer_id not in (None, destination.customer_id):
        raise Refused(_("A refund goes to the customer who was to receive the payment."), "destination")
    suspense.take_out(payment, PaymentState.REFUNDED, by, reason)
    withdrawal = Withdrawal(
        reference=reference_for("refund", payment.cause),
        customer_id=destination.customer_id,
        payment_id=payment.id,
        destination_id=destination.id,
        denomination=FIAT_IDR,
        amount=Decimal(payment.remaining_idr),
        fee=Decimal(0),
        state=State.HELD,
    )
    is_nobodys = payment.customer_id is None
    # One customer's lock now covers both. Taking nobody's lock after theirs could deadlock.
    payment.customer_id = destination.customer_id
    db.session.add(withdrawal)
    audit.entered(withdrawal, by, payment=payment.key, reason=reason)
    entries.post(withdrawal.reference, "held", rupiah(payment.remaining_idr), Book.SUSPENSE, Book.TRANSIT)
    if is_nobodys:  # choosing its owner is the first of two approvals
        db.session.flush()
        approval.propose_or_confirm(withdrawal, by, reason)
    return withdrawal


def back_to_suspense(withdrawal: Withdrawal) -> None:
    """Return the payment of a refund that was not paid to suspense, and open a review item."""
    payment = lock(Payment, withdrawal.payment_id or 0)
    money = Money(withdrawal.amount, withdrawal.currency)
    withdrawal.refunded_at = now()
    if payment.state is PaymentState.REVERSED:  # the broker had borne that loss, and now need not
        entries.post(withdrawal.reference, "released", money, Book.TRANSIT, Book.WRITE_OFFS)
        return
    entries.post(withdrawal.reference, "released", rupiah(payment.remaining_idr), Book.TRANSIT, Book.SUSPENSE)
    refunded_since = rupiah(withdrawal.amount - payment.remaining_idr)  # by the provider, and booked as a loss
    entries.post(withdrawal.reference, "loss_released", refunded_since, Book.TRANSIT, Book.WRITE_OFFS)
    suspense.release(payment)
    suspense.restore_payer(payment)
    review_items.open_for_payment(ReviewKind.REFUND_UNDONE, payment, withdrawal=withdrawal.reference)
