"""BCA's token, balance and statement calls. Each checks its signature, as BCA's documents describe."""

import hashlib
import hmac
import json
import re
import secrets
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from aiohttp import web
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256

from sandbox.bank.books import description, period
from sandbox.keys import keys
from sandbox.records import WIB, now
from sandbox.settings import BANK_ACCOUNTS, BANK_HOLDER, BCA_CLIENT_ID, BCA_PARTNER_ID, bca_key
from sandbox.wire import json_reply
from sandbox.world import WORLD, World

PREFIX = "/bca/openapi/v1.0"
TOKEN_SECONDS = 900
DAYS_KEPT = 31
MOST_LINES = 9_000
TIMESTAMP = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([+-][0-9]{2}:[0-9]{2}|Z)")
STRING_OR_SPACE = re.compile(rb'("(?:[^"\\]|\\.)*")|\s+')

Answer = Callable[[web.Request, bytes], dict[str, Any]]


class SnapError(Exception):
    def __init__(self, status: int, case: str, message: str) -> None:
        self.status, self.case, self.message = status, case, message


def routes() -> list[web.RouteDef]:
    return [
        web.post(f"{PREFIX}/access-token/b2b", _service("73", _token)),
        web.post(f"{PREFIX}/balance-inquiry", _service("11", _balance)),
        web.post(f"{PREFIX}/bank-statement", _service("14", _statement)),
    ]


def _service(code: str, answer: Answer) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(request: web.Request) -> web.Response:
        try:
            if not TIMESTAMP.fullmatch(request.headers.get("X-TIMESTAMP", "")):
                raise SnapError(400, "01", "Invalid Field Format [X-TIMESTAMP]")
            fields = answer(request, await request.read())
        except SnapError as error:
            refusal = {"responseCode": f"{error.status}{code}{error.case}", "responseMessage": error.message}
            return json_reply(refusal, error.status)
        return json_reply({"responseCode": f"200{code}00", "responseMessage": "Successful", **fields})

    return handle


def _fields(body: bytes, *required: str) -> dict[str, Any]:
    try:
        fields = dict(json.loads(body))
    except (ValueError, TypeError):
        raise SnapError(400, "00", "Bad Request") from None
    for name in required:
        if not isinstance(fields.get(name), str) or not fields[name]:
            raise SnapError(400, "02", f"Invalid Mandatory Field [{name}]")
    return fields


def _token(request: web.Request, body: bytes) -> dict[str, Any]:
    headers = request.headers
    if headers.get("X-CLIENT-KEY") != BCA_CLIENT_ID:
        raise SnapError(401, "00", "Unauthorized. [Unknown client]")
    signed = f"{BCA_CLIENT_ID}|{headers['X-TIMESTAMP']}".encode()
    try:
        bca_key().public_key().verify(b64decode(headers.get("X-SIGNATURE", "")), signed, PKCS1v15(), SHA256())
    except (InvalidSignature, ValueError):
        raise SnapError(401, "00", "Unauthorized. [Signature]") from None
    if _fields(body, "grantType")["grantType"] != "client_credentials":
        raise SnapError(400, "01", "Invalid Field Format [grantType]")
    token = secrets.token_urlsafe(32)
    request.app[WORLD].records.bank_tokens[token] = now() + timedelta(seconds=TOKEN_SECONDS)
    return {"accessToken": token, "tokenType": "bearer", "expiresIn": str(TOKEN_SECONDS)}


def _authorised(request: web.Request, body: bytes, *required: str) -> dict[str, Any]:
    world, headers = request.app[WORLD], request.headers
    token = headers.get("Authorization", "").removeprefix("Bearer ")
    if world.records.bank_tokens.get(token, now()) <= now():
        raise SnapError(401, "01", "Invalid Token (B2B)")
    body_hash = hashlib.sha256(STRING_OR_SPACE.sub(lambda found: found[1] or b"", body)).hexdigest()
    signed = ":".join((request.method, request.path, token, body_hash, headers["X-TIMESTAMP"]))
    expected = b64encode(hmac.new(keys().bca_client_secret.encode(), signed.encode(), hashlib.sha512).digest()).decode()
    if headers.get("X-SIGNATURE") != expected:
        raise SnapError(401, "00", "Unauthorized. [Signature]")
    if (headers.get("X-PARTNER-ID"), headers.get("CHANNEL-ID")) != (BCA_PARTNER_ID, "95051"):
        raise SnapError(401, "00", "Unauthorized. [Unknown client]")
    _spend_external_id(world, headers.get("X-EXTERNAL-ID", ""))
    fields = _fields(body, "partnerReferenceNo", "accountNo", *required)
    if fields["accountNo"] != BANK_ACCOUNTS["bca"]:
        raise SnapError(404, "11", "Invalid Account")
    return fields


def _spend_external_id(world: World, external_id: str) -> None:
    if not re.fullmatch("[0-9]{1,36}", external_id):
        raise SnapError(400, "01", "Invalid Field Format [X-EXTERNAL-ID]")
    if (used := (_today(), external_id)) in world.bank_external_ids:
        raise SnapError(409, "00", "Conflict")
    world.bank_external_ids.add(used)


def _today() -> date:
    return now().astimezone(WIB).date()


def _money(amount: Decimal | int) -> dict[str, str]:
    return {"value": f"{amount:.2f}", "currency": "IDR"}


def _references(fields: dict[str, Any]) -> dict[str, str]:
    return {"referenceNo": str(secrets.randbelow(10**18)), "partnerReferenceNo": fields["partnerReferenceNo"]}


def _balance(request: web.Request, body: bytes) -> dict[str, Any]:
    fields = _authorised(request, body)
    balance = _money(period(request.app[WORLD].records, "bca", date.min, date.max, with_pending=True).closing)
    infos = {"amount": balance, "availableBalance": balance, "holdAmount": _money(0), "floatAmount": _money(0)}
    return {**_references(fields), "accountNo": fields["accountNo"], "name": BANK_HOLDER, "accountInfos": infos}


def _midnight(fields: dict[str, Any], name: str) -> date:
    try:
        day = datetime.fromisoformat(fields[name]).date()
    except ValueError:
        day = date.min
    if fields[name] != f"{day}T00:00:00+07:00" or not _today() - timedelta(days=DAYS_KEPT) < day <= _today():
        raise SnapError(400, "01", f"Invalid Field Format [{name}]")
    return day


def _statement(request: web.Request, body: bytes) -> dict[str, Any]:
    fields = _authorised(request, body, "fromDateTime", "toDateTime")
    first_day, last_day = _midnight(fields, "fromDateTime"), _midnight(fields, "toDateTime")
    while last_day.weekday() >= 5:  # a holiday's request runs to the next working day
        last_day += timedelta(days=1)
    shown = period(request.app[WORLD].records, "bca", first_day, last_day)
    details = [
        {
            "amount": _money(abs(line.amount)),
            "transactionDate": line.at.astimezone(WIB).isoformat(timespec="seconds"),
            "remark": " ".join(description(line).split()),
            "type": "CREDIT" if line.amount > 0 else "DEBIT",
        }
        for line in shown.lines[::-1][:MOST_LINES]
    ]
    return {
        **_references(fields),
        "balance": [{"startingBalance": _money(shown.opening), "endingBalance": _money(shown.closing)}],
        "totalCreditEntries": {"numberOfEntries": str(len(shown.credits)), "amount": _money(sum(shown.credits))},
        "totalDebitEntries": {"numberOfEntries": str(len(shown.debits)), "amount": _money(sum(shown.debits))},
        "detailData": details,
    }
