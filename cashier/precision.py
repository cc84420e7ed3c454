"""Refusing an amount that its denomination cannot hold."""

from decimal import Decimal

from flask_babel import gettext as _

from cashier.money import round_down
from cashier.policy import denomination
from cashier.refusal import Refused


def require_exact(amount: Decimal, code: str) -> None:
    places = denomination(code).places
    if amount <= 0 or amount != round_down(amount, places):
        raise Refused(_("Enter an amount above zero, with at most %(places)s decimals.", places=places), "amount")
