"""Lists that are read a page at a time. A cursor is the position of the last row given, as opaque text."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from flask_babel import gettext as _
from marshmallow import Schema, fields, validate
from pydantic import AwareDatetime, Field, TypeAdapter
from pydantic_core import to_json
from sqlalchemy import Select

from cashier.api.fields import EARLIEST, LATEST, Time, about, nullable, optional, text
from cashier.core.errors import Refused
from cashier.web.request_checks import BIGINT_MAX
from models.base import db

USUAL_ROWS, MOST_ROWS = 50, 100
_NAME = TypeAdapter(tuple[str])
_CHANGE: TypeAdapter[Any] = TypeAdapter(
    tuple[Annotated[AwareDatetime, Field(ge=EARLIEST, le=LATEST)], Annotated[int, Field(ge=0, le=BIGINT_MAX)]]
)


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


class ChangesQuery(PageQuery):
    updated_since = Time(**optional("Only rows that changed at this time or later."))


def changes_page(
    rows: Select[*tuple[Any, ...]],
    updated_at: Any,
    position: Any,
    query: Mapping[str, Any],
    describe: Callable[[Sequence[Any]], Sequence[Any]],
) -> dict[str, Any]:
    """Page through rows by when they last changed. A row that changes again moves to the end, and is read again.

    `rows` must stop at `changes.committed_before()`, or a row that commits late could fall behind the cursor.
    """
    if "updated_since" in query:
        rows = rows.where(updated_at >= query["updated_since"])
    if "cursor" in query:
        time, number = decode(query["cursor"], _CHANGE)
        rows = rows.where(updated_at >= time, (updated_at > time) | (position > number))
    rows = rows.add_columns(updated_at.label("cursor_time"), position.label("cursor_position"))
    found = db.session.execute(rows.order_by(updated_at, position).limit(query["limit"] + 1)).all()
    shown = found[: query["limit"]]
    return {
        "data": describe(shown),
        "has_more": len(found) > len(shown),
        "next_cursor": encode(shown[-1].cursor_time, shown[-1].cursor_position) if shown else query.get("cursor"),
    }
