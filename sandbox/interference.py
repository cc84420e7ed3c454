"""The middleware that counts calls and applies outages and fault rules to them."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from sandbox.mt5.replies import retcode_reply
from sandbox.records import Fault, HeldRequest, System
from sandbox.wire import endpoint, json_reply
from sandbox.world import WORLD

SYSTEMS: dict[str, System] = {
    "api": "mt5",
    "xendit": "xendit",
    "midtrans": "midtrans",
    "iris": "iris",
    "jisdor": "jisdor",
    "chat": "chat",
    "bca": "bca",
    "events": "events",
}
ACTS_FIRST = {"drop_reply", "hold_reply", "stall_reply", "error_after", "html_after", "retcode_after"}


@web.middleware
async def interfere(request: web.Request, handler: Handler) -> web.StreamResponse:
    world = request.app[WORLD]
    system = SYSTEMS.get(request.path[1:].partition("/")[0])
    try:
        if system is None:
            return await handler(request)
        world.calls[endpoint(request)] += 1
        if system != "mt5":
            return _failure(system, 503) if world.is_off(system) else await _serve(request, handler, system)
        with world.connections.serving(request):
            return _hang_up(request) if world.is_off(system) else await _serve(request, handler, system)
    finally:
        # MT5 takes commands by GET too, and marks its own changes.
        world.unsaved |= request.method != "GET" and system != "mt5"


async def _serve(request: web.Request, handler: Handler, system: System) -> web.StreamResponse:
    faults = request.app[WORLD].faults
    fault = faults.draw(system, request.path, request.method)
    if fault is None:
        return await handler(request)
    await request.read()  # the body must outlive the connection
    reply = await handler(request) if fault.effect in ACTS_FIRST else None
    match fault.effect:
        case "hold_reply" | "hold_request":
            held = HeldRequest(
                fault_id=fault.id,
                method=request.method,
                path=request.path,
                query=dict(request.query),
                acted=reply is not None,
            )
            if not await faults.hold(held):
                return _hang_up(request)
            return await handler(request) if reply is None else reply
        case "act_late" | "delay":
            if fault.effect == "act_late":
                _hang_up(request)
            await asyncio.sleep(fault.seconds)
            return await handler(request) if request.app[WORLD].faults is faults else _hang_up(request)
        case "stall_reply" if reply is not None:
            await asyncio.sleep(fault.seconds)
            return reply
        case "drop_reply" | "drop_request":
            return _hang_up(request)
        case _:
            return _false_reply(fault)


def _false_reply(fault: Fault) -> web.Response:
    if fault.effect.startswith("retcode"):
        return retcode_reply(fault.retcode)
    if fault.effect.startswith("html"):
        page = "<html><body><h1>Temporarily unavailable</h1></body></html>"
        return web.Response(text=page, status=fault.status, content_type="text/html")
    return _failure(fault.system, 429 if fault.effect == "rate_limit" else fault.status)


def _failure(system: System, status: int) -> web.Response:
    message = "Too many requests" if status == 429 else "The service is unavailable"
    xendit_code = {429: "RATE_LIMIT_EXCEEDED", 503: "CHANNEL_UNAVAILABLE"}.get(status, "SERVER_ERROR")
    bodies = {
        "xendit": {"error_code": xendit_code, "message": message},
        "midtrans": {"status_code": str(status), "status_message": message},
        "iris": {"error_message": message, "errors": message},
    }
    return json_reply(bodies[system], status) if system in bodies else web.Response(text=message, status=status)


def _hang_up(request: web.Request) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()
