"""The one check of a rate, whether it comes from a feed, a form or a file."""

from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from models.base import db
from models.rates import Rate, RateSource

USD = "USD"
PLAUSIBLE_USD = (Decimal(5_000), Decimal(50_000))
FURTHEST_PERCENT = 25  # from the outside rate. A fixed rate may be further: 10,000 is a common one


def _last_outside_rate(currency: str) -> Rate | None:
    """Return the rate from an outside source that expires last, even if it has already expired."""
    from_outside = (Rate.currency == currency, Rate.source != RateSource.OVERRIDE)
    rates = db.session.scalars(select(Rate).where(*from_outside).order_by(Rate.valid_until.desc()).limit(1))
    return rates.first()


def is_plausible(currency: str, rate: Decimal) -> bool:
    return rate > 0 and (currency != USD or PLAUSIBLE_USD[0] <= rate <= PLAUSIBLE_USD[1])


def require_plausible(currency: str, rate: Decimal, *, is_floating: bool = False) -> None:
    """Refuse a rate that not even two people may set. `is_floating` marks one that stands in for the market's."""
    if not is_plausible(currency, rate):
        raise Refused(_("That rate is implausible. A US dollar costs between Rp 5,000 and Rp 50,000."), "rate")
    outside = _last_outside_rate(currency) if is_floating else None
    if outside and abs(rate / outside.rate - 1) * 100 > FURTHEST_PERCENT:
        message = _(
            "That rate is implausible. It is more than %(most)s percent from the market's %(rate)s.",
            most=FURTHEST_PERCENT,
            rate=rupiah(outside.rate),
        )
        raise Refused(message, "rate")


def is_listed(fixed_rate: Decimal) -> bool:
    """Return True if the broker offers this fixed rate for US dollars, so that one person may give it to an account."""
    return fixed_rate in (policy().default_fixed_rate, *policy().listed_fixed_rates)
