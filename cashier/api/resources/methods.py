"""The ways to pay."""

from typing import Any

from marshmallow import Schema, fields

from cashier.api.cursors import ShortListQuery, page_of, short_page
from cashier.api.endpoints import Resource
from cashier.api.fields import Money, about
from cashier.bank_transfers import requests
from cashier.core.money import rupiah
from cashier.deposits import methods
from cashier.deposits.labels import method_label
from models.api import Scope

resource = Resource("methods", "The ways to pay that are on offer now.")


class Method(Schema):
    code = fields.String(**about("The `method` of a deposit, such as `qris`, `va-bca` or `bank-transfer`."))
    name = fields.String(**about("For the customer to read."))
    minimum = fields.Nested(Money, **about("The smallest deposit."))
    maximum = fields.Nested(Money, **about("The largest deposit."))


@resource.endpoint("GET", "/methods", Scope.READ_METHODS, query=ShortListQuery, returns=page_of(Method))
def list_methods(query: dict[str, Any]) -> dict[str, Any]:
    """List the ways to pay

    A method that is paused is left out.
    """
    offers = methods.offers()
    if transfer := requests.offer():
        offers[transfer.method] = transfer
    rows = {
        code: {
            "code": code,
            "name": method_label(code),
            "minimum": rupiah(offer.minimum_idr),
            "maximum": rupiah(offer.maximum_idr),
        }
        for code, offer in offers.items()
    }
    return short_page(rows, query)
