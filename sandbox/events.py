"""Stands in for the broker's CRM: it takes Kasir's events, and checks their Standard Webhooks signatures."""

import hashlib
import hmac
import json
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping

from aiohttp import web

from sandbox.records import ReceivedEvent
from sandbox.settings import EVENT_SECRET
from sandbox.wire import json_reply
from sandbox.world import WORLD

HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")
TOLERANCE_SECONDS = 300


def routes() -> list[web.RouteDef]:
    return [web.post("/events", receive), web.get("/events", list_received)]


async def receive(request: web.Request) -> web.Response:
    """Answer 200 whatever the signature, so that an endpoint with a secret of its own can be tried here too."""
    headers = {name: request.headers.get(name, "") for name in HEADERS}
    try:
        body = (await request.read()).decode()
        event = json.loads(body)
        event_type, reference = str(event["type"]), event["data"].get("reference")
    except (ValueError, LookupError, TypeError, AttributeError):
        return web.Response(text="This is not an event.", status=400)
    received = request.app[WORLD].records.events
    received.append(
        ReceivedEvent(
            headers=headers,
            body=body,
            type=event_type,
            reference=str(reference) if reference else None,
            is_verified=_is_signed(headers, body),
        )
    )
    del received[: -request.app[WORLD].behaviour.events_kept]
    return web.Response(text="ok")


async def list_received(request: web.Request) -> web.Response:
    reference = request.query.get("reference")
    return json_reply([each for each in request.app[WORLD].records.events if reference in (None, each.reference)])


def _is_signed(headers: Mapping[str, str], body: str) -> bool:
    message_id, sent_at, signatures = (headers[name] for name in HEADERS)
    if not sent_at.isdecimal() or abs(time.time() - float(sent_at)) > TOLERANCE_SECONDS:
        return False
    signed = ".".join((message_id, sent_at, body)).encode(errors="replace")
    mac = hmac.new(b64decode(EVENT_SECRET.partition("_")[2]), signed, hashlib.sha256)
    return "v1," + b64encode(mac.digest()).decode() in signatures.split()
