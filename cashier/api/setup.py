"""Adding the API's resources and its OpenAPI document to the app."""

from flask import Flask
from flask_smorest import Api

from cashier.api import reference
from cashier.api.fields import Problem
from cashier.api.resources import events
from cashier.cli.discovery import modules_of
from cashier.web.problems import API_PREFIX

DESCRIPTION = (
    "For a broker's own CRM and the server behind its mobile app. Amounts are decimal strings with a currency. "
    "Errors are application/problem+json, with a stable code. Each POST needs an Idempotency-Key."
)


class KasirApi(Api):  # type: ignore[misc]
    DEFAULT_ERROR_RESPONSE_NAME = None
    ERROR_SCHEMA = Problem

    def _register_error_handlers(self) -> None:
        """Leave errors to cashier.web.errors, which serves the pages too."""


def init_app(app: Flask) -> None:
    app.config.update(API_TITLE="Kasir", API_VERSION="1", OPENAPI_VERSION="3.1.0")
    document = {"info": {"description": DESCRIPTION}, "webhooks": {"event": events.WEBHOOK}}
    api = app.extensions["api"] = KasirApi(app, spec_kwargs=document)
    api.spec.components.security_scheme("key", {"type": "http", "scheme": "bearer"})
    for module in modules_of("cashier.api.resources"):
        api.register_blueprint(module.resource, url_prefix=API_PREFIX)
    app.register_blueprint(reference.blueprint, url_prefix=API_PREFIX)
