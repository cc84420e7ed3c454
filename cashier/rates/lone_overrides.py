"""The range of a rate override that one person may set. It applies for as long as the override is in force."""

from decimal import Decimal

from sqlalchemy import select

from cashier.controls.policy import policy
from cashier.core.times import now
from cashier.db import audit
from cashier.rates.quotes import Market
from models.audit import Event
from models.base import db
from models.rates import Rate

WIDEST_PERCENT = Decimal(2)  # one person can raise the spreads, which must not widen the range


def allowed_range(currency: str) -> tuple[Decimal, Decimal] | None:
    """Return the lowest and highest override that one person may set, or None without a fresh outside rate.

    Inside this range, a deposit never costs less than the outside rate, and a withdrawal never pays more.
    """
    outside = Market().outside_rate(currency)
    if outside is None:
        return None
    lowest = outside.rate * 100 / (100 + min(policy().deposit_spread_percent, WIDEST_PERCENT))
    return lowest, outside.rate * (100 + min(policy().withdrawal_spread_percent, WIDEST_PERCENT)) / 100


def end_out_of_range(currency: str) -> None:
    """End one person's override if the outside rate or a spread has changed so that they could not set it now."""
    in_force = select(Rate).where(Rate.currency == currency, Rate.valid_until > now(), Rate.is_set_alone)
    for override in db.session.scalars(in_force).all():
        allowed = allowed_range(currency)
        if allowed and not allowed[0] <= override.rate <= allowed[1]:
            override.valid_until = now()
            audit.record(Event.RATE_OVERRIDDEN, currency=currency, until=override.valid_until)
