"""The checks that start every customer request: the verification level, the pauses and open debts."""

from cashier.controls import pauses
from cashier.controls.policy import require_feature
from cashier.deposits import debts
from models.users import Feature, User


def require_may_pay_in(customer: User, *pause_scopes: str) -> None:
    """Refuse a deposit that the customer's level or a pause forbids. A debt does not: a deposit is how it is paid."""
    _require_allowed(customer, Feature.DEPOSIT, *pause_scopes)


def require_may_move_money(customer: User, feature: Feature) -> None:
    """Refuse to take money out of an account or wallet if the customer's level, a pause or a debt forbids it."""
    _require_allowed(customer, feature)
    debts.require_none(customer.id)


def _require_allowed(customer: User, feature: Feature, *pause_scopes: str) -> None:
    require_feature(customer, feature)
    pauses.require_running(customer.id, *pause_scopes)
