"""The rates at which rupiah are converted."""

from typing import Any

from marshmallow import Schema, fields
from sqlalchemy import select

from cashier.api.cursors import ShortListQuery, page_of, short_page
from cashier.api.endpoints import Resource
from cashier.api.fields import Money, Time, about, nullable
from cashier.core.money import IDR, rupiah
from cashier.rates.quotes import Market
from models.api import Scope
from models.base import db
from models.policy import Denomination, WalletType

resource = Resource("rates", "The floating rates in force. An account with a `fixed_rate` uses that instead.")


class Rate(Schema):
    currency = fields.String(**about("Such as USD."))
    market = fields.Nested(Money, **nullable("Rupiah for one unit, without a spread. Null while the rate is stale."))
    deposit = fields.Nested(Money, **nullable("What a customer pays for one unit."))
    withdrawal = fields.Nested(Money, **nullable("What a customer receives for one unit."))
    source = fields.String(**nullable("Where the market rate came from, such as `jisdor`."))
    valid_from = Time(**nullable("When the market rate came into force."))


def _shown(terms: Denomination, market: Market) -> dict[str, Any]:
    rate = market.rate(terms.currency)
    deposit, withdrawal = market.deposit_quote(terms.code, None), market.withdrawal_quote(terms.code, None)
    return {
        "currency": terms.currency,
        "market": rate and rupiah(rate.rate),
        "deposit": deposit and rupiah(deposit.rate),
        "withdrawal": withdrawal and rupiah(withdrawal.rate),
        "source": rate and rate.source,
        "valid_from": rate and rate.valid_from,
    }


@resource.endpoint("GET", "/rates", Scope.READ_RATES, query=ShortListQuery, returns=page_of(Rate))
def list_rates(query: dict[str, Any]) -> dict[str, Any]:
    """List the rates

    One for each currency on offer that rupiah can buy.
    """
    fiat = select(Denomination).where(Denomination.enabled, Denomination.code.startswith(WalletType.FIAT))
    market = Market()
    rows = {terms.currency: _shown(terms, market) for terms in db.session.scalars(fiat).all() if terms.currency != IDR}
    return short_page(rows, query)
