"""What every Xendit endpoint shares: the key, the version header, the rate limit and the error body."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from pydantic import ValidationError

from sandbox.keys import keys
from sandbox.records import new_uuid
from sandbox.wire import endpoint, has_key, json_reply, problems
from sandbox.world import WORLD, World

Endpoint = Callable[[World, web.Request], Awaitable[Any]]


class XenditError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.status, self.body = status, {"error_code": code, "message": message}


def not_found(what: str) -> XenditError:
    return XenditError(404, "DATA_NOT_FOUND", f"The {what} was not found")


def route(method: str, path: str, answer: Endpoint, version: str | None = None, status: int = 200) -> web.RouteDef:
    async def handler(request: web.Request) -> web.Response:
        world = request.app[WORLD]
        headers = {"Request-Id": new_uuid()}
        try:
            if not has_key(request, keys().xendit_api_key):
                raise XenditError(401, "INVALID_API_KEY", "The API key is not valid")
            _limit_rate(world, request, headers)
            if version and request.headers.get("api-version") != version:
                raise XenditError(400, "API_VALIDATION_ERROR", f"The api-version header must be {version}")
            reply = json_reply(await answer(world, request), status)
        except XenditError as error:
            reply = json_reply(error.body, error.status)
        except ValidationError as error:
            errors = problems(error)
            reply = json_reply({"error_code": "API_VALIDATION_ERROR", "message": errors[0], "errors": errors}, 400)
        reply.headers.update(headers)
        return reply

    return web.route(method, f"/xendit{path}", handler)


def _limit_rate(world: World, request: web.Request, headers: dict[str, str]) -> None:
    if not (limit := world.behaviour.xendit_requests_per_minute):
        return
    admitted, remaining, reset_seconds = world.admit(endpoint(request), limit, 60)
    headers["Rate-Limit-Limit"] = str(limit)
    headers["Rate-Limit-Remaining"] = str(remaining)
    headers["Rate-Limit-Reset"] = f"{reset_seconds:.3f}"
    if not admitted:
        raise XenditError(429, "RATE_LIMIT_EXCEEDED", "Too many requests to this endpoint")
