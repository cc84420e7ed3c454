"""Payouts v3."""

from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import BaseModel, Field, StrictInt

from sandbox import payouts
from sandbox.records import KeyedRequest, Payout, new_uuid
from sandbox.world import World
from sandbox.xendit import bodies
from sandbox.xendit.transport import XenditError, not_found, route

VERSION = "2025-09-01"
LONGEST_KEY = 100
LIMITS_IDR = {
    **dict.fromkeys(("CENAIDJA", "BMRIIDJA", "BNINIDJA", "BRINIDJA", "BBBAIDJA"), (1, 10**15)),
    **dict.fromkeys(("ID_OVO", "ID_DANA", "ID_SHOPEEPAY"), (1, 20_000_000)),
    "BNIAIDJA": (10_000, 10**15),
    "ID_GOPAY": (10_000, 20_000_000),
    "ID_LINKAJA": (10_000, 10_000_000),
}
OTHER_BANK_LIMITS_IDR = (5_000, 250_000_000)

Text = Annotated[str, Field(min_length=1, max_length=255)]
Name = Annotated[str, Field(min_length=1, max_length=50)]


class Amounts(BaseModel):
    source_currency: Literal["IDR"]
    destination_currency: Literal["IDR"]
    source_amount: StrictInt | None = None
    destination_amount: StrictInt | None = None


class Address(BaseModel, extra="allow"):
    country: Literal["ID"]


class AccountDetails(BaseModel):
    currency: Literal["IDR"]
    account_country: Literal["ID"]
    account_holder_name: Text
    account_number: Text
    routing_type_1: Literal["SWIFT", "WALLET"]
    routing_value_1: Text


class Recipient(BaseModel):
    type: Literal["INDIVIDUAL"]
    given_name: Name
    surname: Name
    relationship: Text
    address: Address
    account_details: AccountDetails


class NewPayout(BaseModel):
    reference_id: Text
    source_of_fund: Text
    purpose_code: Text
    description: Annotated[str, Field(max_length=100)] | None = None
    payout_details: Amounts
    recipient: Recipient


def routes() -> list[web.RouteDef]:
    return [
        route("POST", "/v3/payouts", create_payout, VERSION),
        route("GET", "/v3/payouts/{id}", get_payout, VERSION),
        route("POST", "/v3/payouts/{id}/cancel", cancel_payout, VERSION),
    ]


async def create_payout(world: World, request: web.Request) -> dict[str, Any]:
    new = NewPayout.model_validate_json(await request.read())
    key = request.headers.get("idempotency-key") or new_uuid()
    if len(key) > LONGEST_KEY:
        raise XenditError(400, "API_VALIDATION_ERROR", f"idempotency-key is longer than {LONGEST_KEY} characters")
    if first := world.records.keyed_requests.get(f"xendit:{key}"):
        if first.body != new.model_dump():
            raise XenditError(409, "DUPLICATE_ERROR", "This idempotency key was used for a different request")
        return bodies.payout(world.records.payouts[first.reply])
    account = new.recipient.account_details
    payout = Payout(
        provider="xendit",
        id=f"po-{new_uuid()}",
        reference=new.reference_id,
        amount_idr=_amount_idr(new),
        bank=account.routing_value_1,
        account_number=account.account_number,
        holder_name=account.account_holder_name,
        idempotency_key=key,
        echoed=new.model_dump(exclude={"payout_details", "reference_id"}),
    )
    world.records.keyed_requests[f"xendit:{key}"] = KeyedRequest(body=new.model_dump(), reply=payout.id)
    world.store.add_payout(payout)
    payouts.start(world, payout, world.behaviour.payouts)
    return bodies.payout(payout)


async def get_payout(world: World, request: web.Request) -> dict[str, Any]:
    return bodies.payout(_payout(world, request))


async def cancel_payout(world: World, request: web.Request) -> dict[str, Any]:
    if (payout := _payout(world, request)).status != "pending":
        raise XenditError(403, "REQUEST_FORBIDDEN_ERROR", "The payout can no longer be cancelled")
    payouts.move(world, payout, "cancelled")
    return bodies.payout(payout)


def _amount_idr(new: NewPayout) -> int:
    details = new.payout_details
    amounts_idr = [amount for amount in (details.source_amount, details.destination_amount) if amount is not None]
    if len(amounts_idr) != 1:
        raise XenditError(400, "API_VALIDATION_ERROR", "Give either source_amount or destination_amount")
    least_idr, most_idr = LIMITS_IDR.get(new.recipient.account_details.routing_value_1, OTHER_BANK_LIMITS_IDR)
    if not least_idr <= amounts_idr[0] <= most_idr:
        raise XenditError(400, "INVALID_VALUE_ERROR", f"The amount must be from {least_idr} to {most_idr}")
    return amounts_idr[0]


def _payout(world: World, request: web.Request) -> Payout:
    payout = world.records.payouts.get(request.match_info["id"])
    if payout is None or not payout.id.startswith("po-"):  # v3 does not know the payouts of older APIs
        raise not_found("payout")
    return payout
