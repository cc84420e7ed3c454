"""What follows when a withdrawal's debit, payout or refund has an outcome. Callers hold the transaction."""

from sqlalchemy import ColumnElement

from cashier.controls import review_items, two_person
from cashier.core.money import Money, rupiah
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock_where
from cashier.deposits import write_offs
from cashier.gateways.provider import ProviderPayout
from cashier.ledger import entries
from cashier.withdrawals import approval, finishing, trading_checks
from models.ledger import Book
from models.operations import Operation, OperationState
from models.proposals import ProposalKind
from models.reviews import ReviewItem, ReviewKind
from models.users import User
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State


def _owner(operation: Operation) -> Withdrawal:
    return lock_where(Withdrawal, Withdrawal.reference == operation.reference)


def on_debit_finished(debit: Operation) -> None:
    """Move the withdrawal on after its debit: to `held`, or to its end if it was refused or called off."""
    withdrawal = _owner(debit)
    if withdrawal.payout_id and debit.state is not OperationState.DONE:  # adopted, and the customer was never debited
        open_item(ReviewKind.PAID_AFTER_REFUND, withdrawal, "not_debited", payout_id=withdrawal.payout_id)
    if debit.state is OperationState.VOIDED:
        finishing.finish(withdrawal, withdrawal.called_off_as or State.CANCELLED, None)
    elif debit.state is OperationState.REFUSED:
        withdrawal.failure_code = f"debit-{debit.retcode}"
        finishing.finish(withdrawal, State.REJECTED, None)
    elif withdrawal.payout_id:
        audit.move(withdrawal, State.HELD)
        approval.record_as_sent(withdrawal)
    elif withdrawal.called_off_as:
        finishing.finish_and_refund(withdrawal, withdrawal.called_off_as, None)
    else:
        audit.move(withdrawal, State.HELD)
        trading_checks.start(withdrawal)


def on_refund_finished(refund: Operation) -> None:
    """Record that the refund has reached the account."""
    _owner(refund).refunded_at = now()


def on_wallet_credit_finished(credit: Operation) -> None:
    """Mark a withdrawal to the customer's own wallet as paid."""
    paid(_owner(credit))


def paid(withdrawal: Withdrawal, by: User | None = None) -> None:
    """Mark the withdrawal as paid, and post its payout and fee."""
    finishing.finish(withdrawal, State.PAID, by)
    _post_payout(withdrawal)
    close_doubt(withdrawal, by)


def came_back(withdrawal: Withdrawal, state: State, failure_code: str | None, by: User | None = None) -> None:
    """End the withdrawal as `failed` or `returned`, and refund its amount and fee.

    If its source can no longer take the refund, open a review item instead.
    """
    if not finishing.is_refundable(withdrawal):
        in_doubt(withdrawal, "source_closed", failure_code=failure_code)
        return
    if withdrawal.state is State.PAID:
        state = State.RETURNED
        _post_payout(withdrawal, undo=True)
        forget_loss(withdrawal, str(withdrawal.payout_id), by)
    withdrawal.failure_code = failure_code
    finishing.finish_and_refund(withdrawal, state, by)
    close_doubt(withdrawal, by)


def forget_loss(withdrawal: Withdrawal, payout_id: str, by: User | None = None) -> None:
    """Undo the write-offs of a payout that has come back, and close the items that say that it was paid."""
    for item in write_offs.of_payout(withdrawal.reference, payout_id):
        write_offs.undo(item, by)
    says_paid = ReviewItem.kind.in_((*write_offs.EXTRA_PAYOUT_KINDS, ReviewKind.WRONG_REMEDY))
    review_items.close(write_offs.is_about(withdrawal.reference, payout_id), says_paid, resolution=review_items.GONE)


def _post_payout(withdrawal: Withdrawal, *, undo: bool = False) -> None:
    def post(step: str, money: Money, debit: Book, credit: Book) -> None:
        provider = withdrawal.provider if credit is Book.PROVIDER else None
        step, money = (f"{step}_undone", -money) if undo else (step, money)
        entries.post(withdrawal.reference, step, money, debit, credit, provider=provider)

    amount = Money(withdrawal.amount, withdrawal.currency)
    post("fee", Money(withdrawal.fee, withdrawal.currency), Book.TRANSIT, Book.FEES)
    if withdrawal.amount_idr is not None:
        post("sold", amount, Book.TRANSIT, Book.EXCHANGE)
        post("paid", rupiah(withdrawal.amount_idr), Book.EXCHANGE, Book.PROVIDER)
    elif withdrawal.wallet_id is None:
        post("paid", amount, Book.TRANSIT, Book.PROVIDER)


def in_doubt(withdrawal: Withdrawal, why: str, **evidence: object) -> None:
    """Open a review item for a payout with no certain outcome.

    Kasir stops sending it, and goes on reading its status.
    """
    if withdrawal.state is State.SENDING:
        audit.move(withdrawal, State.UNKNOWN, why=why)
    withdrawal.replay_until = None
    open_item(ReviewKind.PAYOUT_IN_DOUBT, withdrawal, why, **evidence)


def open_extra_payout_item(withdrawal: Withdrawal, provider: str, answer: ProviderPayout) -> None:
    """Open a review item for a payout under this withdrawal's reference that is not its live attempt."""
    was_refunded = withdrawal.state in (State.CANCELLED, State.REJECTED)
    kind = ReviewKind.PAID_AFTER_REFUND if was_refunded else ReviewKind.UNKNOWN_PAYOUT
    evidence = {"provider": provider, "payout_id": answer.payout_id, "amount_idr": answer.amount_idr}
    open_item(kind, withdrawal, answer.payout_id, **evidence)


def open_item(kind: ReviewKind, withdrawal: Withdrawal, why: str, **evidence: object) -> None:
    """Open a review item about the withdrawal, or reopen the earlier item with the same cause."""
    cause = f"{withdrawal.reference}#{why}"
    if kind is ReviewKind.PAYOUT_IN_DOUBT:  # each attempt can be in doubt, and again after it is booked as paid
        cause = f"{withdrawal.payout_reference}#{why}{'#paid' if withdrawal.state is State.PAID else ''}"
    is_new = review_items.open_item(
        kind,
        cause,
        customer_id=withdrawal.customer_id,
        reference=withdrawal.reference,
        payment_id=None,
        operation_id=None,
        why=why,
        **evidence,
    )
    if not is_new:
        review_items.reopen(kind, cause, {"why": why, **evidence})


def is_open_doubt(withdrawal: Withdrawal) -> ColumnElement[bool]:
    """Return the SQL condition for the withdrawal's open "payout in doubt" items."""
    is_a_doubt = (ReviewItem.kind == ReviewKind.PAYOUT_IN_DOUBT) & ReviewItem.resolved_at.is_(None)
    return is_a_doubt & (ReviewItem.reference == withdrawal.reference)


def close_doubt(withdrawal: Withdrawal, by: User | None) -> None:
    """Close the withdrawal's "payout in doubt" items, and drop any proposal about its outcome."""
    two_person.drop(ProposalKind.PAYOUT_OUTCOME, withdrawal.id)
    review_items.close(is_open_doubt(withdrawal), resolution=withdrawal.state, by=by, reason=withdrawal.reason)
