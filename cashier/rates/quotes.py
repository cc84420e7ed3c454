"""Choosing the rate for a conversion, and converting."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from sqlalchemy import select

from cashier.controls.policy import denomination, policy
from cashier.core.money import IDR, Money, round_down
from cashier.core.times import now
from models.base import db
from models.policy import currency_of
from models.rates import Converted, Rate, RateSource

_RANK = {RateSource.OVERRIDE: 3, RateSource.MT5: 2, RateSource.JISDOR: 1}


def precedence(rate: Rate) -> tuple[int, datetime]:
    """Return the key that ranks the rates in force at one moment. The highest applies."""
    return _RANK[rate.source], rate.valid_from


@dataclass(frozen=True, slots=True)
class Quote:
    rate: Decimal  # rupiah for one unit, spread included
    spread_percent: Decimal
    source: RateSource

    def from_rupiah(self, amount_idr: int, code: str) -> Decimal:
        return round_down(amount_idr / self.rate, denomination(code).places)

    def to_rupiah(self, amount: Decimal) -> int:
        return int(round_down(amount * self.rate, 0))

    def store_on(self, row: Converted) -> None:
        row.rate, row.spread_percent, row.rate_source = self.rate, self.spread_percent, self.source


class Market:
    """The rates in force at some moments, read once for a whole batch."""

    def __init__(self, moments: Iterable[datetime] = ()) -> None:
        self._earliest = min([*moments, now()])
        self._rates: list[Rate] | None = None

    def rate(self, currency: str, at: datetime | None = None) -> Rate | None:
        """Return the rate at that moment, or the current rate if there was none.

        None means that the rate is stale, so the conversion must wait.
        """
        best = self._best(currency, at or now(), set(_RANK))
        return self.rate(currency) if best is None and at else best

    def outside_rate(self, currency: str, at: datetime | None = None) -> Rate | None:
        """Return the rate that would apply at that moment if staff had set no override."""
        return self._best(currency, at or now(), set(_RANK) - {RateSource.OVERRIDE})

    def _best(self, currency: str, moment: datetime, sources: set[RateSource]) -> Rate | None:
        if self._rates is None:
            self._rates = list(db.session.scalars(select(Rate).where(Rate.valid_until > self._earliest)))
        its_own = (rate for rate in self._rates if rate.currency == currency and rate.source in sources)
        valid = (rate for rate in its_own if rate.valid_from <= moment < rate.valid_until)
        return max(valid, key=precedence, default=None)

    def worth_idr(self, money: Money) -> int | None:
        """Return the rupiah value at the market rate, without a spread, or None if the currency has no fresh rate."""
        if money.currency == IDR:
            return int(money.amount)
        market = self.rate(money.currency)
        return int(round_down(money.amount * market.rate, 0)) if market else None

    def deposit_quote(self, code: str, fixed_rate: Decimal | None, at: datetime | None = None) -> Quote | None:
        return self._quote(code, fixed_rate, at, policy().deposit_spread_percent, 1)

    def withdrawal_quote(self, code: str, fixed_rate: Decimal | None, at: datetime | None = None) -> Quote | None:
        return self._quote(code, fixed_rate, at, policy().withdrawal_spread_percent, -1)

    def _quote(
        self, code: str, fixed_rate: Decimal | None, at: datetime | None, spread_percent: Decimal, sign: int
    ) -> Quote | None:
        if currency_of(code) == IDR:
            return Quote(Decimal(1), Decimal(0), RateSource.NONE)
        if fixed_rate:
            return Quote(fixed_rate, Decimal(0), RateSource.FIXED)
        market = self.rate(currency_of(code), at)
        if market is None:
            return None
        return Quote(round_down(market.rate * (100 + sign * spread_percent) / 100, 2), spread_percent, market.source)
