"""The ways to pay that are on offer, and getting instructions from the first provider that gives them."""

import logging
import time
from dataclasses import dataclass

from flask_babel import gettext as _
from sqlalchemy.dialects.postgresql import insert

from cashier.controls import pauses
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.core.settings import settings
from cashier.core.times import in_seconds, now
from cashier.db.transactions import transaction
from cashier.gateways.provider import Gateway, Instructions, OrderRequest, ProviderError, ProviderRefused
from cashier.gateways.transport import time_limit
from cashier.providers import routing
from models.base import db
from models.deposits import Deposit, Order
from models.providers import OrderWatch

log = logging.getLogger(__name__)

QRIS = "qris"


@dataclass(frozen=True)
class Offer:
    method: str
    minimum_idr: int
    maximum_idr: int
    reusable: bool


def offers() -> dict[str, Offer]:
    """Return each payment method with its limits, unless it is paused or the broker's limits leave it no amount."""
    gateways = routing.in_order("")
    methods = dict.fromkeys(method for gateway in gateways for method in gateway.methods)
    paused = pauses.paused_among(*map(pauses.of_method, methods))
    offered = {}
    for method in methods:
        if pauses.of_method(method) not in paused:
            terms = [gateway.methods[method] for gateway in gateways if method in gateway.methods]
            least_idr = max(min(term.minimum_idr for term in terms), policy().minimum_deposit_idr)
            most_idr = min(max(term.maximum_idr for term in terms), policy().maximum_deposit_idr)
            if least_idr <= most_idr:
                offered[method] = Offer(method, least_idr, most_idr, any(term.reusable for term in terms))
    return offered


def require_offered(method: str, amount_idr: int | None) -> None:
    """Refuse a method that is not on offer, or an amount outside its limits. Pass no amount for a fixed VA."""
    offer = offers().get(method)
    if offer is None or (amount_idr is None and not offer.reusable):
        raise Refused(
            _("That way to pay is not available right now. Choose another."), "method", code="method_unavailable"
        )
    if amount_idr is not None and amount_idr < offer.minimum_idr:
        raise Refused(
            _("The smallest deposit this way is %(amount)s.", amount=rupiah(offer.minimum_idr)),
            "amount",
            code="amount_out_of_range",
        )
    if amount_idr is not None and amount_idr > offer.maximum_idr:
        most = rupiah(offer.maximum_idr)
        raise Refused(
            _("The largest deposit this way is %(amount)s. Choose another way for more.", amount=most),
            "amount",
            code="amount_out_of_range",
        )


def _can_take(gateway: Gateway, request: OrderRequest) -> bool:
    terms = gateway.methods.get(request.method)
    if terms is None:
        return False
    return (
        terms.reusable if request.amount_idr is None else terms.minimum_idr <= request.amount_idr <= terms.maximum_idr
    )


def issue(request: OrderRequest, deadline: float) -> tuple[str, Instructions] | None:
    """Ask the providers in turn for instructions. Return the first provider's name and instructions, or None.

    Each provider is asked once, so a reference has at most one order there. They share the time until `deadline`, which
    is a monotonic time.
    """
    with transaction():
        candidates = [gateway for gateway in routing.in_order(request.method) if _can_take(gateway, request)]
    for asked, gateway in enumerate(candidates):
        if (left_seconds := deadline - time.monotonic()) <= 0:
            break
        if not gateway.lists_payments:
            with transaction():
                watch(gateway.name, request)
        try:
            with time_limit(left_seconds / (len(candidates) - asked)):
                return gateway.name, gateway.create_order(request)
        except ProviderError as error:
            log.warning("%s gave no instructions: %s", gateway.name, error, extra={"reference": request.reference})
            if not isinstance(error, ProviderRefused):
                routing.note_failure(gateway.name, error)
    return None


def watch(provider: str, request: OrderRequest) -> None:
    """Start polling an order, for a provider that cannot list its payments."""
    soon = {"used_at": now(), "due_at": in_seconds(settings().order_poll_seconds)}
    statement = insert(OrderWatch).values(
        provider=provider,
        reference=request.reference,
        reusable=request.amount_idr is None,
        closes_at=request.expires_at,
        **soon,
    )
    db.session.execute(statement.on_conflict_do_update(index_elements=["reference", "provider"], set_=soon))


def store_instructions(order: Order, provider: str, instructions: Instructions) -> None:
    """Copy a provider's payment instructions onto a deposit or a fixed VA."""
    order.provider, order.order_id = provider, instructions.order_id
    order.code, order.biller_code = instructions.code, instructions.biller_code
    order.expires_at = instructions.expires_at or order.expires_at
    if isinstance(order, Deposit):
        order.qr_image = instructions.qr_image


def no_instructions() -> Refused:
    """Return the refusal that the customer sees when no provider gave instructions."""
    message = _("We could not get payment instructions just now, and nothing was charged. Try again, or another way.")
    return Refused(message, status=503)
