"""Serves the actions: as JSON, or with a redirect for the page's forms."""

from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from sandbox.actions import perform
from sandbox.records import Receipt
from sandbox.store import Refused
from sandbox.wire import json_reply, problems
from sandbox.world import WORLD

FIELDS = TypeAdapter(dict[str, Any])
TYPED_FIELDS = ("reference", "amount", "provider")


def routes() -> list[web.RouteDef]:
    return [web.post("/pay", _act), web.post("/control/{action}", _act)]


async def _act(request: web.Request) -> web.Response:
    if request.headers.get("Origin") not in (None, str(request.url.origin())):
        return json_reply({"error": "Another site may not steer the sandbox."}, 403)
    from_page, fields = False, {}
    try:
        fields = await _fields(request)
        from_page = bool(fields.pop("page", None))
        result = await perform(request.app[WORLD], request.match_info.get("action", "pay"), fields)
    except (Refused, ValidationError) as error:
        reason = "; ".join(problems(error)) if isinstance(error, ValidationError) else str(error)
        if not from_page:
            return json_reply({"error": reason}, 400)
        return _back_to_page(refused=reason, **{name: fields[name] for name in TYPED_FIELDS if name in fields})
    if not from_page:
        return json_reply(result)
    statuses = result.webhook_statuses if isinstance(result, Receipt) else result if isinstance(result, list) else []
    return _back_to_page(done=", ".join(map(str, statuses)))


async def _fields(request: web.Request) -> dict[str, Any]:
    if request.content_type == "application/json":
        return FIELDS.validate_json(await request.read())
    return {name: value.strip() for name, value in (await request.post()).items() if isinstance(value, str) and value}


def _back_to_page(**query: str) -> web.Response:
    return web.Response(status=303, headers={"Location": f"/?{urlencode(query)}"})
