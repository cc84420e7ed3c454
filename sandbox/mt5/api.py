"""The Web API's transport: sign-in, parameters and the reply envelope."""

import asyncio
import re
import secrets
import time
from hashlib import md5
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter

from sandbox import settings
from sandbox.keys import keys
from sandbox.mt5.commands import COMMANDS, Command
from sandbox.mt5.replies import INVALID, Retcode, retcode_reply
from sandbox.world import WORLD

BUILD = "4410"
OLDEST_CLIENT_VERSION = 484
HANDSHAKE_SECONDS = 10
ESCAPED = re.compile(r"\\([=|\\\n])")
BODY = TypeAdapter(dict[str, str | int])


def routes() -> list[web.RouteDef]:
    handlers: dict[str, Handler] = {"auth/start": start_sign_in, "auth/answer": finish_sign_in}
    handlers |= {path: _serve(command) for path, command in COMMANDS.items()}
    return [web.route(method, f"/api/{path}", handlers[path]) for path in handlers for method in ("GET", "POST")]


def proof(password: str, challenge: bytes) -> str:
    secret = md5(md5(password.encode("utf-16-le")).digest() + b"WebAPI").digest()
    return md5(secret + challenge).hexdigest()


async def start_sign_in(request: web.Request) -> web.Response:
    connection, query = request.app[WORLD].connections.of(request), request.query
    version = query.get("version", "")
    if not (
        re.fullmatch(r"[0-9]{1,9}", version)
        and int(version) >= OLDEST_CLIENT_VERSION
        and re.fullmatch(r"\S+", query.get("agent", ""))
        and query.get("type") == "manager"
    ):
        return retcode_reply(INVALID)
    connection.signed_in, connection.login = False, query.get("login", "")
    connection.challenge, connection.challenged_at = secrets.token_bytes(16), time.monotonic()
    return retcode_reply(0, version_access=BUILD, srv_rand=connection.challenge.hex())


async def finish_sign_in(request: web.Request) -> web.Response:
    connections = request.app[WORLD].connections
    connection, client_challenge = connections.of(request), request.query.get("cli_rand", "")
    challenge, connection.challenge = connection.challenge, None
    if not (
        challenge
        and time.monotonic() - connection.challenged_at <= HANDSHAKE_SECONDS
        and connection.login == str(settings.MT5_MANAGER)
        and request.query.get("srv_rand_answer") == proof(keys().sandbox_mt5_password, challenge)
        and re.fullmatch(r"[0-9a-fA-F]{32}", client_challenge)
    ):
        return _forbidden()
    connection.signed_in = True
    connections.sign_ins += 1
    answer = proof(keys().sandbox_mt5_password, bytes.fromhex(client_challenge))
    return retcode_reply(0, version_access=BUILD, version_trade=BUILD, cli_rand_answer=answer)


def _serve(command: Command) -> Handler:
    async def handler(request: web.Request) -> web.Response:
        world = request.app[WORLD]
        if not world.connections.of(request).signed_in:
            return _forbidden()
        body = await request.read()
        if world.behaviour.mt5_latency_seconds:
            await asyncio.sleep(world.behaviour.mt5_latency_seconds)
        parameters = {name: ESCAPED.sub(r"\1", value) for name, value in request.query.items()}
        try:
            if body:  # its fields keep their capitals, which tells them from the query's
                parameters |= {
                    name: str(value) for name, value in BODY.validate_json(body).items() if name[:1].isupper()
                }
            answer = command(world, parameters)
        except Retcode as refusal:
            return retcode_reply(refusal.code)
        except (KeyError, ValueError, ArithmeticError, OSError):  # a parameter is missing, unreadable or out of range
            return retcode_reply(INVALID)
        fields: dict[str, Any] = {"trans_id": "1"} if request.path == "/api/tick/last" else {}
        if answer is not None:
            fields["answer"] = _lower_keys(answer) if world.behaviour.mt5_lower_case_keys else answer
        reply = retcode_reply(0, **fields)
        if request.path == "/api/quit":
            reply.force_close()
        return reply

    return handler


def _lower_keys(answer: Any) -> Any:
    if isinstance(answer, list):
        return [_lower_keys(each) for each in answer]
    return {name.lower(): value for name, value in answer.items()} if isinstance(answer, dict) else answer


def _forbidden() -> web.Response:
    return web.Response(text="403 Forbidden", status=403)
