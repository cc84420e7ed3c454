"""A payout that came back after its source was deleted or rebound."""

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts.binding import takes
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.transactions import lock_where
from cashier.remedies.differences import withdrawal_of
from cashier.withdrawals import finishing
from models.accounts import Account, AccountType
from models.base import db
from models.reviews import ReviewItem
from models.withdrawals import Withdrawal


def has_lost_its_source(item: ReviewItem) -> bool:
    withdrawal = withdrawal_of(item)
    return withdrawal is not None and not finishing.is_refundable(withdrawal)


def present_account(item: ReviewItem) -> Account:
    """The same customer's LIVE account, or else wallet, under the binding that the money left."""
    theirs = select(Account).filter_by(customer_id=item.customer_id).order_by(Account.type == AccountType.WALLET)
    withdrawal = withdrawal_of(item)
    for account in db.session.scalars(theirs):
        if withdrawal and takes(account, withdrawal.denomination, withdrawal.fixed_rate):
            return account
    message = _("This customer has no account or wallet in that denomination and rate mode. Give them one first.")
    raise Refused(message, status=409)


def redirect(item: ReviewItem) -> None:
    """The refund itself still waits for the provider's status, or for staff's decision."""
    withdrawal = lock_where(Withdrawal, Withdrawal.reference == item.reference)
    withdrawal.account, withdrawal.due_at = present_account(item), now()
