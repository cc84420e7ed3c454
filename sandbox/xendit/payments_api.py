"""Payments v3."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import AwareDatetime, BaseModel, Field, StrictInt

from sandbox import payments, webhooks
from sandbox.records import Order, new_uuid, now
from sandbox.world import World
from sandbox.xendit import bodies
from sandbox.xendit.transport import XenditError, not_found, route

VERSION = "2024-11-11"
QRIS_LIFETIME = timedelta(hours=48)
VA_LIFETIME = timedelta(days=31 * 365)
LIMITS_IDR = {
    "QRIS": (1, 10_000_000),
    "BCA_VIRTUAL_ACCOUNT": (10_000, 50_000_000),
    "PERMATA_VIRTUAL_ACCOUNT": (1, 9_999_999_999),
    "BJB_VIRTUAL_ACCOUNT": (1, 2_000_000_000),
    **{f"{bank}_VIRTUAL_ACCOUNT": (1, 50_000_000) for bank in ("BNI", "CIMB")},
    **{f"{bank}_VIRTUAL_ACCOUNT": (1, 50_000_000_000) for bank in ("BRI", "MANDIRI", "BSI", "BSS", "HANA")},
    **{f"{bank}_VIRTUAL_ACCOUNT": (10_000, 50_000_000_000) for bank in ("BNC", "MUAMALAT")},
}


class ChannelProperties(BaseModel):
    display_name: str | None = None
    expires_at: AwareDatetime | None = None
    virtual_account_number: Annotated[str, Field(pattern=r"^[0-9]+$")] | None = None


class Changes(BaseModel):
    request_amount: StrictInt | None = None
    description: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    channel_properties: ChannelProperties = ChannelProperties()


class NewRequest(Changes):
    reference_id: Annotated[str, Field(min_length=1, max_length=255)]
    type: Literal["PAY", "REUSABLE_PAYMENT_CODE"]
    country: Literal["ID"]
    currency: Literal["IDR"]
    channel_code: str
    metadata: Annotated[dict[str, Any], Field(max_length=50)] | None = None


class Simulation(BaseModel):
    amount: Annotated[StrictInt, Field(gt=0)]


def routes() -> list[web.RouteDef]:
    return [
        route("POST", "/v3/payment_requests", create_request, VERSION, status=201),
        route("GET", "/v3/payment_requests/{id}", get_request, VERSION),
        route("PATCH", "/v3/payment_requests/{id}", update_request, VERSION),
        route("POST", "/v3/payment_requests/{id}/cancel", cancel_request, VERSION),
        route("POST", "/v3/payment_requests/{id}/simulate", simulate_payment, VERSION),
        route("GET", "/v3/payments/{id}", get_payment, VERSION),
    ]


async def create_request(world: World, request: web.Request) -> dict[str, Any]:
    new = NewRequest.model_validate_json(await request.read())
    if new.type == "PAY" and new.request_amount is None:
        raise XenditError(400, "API_VALIDATION_ERROR", "request_amount is required for PAY")
    if new.channel_code == "QRIS":
        new.channel_properties.expires_at = None  # a QRIS's lifetime cannot be set
    _check(new.channel_code, new)
    lifetime = QRIS_LIFETIME if new.channel_code == "QRIS" else VA_LIFETIME
    order = Order(
        provider="xendit",
        id=f"pr-{new_uuid()}",
        reference=new.reference_id,
        channel=new.channel_code.removesuffix("_VIRTUAL_ACCOUNT").lower(),
        amount_idr=new.request_amount,
        reusable=new.type == "REUSABLE_PAYMENT_CODE",
        expires_at=new.channel_properties.expires_at or now() + lifetime,
        echoed=new.model_dump(
            mode="json", include={"description", "metadata", "channel_properties"}, exclude_none=True
        ),
    )
    return bodies.payment_request(payments.open_order(world, order, new.channel_properties.virtual_account_number))


async def get_request(world: World, request: web.Request) -> dict[str, Any]:
    return bodies.payment_request(_order(world, request))


async def update_request(world: World, request: web.Request) -> dict[str, Any]:
    changes = Changes.model_validate_json(await request.read())
    order = _open_order(world, request)
    if order.channel == "qris":
        raise XenditError(400, "INVALID_VALUE_ERROR", "Only a virtual account can be updated")
    _check(f"{order.channel.upper()}_VIRTUAL_ACCOUNT", changes)
    order.amount_idr, order.updated_at = changes.request_amount or order.amount_idr, now()
    order.echoed |= changes.model_dump(include={"description"}, exclude_none=True)
    if expires_at := changes.channel_properties.expires_at:
        order.expires_at = expires_at
        world.store.schedule(expires_at, "expire_order", order.id)
    return bodies.payment_request(order)


async def cancel_request(world: World, request: web.Request) -> dict[str, Any]:
    order = _open_order(world, request)
    payments.close_order(world, order, "cancelled")
    return bodies.payment_request(order)


async def simulate_payment(world: World, request: web.Request) -> dict[str, Any]:
    amount_idr = Simulation.model_validate_json(await request.read()).amount
    payment = payments.pay(world, _open_order(world, request), amount_idr, now())
    webhooks.announce(world, payment.order_id, [payments.webhook_for(world, payment)])
    return {"status": "PENDING", "message": "The outcome follows by webhook"}


async def get_payment(world: World, request: web.Request) -> dict[str, Any]:
    prefix, _, payment_id = request.match_info["id"].partition("-")
    payment = world.records.payments.get(payment_id)
    if prefix != "py" or payment is None or payment.provider != "xendit" or payment.hidden:
        raise not_found("payment")
    return bodies.payment(world.records.orders[payment.order_id], payment)


def _check(channel_code: str, changes: Changes) -> None:
    if channel_code not in LIMITS_IDR:
        raise XenditError(400, "API_VALIDATION_ERROR", f"channel_code {channel_code} is not supported")
    least_idr, most_idr = LIMITS_IDR[channel_code]
    if changes.request_amount is not None and not least_idr <= changes.request_amount <= most_idr:
        raise XenditError(400, "INVALID_VALUE_ERROR", f"request_amount must be from {least_idr} to {most_idr}")
    if changes.channel_properties.expires_at and changes.channel_properties.expires_at <= now():
        raise XenditError(400, "INVALID_VALUE_ERROR", "expires_at must be in the future")


def _order(world: World, request: web.Request) -> Order:
    order = world.records.orders.get(request.match_info["id"])
    if order is None or order.provider != "xendit":
        raise not_found("payment request")
    return order


def _open_order(world: World, request: web.Request) -> Order:
    if (order := _order(world, request)).status != "open":
        raise XenditError(400, "INACTIVE_PAYMENT_REQUEST", "The payment request is no longer active")
    return order
