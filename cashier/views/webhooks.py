"""The providers' webhook address. It verifies each webhook, stores it and answers, and makes no outside call.

It is plain WSGI, in front of Flask. As a Flask view it stores 40% fewer webhooks a second.
"""

import logging
from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from typing import cast
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Blueprint, Flask
from flask.blueprints import BlueprintSetupState
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.datastructures import EnvironHeaders
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.wsgi import get_input_stream

from cashier.core.logs import request_id
from cashier.gateways.fields import MAX_WEBHOOK_BYTES
from cashier.gateways.provider import ForgedWebhook, UnreadableWebhook
from cashier.providers import webhooks
from cashier.providers.routing import gateways

log = logging.getLogger(__name__)

blueprint = Blueprint("webhooks", __name__)


@blueprint.record_once
def _mount(state: BlueprintSetupState) -> None:
    app = cast(Flask, state.app)
    app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {"/webhooks": partial(_receive, app)})  # type: ignore[method-assign]


def _receive(app: Flask, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    with app.app_context():
        status, text = _stored(environ)
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(text))), ("Allow", "POST")]
    start_response(f"{status.value} {status.phrase}", headers)
    return [text.encode()]


def _stored(environ: WSGIEnvironment) -> tuple[HTTPStatus, str]:
    if (gateway := gateways().get(environ["PATH_INFO"].removeprefix("/"))) is None:
        return HTTPStatus.NOT_FOUND, "no such provider is configured"
    if environ["REQUEST_METHOD"] != "POST":
        return HTTPStatus.METHOD_NOT_ALLOWED, "webhooks are posted"
    try:
        webhooks.store(gateway, EnvironHeaders(environ), _body(environ))  # type: ignore[arg-type]
    except RequestEntityTooLarge:
        return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the limit is {MAX_WEBHOOK_BYTES // 1024} KB"
    except ForgedWebhook:
        return HTTPStatus.UNAUTHORIZED, "wrong token or signature"
    except (UnreadableWebhook, ClientDisconnected):
        return HTTPStatus.BAD_REQUEST, "the body is not a readable JSON object"
    except webhooks.Flood:
        return HTTPStatus.TOO_MANY_REQUESTS, "too many webhooks; send it again later"
    except Exception as error:
        is_a_bug = not isinstance(error, SQLAlchemyError)  # the database's errors can quote the body
        extra = {"request_id": request_id(environ)}
        log.error("could not store a webhook: %s", type(error).__name__, exc_info=is_a_bug, extra=extra)
        return HTTPStatus.SERVICE_UNAVAILABLE, "not stored; send it again"
    return HTTPStatus.OK, "stored"


def _body(environ: WSGIEnvironment) -> bytes:
    """Read the body, and refuse one that is too large.

    Werkzeug silently cuts a body of unstated length at the limit, so this reads one byte more.
    """
    body = get_input_stream(environ, max_content_length=MAX_WEBHOOK_BYTES + 1).read()
    if len(body) > MAX_WEBHOOK_BYTES:
        raise RequestEntityTooLarge
    return body
