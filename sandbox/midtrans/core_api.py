"""The Core API. Its result is the `status_code` in the body, and errors usually come inside HTTP 200."""

import io
import math
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

import segno
from aiohttp import web
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, PositiveInt, ValidationError

from sandbox import payments, webhooks
from sandbox.keys import keys
from sandbox.midtrans import bodies
from sandbox.records import KeyedRequest, Order, Payment, new_uuid, now
from sandbox.wire import has_key, json_reply, problems
from sandbox.world import WORLD, World

KEY_LIFETIME = timedelta(minutes=5)
LONGEST_KEY = 46
LARGEST_BODY_BYTES = 16_000
LIMITS_IDR = {
    "qris": (1, 10_000_000),
    "bca": (10_000, 20_000_000_000),
    "bri": (1, 20_000_000_000),
    "bni": (1, math.inf),
    "mandiri": (1, 50_000_000_000),
    "permata": (1, 9_999_999_999),
    "cimb": (1, 250_000_000),
}
SHORTEST_LIFETIME = timedelta(seconds=20)
LIFETIMES = {"qris": (timedelta(minutes=15), timedelta(days=7)), "mandiri": (timedelta(hours=2), timedelta(days=180))}
VA_LIFETIMES = (timedelta(hours=24), timedelta(days=180))  # the default, and the longest

Fields = dict[str, Any]
Digits = Annotated[str, Field(pattern=r"^[0-9]+$")]
OrderTime = Annotated[datetime, BeforeValidator(lambda text: datetime.strptime(str(text), "%Y-%m-%d %H:%M:%S %z"))]


class MidtransError(Exception):
    def __init__(self, code: int, message: str, **more: Any) -> None:
        self.body = {"status_code": str(code), "status_message": message, "id": new_uuid(), **more}


class Details(BaseModel):
    order_id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_~.-]{1,50}$")]
    gross_amount: PositiveInt


class BankTransfer(BaseModel):
    bank: Literal["bca", "bni", "bri", "cimb", "permata"] = "permata"
    va_number: Digits | None = None


class Bill(BaseModel):
    bill_info1: str
    bill_info2: str
    bill_key: Digits | None = None


class Expiry(BaseModel):
    order_time: OrderTime | None = None
    expiry_duration: Annotated[int, Field(gt=0, lt=10**9)]
    unit: Literal["second", "minute", "hour", "day"] = "minute"


class Item(BaseModel):
    price: int
    quantity: int


class Charge(BaseModel):
    payment_type: str
    transaction_details: Details
    bank_transfer: BankTransfer = BankTransfer()
    echannel: Bill | None = None
    custom_expiry: Expiry | None = None
    item_details: list[Item] = []
    metadata: Fields | None = None
    custom_field1: str | None = None
    custom_field2: str | None = None
    custom_field3: str | None = None


class Page(BaseModel):
    page: NonNegativeInt = 0
    per_page: PositiveInt = 10


def routes() -> list[web.RouteDef]:
    return [
        _route("POST", "/charge", charge),
        _route("GET", "/{id}/status", get_status),
        _route("GET", "/{id}/status/b2b", list_children),
        _route("POST", "/{id}/cancel", cancel),
        _route("POST", "/{id}/expire", expire),
        web.get("/midtrans/v2/qris/{id}/qr-code", get_qr_image),
    ]


async def charge(world: World, request: web.Request) -> Fields:
    new = Charge.model_validate_json(await request.read())
    reference, amount_idr = new.transaction_details.order_id, new.transaction_details.gross_amount
    channel, wanted_suffix = _channel(new)
    least_idr, most_idr = LIMITS_IDR[channel]
    if not least_idr <= amount_idr <= most_idr:
        raise _invalid(f"transaction_details.gross_amount must be from {least_idr} to {most_idr}")
    if new.item_details and sum(item.price * item.quantity for item in new.item_details) != amount_idr:
        raise _invalid("transaction_details.gross_amount is not the sum of item_details")
    earlier = world.store.newest_orders.get(("midtrans", reference))
    if earlier and (earlier.status == "open" or earlier.payment_ids):
        raise MidtransError(406, "This order_id is already pending or paid.")
    order = Order(
        provider="midtrans",
        id=new_uuid(),
        reference=reference,
        channel=channel,
        amount_idr=amount_idr,
        reusable=channel in world.behaviour.midtrans_reusable_banks,  # no field of the request asks for it
        expires_at=_expiry(new.custom_expiry, channel),
        echoed=new.model_dump(include={"metadata", "custom_field1", "custom_field2", "custom_field3"}),
    )
    payments.open_order(world, order, wanted_suffix)
    if world.behaviour.midtrans_notifies_pending:
        webhooks.announce(world, order.id, [bodies.order_webhook(world.behaviour, order)])
    reply = bodies.transaction(world.behaviour, order) | {"status_message": "The transaction is created"}
    del reply["signature_key"]
    if channel == "qris":  # only this reply ever carries the code
        image_url = f"{request.url.origin()}/midtrans/v2/qris/{order.id}/qr-code"
        reply["actions"] = [{"name": "generate-qr-code", "method": "GET", "url": image_url}]
        if world.behaviour.midtrans_sends_qr_string:
            reply["qr_string"] = order.code
    return reply


async def get_status(world: World, request: web.Request) -> Fields:
    return bodies.transaction(world.behaviour, *_transaction(world, request))


async def list_children(world: World, request: web.Request) -> Fields:
    order, _ = _transaction(world, request)
    page = Page.model_validate(dict(request.query))
    newest_first = [id for id in order.payment_ids[:0:-1] if not world.records.payments[id].hidden]
    shown = newest_first[page.page * page.per_page : (page.page + 1) * page.per_page]
    children = [bodies.transaction(world.behaviour, order, world.records.payments[id]) for id in shown]
    return {"status_code": "200", "status_message": "Success, transactions are retrieved", "transactions": children}


async def cancel(world: World, request: web.Request) -> Fields:
    order = _pending_order(world, request)
    payments.close_order(world, order, "cancelled")
    webhooks.announce(world, order.id, [bodies.order_webhook(world.behaviour, order)])
    return bodies.transaction(world.behaviour, order) | {"status_message": "Success, transaction is canceled"}


async def expire(world: World, request: web.Request) -> Fields:
    order = _pending_order(world, request)
    payments.expire(world, order)
    return bodies.transaction(world.behaviour, order) | {"status_message": "Success, transaction is expired"}


async def get_qr_image(request: web.Request) -> web.Response:
    order = request.app[WORLD].records.orders.get(request.match_info["id"])
    if order is None or order.channel != "qris":
        raise web.HTTPNotFound
    image = io.BytesIO()
    segno.make(order.code).save(image, kind="png", scale=6)
    return web.Response(body=image.getvalue(), content_type="image/png")


def _route(method: str, path: str, answer: Callable[[World, web.Request], Awaitable[Fields]]) -> web.RouteDef:
    async def handler(request: web.Request) -> web.Response:
        world = request.app[WORLD]
        try:
            if not has_key(request, keys().midtrans_server_key):
                raise MidtransError(401, "The server key is not valid.")
            if len(await request.read()) > LARGEST_BODY_BYTES:
                raise MidtransError(413, "The request body is too large.")
            key = request.headers.get("Idempotency-Key", "") if method == "POST" else ""
            first = world.records.keyed_requests.get(f"midtrans:{key}")
            if first and now() - first.at < KEY_LIFETIME:  # whatever the body or the endpoint
                return json_reply(first.reply)
            body = await answer(world, request)
            if 0 < len(key) <= LONGEST_KEY and "permata_va_number" not in body:
                world.records.keyed_requests[f"midtrans:{key}"] = KeyedRequest(body=None, reply=body)
            return json_reply(body)
        except MidtransError as error:
            body = error.body
        except ValidationError as error:
            is_malformed = error.errors()[0]["type"] == "json_invalid"
            body = (MidtransError(413, "The body is not JSON.") if is_malformed else _invalid(*problems(error))).body
        return json_reply(body, int(body["status_code"]) if world.behaviour.midtrans_mirrors_http_status else 200)

    return web.route(method, f"/midtrans/v2{path}", handler)


def _invalid(*messages: str) -> MidtransError:
    return MidtransError(400, "One or more parameters are invalid.", validation_messages=messages)


def _channel(new: Charge) -> tuple[str, str | None]:
    match new.payment_type:
        case "qris" | "permata":
            return new.payment_type, None
        case "bank_transfer":
            return new.bank_transfer.bank, new.bank_transfer.va_number
        case "echannel" if new.echannel:
            return "mandiri", new.echannel.bill_key
        case "echannel":
            raise _invalid("echannel.bill_info1 and echannel.bill_info2 are required")
    raise MidtransError(402, "This payment channel is not activated.")


def _expiry(custom: Expiry | None, channel: str) -> datetime:
    default, longest = LIFETIMES.get(channel, VA_LIFETIMES)
    lifetime = timedelta(**{f"{custom.unit}s": custom.expiry_duration}) if custom else default
    if not SHORTEST_LIFETIME <= lifetime <= longest:
        raise _invalid(f"custom_expiry must be from 20 seconds to {longest.days} days")
    return ((custom and custom.order_time) or now()).replace(microsecond=0) + lifetime


def _transaction(world: World, request: web.Request) -> tuple[Order, Payment | None]:
    id, records = request.match_info["id"], world.records
    payment = world.store.child_payments.get(id) or records.payments.get(id)
    order_id = payment.order_id if payment else id
    order = records.orders.get(order_id) or world.store.newest_orders.get(("midtrans", id))
    payment = payment or records.payments.get(order.id if order else "")
    if order is None or order.provider != "midtrans" or (payment and payment.hidden):
        raise MidtransError(404, "Transaction doesn't exist.")
    return order, payment


def _pending_order(world: World, request: web.Request) -> Order:
    order, _ = _transaction(world, request)
    if order.status != "open":
        raise MidtransError(412, "The transaction's status cannot be changed.")
    return order
