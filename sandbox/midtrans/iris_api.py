"""Iris, Midtrans's payouts: a creator queues one and an approver releases it. Errors are real HTTP statuses."""

import secrets
from collections.abc import Awaitable, Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from sandbox import payouts, webhooks
from sandbox.keys import keys
from sandbox.midtrans import bodies
from sandbox.records import BalanceLine, KeyedRequest, Payout, new_uuid, now
from sandbox.wire import endpoint, has_key, json_reply, problems, utc_text
from sandbox.world import WORLD, World

LONGEST_KEY = 100
LONGEST_STATEMENT = timedelta(days=31)
PADDED_DIGITS = {"bca": 10, "danamon": 12, "mandiri": 13, "bri": 15}
WALLETS = {"gopay": "GoPay", "ovo": "OVO", "dana": "DANA", "shopeepay": "ShopeePay", "linkaja": "LinkAja"}
BANKS = {
    "bca": "Bank Central Asia",
    "bni": "Bank Negara Indonesia",
    "bri": "Bank Rakyat Indonesia",
    "mandiri": "Bank Mandiri",
    "permata": "Bank Permata",
    "cimb": "Bank CIMB Niaga",
    "danamon": "Bank Danamon",
    "btn": "Bank Tabungan Negara",
    "bsi": "Bank Syariah Indonesia",
    "ocbc": "Bank OCBC",
    "jago": "Bank Jago",
    "seabank": "SeaBank",
    "maybank": "Maybank Indonesia",
    "panin": "Bank Panin",
    "muamalat": "Bank Muamalat",
    "mega_tbk": "Bank Mega",
    "btpn": "Bank BTPN",
    "sinarmas": "Bank Sinarmas",
    "uob": "Bank UOB Indonesia",
    "dbs": "Bank DBS Indonesia",
    "bukopin": "Bank KB Bukopin",
    "yudha_bhakti": "Bank Neo Commerce",
    "bcad": "Bank Digital BCA",
    "allo": "Allo Bank",
    "bjb": "Bank BJB",
    "dki": "Bank DKI",
    "jateng": "Bank Jateng",
    "jatim": "Bank Jatim",
    "sumut": "Bank Sumut",
    "nagari": "Bank Nagari",
    "sumsel_babel": "Bank Sumsel Babel",
    "bali": "BPD Bali",
    "sulselbar": "Bank Sulselbar",
    **WALLETS,
}

Digits = Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]


class IrisError(Exception):
    def __init__(self, status: int, message: str, errors: object = None) -> None:
        self.status, self.body = status, {"error_message": message, "errors": errors or [message]}


class NewPayout(BaseModel):
    beneficiary_name: Annotated[str, Field(min_length=1)]
    beneficiary_account: Digits
    beneficiary_bank: str
    amount: Annotated[Decimal, Field(ge=1, le=10**15, multiple_of=1)]
    notes: Annotated[str, Field(pattern=r"^[A-Za-z0-9 ]{1,100}$")]


class NewPayouts(BaseModel):
    payouts: Annotated[list[NewPayout], Field(min_length=1)]


class Decision(BaseModel):
    reference_nos: Annotated[list[str], Field(min_length=1)]


class Inquiry(BaseModel):
    bank: str
    account: Digits


class Period(BaseModel):
    from_date: date = Field(default_factory=lambda: now().date())
    to_date: date = Field(default_factory=lambda: now().date())


def routes() -> list[web.RouteDef]:
    return [
        _route("POST", "/payouts", create, status=201, only_key=keys().midtrans_iris_creator_key, limited=True),
        _route(
            "POST", "/payouts/approve", approve, status=202, only_key=keys().midtrans_iris_approver_key, limited=True
        ),
        _route("POST", "/payouts/reject", reject, status=202, only_key=keys().midtrans_iris_approver_key),
        _route("GET", "/payouts/{reference_no}", get_payout),
        _route("GET", "/account_validation", inquire, limited=True),
        _route("GET", "/statements", list_statement),
        _route("GET", "/balance", get_balance),
        _route("GET", "/beneficiary_banks", list_banks),
        web.get("/iris/api/v1/ping", ping),
    ]


async def create(world: World, request: web.Request) -> dict[str, Any]:
    new = NewPayouts.model_validate_json(await request.read())
    key, body = request.headers.get("X-Idempotency-Key"), new.model_dump(mode="json")
    if key and len(key) > LONGEST_KEY:
        raise IrisError(400, f"idempotency-key is longer than {LONGEST_KEY} characters")
    first = world.records.keyed_requests.get(f"iris:{key}") if key else None
    if first and now().date() - first.at.date() < timedelta(days=2):  # purged at the first midnight after 24 hours
        if first.body != body:
            raise IrisError(400, "idempotency-key is not unique")
        return dict(first.reply)
    queued = [
        Payout(
            provider="midtrans",
            id=secrets.token_hex(9),
            reference=each.notes,
            amount_idr=int(each.amount),
            bank=each.beneficiary_bank,
            account_number=_padded(each.beneficiary_bank, each.beneficiary_account),
            holder_name=each.beneficiary_name,
            idempotency_key=key,
        )
        for each in new.payouts
    ]
    for payout in queued:
        world.store.add_payout(payout)
    reply = {"payouts": [{"status": "queued", "reference_no": payout.id} for payout in queued]}
    if key:
        world.records.keyed_requests[f"iris:{key}"] = KeyedRequest(body=body, reply=reply)
    return reply


async def approve(world: World, request: web.Request) -> dict[str, Any]:
    for payout in _queued(world, await request.read()):
        payouts.start(world, payout, world.behaviour.payouts)
    return {"status": "ok"}


async def reject(world: World, request: web.Request) -> dict[str, Any]:
    for payout in _queued(world, await request.read()):
        payouts.move(world, payout, "cancelled")
        webhooks.announce(world, payout.id, [bodies.payout_webhook(payout)])
    return {"status": "ok"}


async def get_payout(world: World, request: web.Request) -> dict[str, Any]:
    payout = _payout(world, request.match_info["reference_no"])
    return bodies.payout_fields(payout) | {
        "amount": f"{payout.amount_idr}.00",
        "beneficiary_name": payout.holder_name,
        "beneficiary_account": payout.account_number,
        "bank": BANKS[payout.bank],
        "notes": payout.reference,
        "created_by": "Sandbox Creator",
        "created_at": utc_text(payout.created_at, "seconds"),
    }


async def inquire(world: World, request: web.Request) -> dict[str, Any]:
    inquiry = Inquiry.model_validate(dict(request.query))
    number, names = _padded(inquiry.bank, inquiry.account), world.records.holder_names
    name = names.get(number, names.get(inquiry.account, world.behaviour.default_holder_name))
    if name is None:
        raise IrisError(400, "Account does not exist", {"account": ["Account does not exist"]})
    name = name.upper()
    if inquiry.bank in WALLETS:
        name = " ".join(word[0].ljust(len(word), "x") for word in name.split())
    return {"id": new_uuid(), "account_name": name, "account_no": number, "bank_name": inquiry.bank}


async def list_statement(world: World, request: web.Request) -> list[dict[str, Any]]:
    body = await request.read()
    period = Period.model_validate_json(body) if body else Period.model_validate(dict(request.query))
    if not timedelta() <= period.to_date - period.from_date <= LONGEST_STATEMENT:
        raise IrisError(400, "The period must run forwards and span a month at most")
    start, end = datetime.combine(period.from_date, time.min, UTC), datetime.combine(period.to_date, time.max, UTC)
    positions = world.store.lines_by_time["midtrans"].newest_first(start, end)
    return [_statement_row(world, world.records.balance_lines[position]) for position in positions]


async def get_balance(world: World, request: web.Request) -> dict[str, Any]:
    return {"balance": f"{world.records.balances_idr['midtrans']}.00"}


async def list_banks(world: World, request: web.Request) -> dict[str, Any]:
    return {"beneficiary_banks": [{"code": code, "name": name} for code, name in BANKS.items()]}


async def ping(request: web.Request) -> web.Response:
    return web.Response(text="pong")


def _route(
    method: str,
    path: str,
    answer: Callable[[World, web.Request], Awaitable[Any]],
    *,
    status: int = 200,
    only_key: str | None = None,
    limited: bool = False,
) -> web.RouteDef:
    async def handler(request: web.Request) -> web.Response:
        world = request.app[WORLD]
        known_keys = keys().midtrans_iris_creator_key, keys().midtrans_iris_approver_key
        if not any(has_key(request, key) for key in known_keys):
            return web.Response(text="HTTP Basic: Access denied.\n", status=401)
        try:
            if only_key and not has_key(request, only_key):
                raise IrisError(401, "This role may not do that")
            limit = world.behaviour.iris_requests_per_second
            if limited and limit and not world.admit(endpoint(request), limit, 1)[0]:
                raise IrisError(429, "Too many requests")
            return json_reply(await answer(world, request), status)
        except IrisError as error:
            return json_reply(error.body, error.status)
        except ValidationError as error:
            return json_reply({"error_message": "The request is not valid", "errors": problems(error)}, 400)

    return web.route(method, f"/iris/api/v1{path}", handler)


def _padded(bank: str, number: str) -> str:
    if bank not in BANKS:
        raise IrisError(400, "The bank is not supported", {"bank": [f"{bank} is not supported"]})
    return number.zfill(PADDED_DIGITS.get(bank, 0))


def _payout(world: World, reference_no: str) -> Payout:
    payout = world.records.payouts.get(reference_no)
    if payout is None or payout.provider != "midtrans":
        raise IrisError(404, "The payout was not found")
    return payout


def _queued(world: World, body: bytes) -> list[Payout]:
    chosen = [_payout(world, number) for number in dict.fromkeys(Decision.model_validate_json(body).reference_nos)]
    if stale := [payout.id for payout in chosen if payout.status != "queued"]:
        raise IrisError(400, "The payouts were not changed", [f"Reference numbers {', '.join(stale)} are not queued"])
    return chosen


def _statement_row(world: World, line: BalanceLine) -> dict[str, Any]:
    payout = world.records.payouts[line.movement_id]
    return {
        "reference_no": payout.id,
        "beneficiary_name": payout.holder_name,
        "beneficiary_account": payout.account_number,
        "account": BANKS[payout.bank],
        "type": "Refund" if line.reversal else "Payout" if line.kind == "TRANSACTION" else "Payout fee",
        "amount": f"{abs(line.amount_idr)}.00",
        "status": "credit" if line.amount_idr > 0 else "debit",
        "created_at": utc_text(line.at, "seconds"),
    }
