"""Where providers knock. It verifies, stores and answers, and calls nobody."""

import logging

from flask import Blueprint, request
from sqlalchemy.exc import SQLAlchemyError

from cashier import webhooks
from cashier.gateways.provider import ForgedWebhook, UnreadableWebhook
from cashier.providers import gateways
from cashier.web.access import machine

log = logging.getLogger(__name__)

blueprint = Blueprint("webhooks", __name__)


@blueprint.post("/webhooks/<provider>")
@machine
def receive(provider: str) -> tuple[str, int, dict[str, str]]:
    text, status = _stored(provider)
    return text, status, {"Content-Type": "text/plain"}


def _stored(provider: str) -> tuple[str, int]:
    if (gateway := gateways().get(provider)) is None:
        return "no such provider is configured", 404
    try:
        webhooks.store(gateway, request.headers, request.get_data())  # type: ignore[arg-type]
    except ForgedWebhook:
        return "wrong token or signature", 401
    except UnreadableWebhook:
        return "the body is not a readable JSON object", 400
    except webhooks.Flood:
        return "too many webhooks; send it again later", 429
    except SQLAlchemyError as error:
        log.error("could not store a webhook: %s", type(error).__name__)
        return "not stored; send it again", 503
    return "stored", 200
