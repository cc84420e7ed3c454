"""What a customer has invested."""

from sqlalchemy import bindparam, exists, select

from cashier.db.queries import any_row
from models.accounts import Account
from models.base import db
from models.investments import UNFINISHED, Investment, Plan
from models.users import Feature, Level, User

_IS_OPEN_TO_SOME = exists().where(Plan.enabled) & exists().where(Level.features.contains([Feature.INVEST]))
_ARE_OFFERED = select(_IS_OPEN_TO_SOME | exists().where(Investment.customer_id == bindparam("customer_id")))


def has_active(account: Account) -> bool:
    """Return True if the account has an investment, from its request until its payout or refund is done.

    Such an account cannot be deleted or unbound.
    """
    its_own = (Investment.customer_id == account.customer_id, Investment.account_id == account.id)
    return any_row(*its_own, Investment.state.in_(UNFINISHED))


def are_offered(customer: User) -> bool:
    """Return True if the customer should see investments.

    They are hidden until a plan is enabled and a level allows them, except from a customer who has had one.
    """
    return bool(db.session.scalar(_ARE_OFFERED, {"customer_id": customer.id}))
