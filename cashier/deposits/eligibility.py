"""What every request of a customer checks first: their verification level, the pauses and their debts."""

from cashier.controls import pauses
from cashier.controls.policy import require_feature
from cashier.deposits import debts
from models.users import Feature, User


def require_may_pay_in(customer: User, *pause_scopes: str) -> None:
    """A debt does not stop a deposit, which is how the customer pays it."""
    _require_allowed(customer, Feature.DEPOSIT, *pause_scopes)


def require_may_move_money(customer: User, feature: Feature) -> None:
    """For money that leaves an account or a wallet."""
    _require_allowed(customer, feature)
    debts.require_none(customer.id)


def _require_allowed(customer: User, feature: Feature, *pause_scopes: str) -> None:
    require_feature(customer, feature)
    pauses.require_running(customer.id, *pause_scopes)
