"""The dashboard's figures, for Prometheus."""

import hmac

from flask import Blueprint, Response, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cashier.core.settings import settings
from cashier.monitoring.metrics import Readings
from cashier.web.access import machine

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/metrics")
@machine
def show() -> Response:
    token = settings().metrics_token
    if token is None:
        return Response("metrics are off: set METRICS_TOKEN", 404, mimetype="text/plain")
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(offered.encode(), token.get_secret_value().encode()):
        return Response("send METRICS_TOKEN as a bearer token", 401, {"WWW-Authenticate": "Bearer"}, "text/plain")
    return Response(
        generate_latest(Readings()), content_type=CONTENT_TYPE_LATEST, headers={"Cache-Control": "no-store"}
    )
