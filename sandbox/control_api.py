"""Serves the actions as JSON."""

from typing import Any

from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from sandbox.actions import perform
from sandbox.store import Refused
from sandbox.wire import json_reply, problems
from sandbox.world import WORLD

FIELDS = TypeAdapter(dict[str, Any])


def routes() -> list[web.RouteDef]:
    return [web.post("/pay", _act), web.post("/control/{action}", _act)]


async def form_fields(request: web.Request) -> dict[str, Any]:
    return {name: value.strip() for name, value in (await request.post()).items() if isinstance(value, str) and value}


def reason(error: Refused | ValidationError) -> str:
    return "; ".join(problems(error)) if isinstance(error, ValidationError) else str(error)


async def _act(request: web.Request) -> web.Response:
    try:
        is_json = request.content_type == "application/json"
        fields = FIELDS.validate_json(await request.read()) if is_json else await form_fields(request)
        return json_reply(await perform(request.app[WORLD], request.match_info.get("action", "pay"), fields))
    except (Refused, ValidationError) as error:
        return json_reply({"error": reason(error)}, 400)
