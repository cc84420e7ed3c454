"""Ending a withdrawal whose debit is done, and giving exactly that back to where it came from."""

from flask_babel import gettext as _

from cashier import audit, ledger, mail, operations, reviews
from cashier.accounts.binding import takes
from cashier.database import lock
from cashier.money import Money
from cashier.payments import suspense
from cashier.refusal import Refused
from cashier.times import now
from cashier.withdrawals import caps
from models.ledger import Book
from models.operations import Flow
from models.payments import Payment, PaymentState
from models.reviews import ReviewKind
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState


def is_refundable(withdrawal: Withdrawal) -> bool:
    """A source can be deleted or rebound after its withdrawal is paid, and the payout can still come back."""
    return withdrawal.account is None or takes(withdrawal.account, withdrawal.denomination, withdrawal.fixed_rate)


def require_refundable(withdrawal: Withdrawal) -> None:
    if not is_refundable(withdrawal):
        raise Refused(_("The source account has been deleted or rebound, so it cannot take the refund."), status=409)


def close(withdrawal: Withdrawal, state: WithdrawalState, by: User | None) -> None:
    audit.move(withdrawal, state, by, reason=withdrawal.reason, failure_code=withdrawal.failure_code)
    withdrawal.due_at, withdrawal.hold, withdrawal.finished_at = None, None, now()
    facts = {name: getattr(withdrawal, name) for name in ("reference", "amount", "currency", "amount_idr", "reason")}
    mail.queue(withdrawal.customer_id, "withdrawal_finished", state=state, **facts)


def end(withdrawal: Withdrawal, state: WithdrawalState, by: User | None) -> None:
    close(withdrawal, state, by)
    if source := withdrawal.account:
        caps.give_back(source, withdrawal)
        operations.request(
            Flow.REFUND,
            withdrawal.reference,
            source,
            withdrawal.denomination,
            withdrawal.gross,
            caused_at=withdrawal.created_at,
        )
    elif withdrawal.payment_id:
        _back_to_suspense(withdrawal, lock(Payment, withdrawal.payment_id))


def _back_to_suspense(withdrawal: Withdrawal, payment: Payment) -> None:
    money = Money(withdrawal.amount, withdrawal.currency)
    withdrawal.refunded_at = now()
    if payment.state is PaymentState.REVERSED:  # the broker had borne that loss, and now need not
        ledger.post(withdrawal.reference, "released", money, Book.TRANSIT, Book.WRITE_OFFS)
        return
    ledger.post(withdrawal.reference, "released", money, Book.TRANSIT, Book.SUSPENSE)
    suspense.release(payment)
    reviews.open_for_payment(ReviewKind.REFUND_UNDONE, payment, withdrawal=withdrawal.reference)
