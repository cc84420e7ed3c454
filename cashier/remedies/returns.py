"""Remedy for a payout that came back after its account was deleted or bound to something else."""

from sqlalchemy import select

from cashier.core.times import now
from cashier.db.transactions import lock_where
from cashier.remedies.differences import withdrawal_of
from cashier.withdrawals import finishing
from models.accounts import Account
from models.base import db
from models.reviews import ReviewItem
from models.withdrawals import Withdrawal


def has_lost_its_source(item: ReviewItem) -> bool:
    withdrawal = withdrawal_of(item)
    return withdrawal is not None and not finishing.is_refundable(withdrawal)


def present_account(item: ReviewItem) -> Account:
    """Return the customer's LIVE account, or else wallet, that has the binding under which the money left."""
    return finishing.account_for_refund(
        db.session.scalars(select(Withdrawal).filter_by(reference=item.reference)).one()
    )


def redirect(item: ReviewItem) -> None:
    """Point the withdrawal at the customer's present account.

    The refund itself still waits for the provider's status, or for staff's decision.
    """
    withdrawal = lock_where(Withdrawal, Withdrawal.reference == item.reference)
    withdrawal.account, withdrawal.due_at = present_account(item), now()
