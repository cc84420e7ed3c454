"""Closing and reopening a customer.

Closing deletes every account and wallet, and the ledger takes no entry for a deleted one. So money that arrives later,
into a fixed VA or from a payout that comes back, waits in the review queue and never in a balance that nobody sees.
"""

from collections.abc import Iterator, Sequence

from flask_babel import gettext as _
from sqlalchemy import select, update

from cashier.account_admin import closing as accounts
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import flush, lock_customers, lock_where, transaction
from cashier.deposits import debts
from cashier.mail import outbox
from models.accounts import Account, AccountType
from models.audit import Event
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewItem
from models.users import User
from models.verifications import Verification, VerificationState
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal


def lock_customer(customer_id: int) -> User:
    lock_customers([customer_id])
    return lock_where(User, User.id == customer_id, ~User.roles.any())


def accounts_of(customer: User) -> Sequence[Account]:
    """Return the customer's accounts and wallets that are not deleted."""
    return db.session.scalars(
        select(Account).filter_by(customer_id=customer.id, deleted_at=None).order_by(Account.id)
    ).all()


def obstacles(customer: User) -> list[str]:
    """Return each reason why the customer cannot be closed: money that is not paid out, or business that is open."""
    return list(dict.fromkeys(_obstacles(customer)))


def _obstacles(customer: User) -> Iterator[str]:
    yield from filter(None, map(accounts.obstacle, accounts_of(customer)))
    # The rest can outlive an account, or never had one.
    if debts.open_debts(customer.id):
        yield _("This account has a debt that is not settled.")
    if any_row(Withdrawal.customer_id == customer.id, Withdrawal.state.in_((*UNSENT, *IN_FLIGHT))):
        yield _("A withdrawal or refund has not finished.")
    if any_row(ReviewItem.customer_id == customer.id, ReviewItem.resolved_at.is_(None)):
        yield _("An item about this customer waits in the review queue.")
    if any_row(Proposal.customer_id == customer.id, two_person.IS_OPEN, Proposal.kind != ProposalKind.ERASURE):
        yield _("A proposal about this customer is waiting. Confirm or decline it first.")
    if any_row(Verification.customer_id == customer.id, Verification.state == VerificationState.PENDING):
        yield _("This customer's own submission is waiting. Decide that first.")


def close(customer_id: int, reason: str, by: User) -> None:
    """Close a customer who has no money and nothing open. Their destinations stay, for refunding a late payment."""
    with transaction():
        customer = lock_customer(customer_id)
        if customer.closed_at:
            return
        if found := obstacles(customer):
            raise Refused(" ".join(found), status=409)
        for account in accounts_of(customer):
            accounts.delete_locked(account, by, reason)
        flush()
        customer.closed_at = now()
        audit.record(Event.CUSTOMER_CLOSED, by, customer_id=customer.id, reason=reason)
        outbox.queue(customer.id, "customer_closed")


def reopen(customer_id: int, reason: str, by: User) -> None:
    """Give the customer their empty wallets back. They get new logins on their next visit."""
    with transaction():
        customer = lock_customer(customer_id)
        if customer.erased_at:
            raise Refused(_("This customer's data has been erased, so they must register again."), status=409)
        if customer.closed_at is None:
            return
        customer.closed_at = None
        flush()
        wallets = update(Account).filter_by(customer_id=customer.id, type=AccountType.WALLET)
        db.session.execute(wallets.values(deleted_at=None, active=True))
        two_person.drop(ProposalKind.ERASURE, customer.id)
        audit.record(Event.CUSTOMER_REOPENED, by, customer_id=customer.id, reason=reason)
