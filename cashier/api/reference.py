"""The OpenAPI document."""

from copy import deepcopy
from typing import Any

from flask import Blueprint, Response, current_app, jsonify

from cashier.core.settings import settings
from cashier.web.access import public

blueprint = Blueprint("api_reference", __name__)


def document() -> dict[str, Any]:
    spec: dict[str, Any] = deepcopy(current_app.extensions["api"].spec.to_dict())
    for tag in spec["tags"]:
        tag["name"] = tag["name"].removeprefix("api_")
    for path in spec["paths"].values():
        for operation in (value for name, value in path.items() if name != "parameters"):
            operation["tags"] = [tag.removeprefix("api_") for tag in operation["tags"]]
    return {**spec, "servers": [{"url": settings().base_url}]}


@blueprint.get("/openapi.json")
@public
def openapi() -> Response:
    return jsonify(document())
