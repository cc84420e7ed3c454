"""The OpenAPI document, and the reference page that is drawn from it. The page needs no script."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, Response, current_app, jsonify
from markupsafe import Markup, escape

from cashier.core.settings import settings
from cashier.web.access import public
from cashier.web.forms import render

blueprint = Blueprint("api_reference", __name__)


def document() -> dict[str, Any]:
    spec: dict[str, Any] = deepcopy(current_app.extensions["api"].spec.to_dict())
    del spec["components"]["schemas"]["PaginationMetadata"]  # the library's own paging, which Kasir does not use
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


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    object_name: str | None  # the object that it is, or is a list of
    is_required: bool
    description: str
    choices: list[str]


def _field(name: str, schema: dict[str, Any], is_required: bool, description: str = "") -> Field:
    variants = schema.get("anyOf") or schema.get("allOf") or [schema]
    inner = variants[0].get("items", variants[0])
    object_name = inner.get("$ref", "").rpartition("/")[2] or None
    types = [each.get("type", "object") for each in variants]
    names = [name for each in types for name in ([each] if isinstance(each, str) else each)]
    choices = [choice for choice in schema.get("enum", ()) if choice]
    kind = schema.get("format") or names[0]
    kind = f"{kind} or null" if "null" in names else kind
    return Field(name, kind, object_name, is_required, description or schema.get("description", ""), choices)


def _fields_of(schema: dict[str, Any]) -> list[Field]:
    return [_field(name, each, name in schema.get("required", ())) for name, each in schema["properties"].items()]


def _object_in(message: dict[str, Any] | None) -> str | None:
    return message["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2] if message else None


def _endpoints(spec: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for path, operations in spec["paths"].items():
        for method in (name for name in operations if name != "parameters"):
            operation = operations[method]
            status = min(operation["responses"])
            yield {
                **operation,
                "tag": operation["tags"][0],
                "method": method.upper(),
                "path": path,
                "scope": operation["security"][0]["key"][0],
                "parameters": [
                    _field(each["name"], each["schema"], each["required"], each.get("description", ""))
                    for each in operation.get("parameters", ())
                ],
                "body": _object_in(operation.get("requestBody")),
                "status": status,
                "answer": _object_in(operation["responses"][status]),
            }


@blueprint.app_template_filter()
def with_code(text: str) -> Markup:
    """Show the `backticks` of a description as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@blueprint.get("/docs")
@public
def page() -> Response:
    spec = document()
    schemas = spec["components"]["schemas"]
    objects = {name: _fields_of(schemas[name]) for name in sorted(schemas)}
    return render("api/reference.html", spec=spec, endpoints=list(_endpoints(spec)), objects=objects)
