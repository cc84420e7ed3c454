"""Lists that are read a page at a time. A cursor is the position of the last row given, as opaque text."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from typing import Any

from flask_babel import gettext as _
from marshmallow import Schema, fields, validate
from pydantic import TypeAdapter
from pydantic_core import to_json

from cashier.api.fields import Time, about, nullable, optional, text
from cashier.core.errors import Refused

USUAL_ROWS, MOST_ROWS = 50, 100
_NAME = TypeAdapter(tuple[str])


class PageQuery(Schema):
    cursor = text(200, **optional("The `next_cursor` of the last page that you read."))
    limit = fields.Integer(
        load_default=USUAL_ROWS, validate=validate.Range(1, MOST_ROWS), **optional("The most rows to return.")
    )


def page_of(row: type[Schema]) -> type[Schema]:
    """Return the schema of a list of these rows."""
    page: dict[str, Any] = {
        "data": fields.List(fields.Nested(row), **about("The rows.")),
        "has_more": fields.Boolean(**about("Whether another page is ready now.")),
        "next_cursor": fields.String(**nullable("Keep it, to read on from here now or later.")),
    }
    return Schema.from_dict(page, name=f"{row.__name__}Page")


def encode(*position: object) -> str:
    return urlsafe_b64encode(to_json(position)).decode().rstrip("=")


def decode(cursor: str, shape: TypeAdapter[Any]) -> Any:
    """Read a cursor as a tuple of this shape, such as `TypeAdapter(tuple[int])`."""
    try:
        return shape.validate_json(urlsafe_b64decode(cursor + "=="))
    except ValueError:
        raise Refused(_("This cursor did not come from this list."), "cursor", code="invalid_cursor") from None


class ShortListQuery(PageQuery):
    updated_since = Time(**optional("Has no effect: this list is worked out on each request, so any row may be new."))


def short_page(rows: Mapping[str, Any], query: Mapping[str, Any]) -> dict[str, Any]:
    """Page through a few rows that are all in memory, in the order of their names."""
    (after,) = decode(query["cursor"], _NAME) if "cursor" in query else ("",)
    names = sorted(name for name in rows if name > after)
    shown = names[: query["limit"]]
    return {
        "data": [rows[name] for name in shown],
        "has_more": names != shown,
        "next_cursor": encode(shown[-1]) if names != shown else None,
    }
