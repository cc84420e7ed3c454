"""The sandbox's page, and a stand-in for MT5's web terminal."""

import json
import time
from base64 import b32decode
from collections.abc import Reversible
from itertools import islice
from pathlib import Path
from typing import Any

from aiohttp import web
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sandbox.bank.books import description
from sandbox.bank.files import FILES
from sandbox.page.indonesian import INDONESIAN
from sandbox.records import WIB
from sandbox.settings import BANK_ACCOUNTS, MT5_GROUP_CURRENCIES
from sandbox.world import WORLD

ROWS = 15
TOTP_SECONDS = 30
LANGUAGE_COOKIE = "sandbox_language"
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
TEMPLATES.filters["wib"] = lambda moment: f"{moment.astimezone(WIB):%d/%m %H:%M:%S} WIB"
TEMPLATES.filters["rupiah"] = lambda amount: f"Rp{amount:,}".replace(",", ".")
TEMPLATES.filters["indented"] = lambda text: json.dumps(json.loads(text), indent=2, ensure_ascii=False)


def routes() -> list[web.RouteDef]:
    return [web.get("/", show_bank), web.get("/terminal", show_terminal)]


def totp_code(secret: str, at_seconds: float) -> str:
    key = b32decode(secret + "=" * (-len(secret) % 8))
    return TOTP(key, 6, SHA1(), TOTP_SECONDS, enforce_key_length=False).generate(at_seconds).decode()


async def show_bank(request: web.Request) -> web.Response:
    world, moment = request.app[WORLD], time.time()
    records = world.records
    return _render(
        request,
        "bank.html",
        query=request.query,
        world=world,
        orders=_newest(world.store.open_orders.values()),
        payments=_newest(records.payments.values()),
        payouts=_newest(records.payouts.values()),
        deals=_newest(records.deals.values()),
        bank_lines=[(line, description(line)) for line in _newest(records.bank_lines)],
        bank_accounts=BANK_ACCOUNTS,
        bank_files=FILES,
        mail=_newest(records.mail),
        chat=_newest(records.chat),
        events=_newest(records.events),
        codes={
            label: (totp_code(secret, moment), totp_code(secret, moment + TOTP_SECONDS))
            for label, secret in world.staff_totp_secrets.items()
        },
        code_seconds_left=TOTP_SECONDS - int(moment) % TOTP_SECONDS,
    )


async def show_terminal(request: web.Request) -> web.Response:
    login = request.query.get("login", "")[:18]
    account = request.app[WORLD].records.accounts.get(int(login)) if login.isdecimal() else None
    return _render(request, "terminal.html", account=account)


def _newest(items: Reversible[Any]) -> list[Any]:
    return list(islice(reversed(items), ROWS))


def _render(request: web.Request, template: str, **values: Any) -> web.Response:
    wanted = request.query.get("lang") or request.cookies.get(LANGUAGE_COOKIE) or request.headers.get("Accept-Language")
    language = "id" if (wanted or "id").startswith("id") else "en"
    translate = INDONESIAN.__getitem__ if language == "id" else str
    text = TEMPLATES.get_template(template).render(
        _=translate, language=language, currencies=MT5_GROUP_CURRENCIES, **values
    )
    headers = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'", "Cache-Control": "no-store"}
    reply = web.Response(text=text, content_type="text/html", headers=headers)
    if "lang" in request.query:
        reply.set_cookie(LANGUAGE_COOKIE, language, samesite="Lax")
    return reply
