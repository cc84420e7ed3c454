"""The market's rate at any past moment, for valuing in rupiah."""

from bisect import bisect_right
from datetime import datetime
from decimal import Decimal

from sqlalchemy import select

from cashier.core.money import IDR, round_down
from cashier.rates.quotes import precedence
from models.base import db
from models.policy import Denomination, currency_of
from models.rates import Rate, RateSource


class History:
    """The rates of one currency over a period. Where none was in force, the last one before it counts.

    One person can set an override, so it counts as the market's rate only while there is no outside rate.
    """

    def __init__(self, currency: str, start: datetime, end: datetime) -> None:
        of_it = select(Rate).where(Rate.currency == currency)
        rates = db.session.scalars(of_it.where(Rate.valid_until > start, Rate.valid_from <= end)).all()
        before = of_it.where(Rate.valid_until <= start).order_by(Rate.valid_until.desc()).limit(1)
        first_ever = of_it.order_by(Rate.valid_until).limit(1)
        last = db.session.scalar(before) or db.session.scalar(first_ever)
        self._moments = sorted({start, *(moment for rate in rates for moment in (rate.valid_from, rate.valid_until))})
        self._rates: list[Decimal | None] = []
        waiting = sorted(rates, key=lambda rate: rate.valid_from, reverse=True)
        in_force: list[Rate] = []
        for moment in self._moments:
            while waiting and waiting[-1].valid_from <= moment:
                in_force.append(waiting.pop())
            in_force = [rate for rate in in_force if rate.valid_until > moment]
            outside = [rate for rate in in_force if rate.source is not RateSource.OVERRIDE]
            last = max(outside or in_force, key=precedence, default=last)
            self._rates.append(last.rate if last else None)

    def at(self, moment: datetime) -> Decimal | None:
        """Return the rate at that moment, or None if the currency has never had a rate."""
        return self._rates[max(bisect_right(self._moments, moment) - 1, 0)]


def rates_at(moment: datetime) -> dict[str, Decimal]:
    """Return the rate at that moment of every currency that has had one."""
    currencies = db.session.scalars(select(Denomination.code)).all()
    found = {code: History(code, moment, moment).at(moment) for code in {*map(currency_of, currencies)} - {IDR}}
    return {IDR: Decimal(1)} | {currency: rate for currency, rate in sorted(found.items()) if rate}


def in_rupiah(amount: Decimal, currency: str, rate: Decimal | None) -> Decimal | None:
    """Return a value in rupiah. Rupiah keep their sen, as in a bank's interest; another currency gives whole rupiah."""
    if currency == IDR:
        return amount
    return None if rate is None else round_down(amount * rate, 0)
