"""Small things that every stand-in needs on the wire."""

import csv
import io
from base64 import b64encode
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from aiohttp import web
from pydantic import ValidationError
from pydantic_core import to_json


def json_reply(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=to_json(body), status=status, content_type="application/json")


def csv_reply(filename: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> web.Response:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows([_as_text(cell) for cell in row] for row in rows)
    disposition = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return web.Response(text=text.getvalue(), content_type="text/csv", headers=disposition)


def has_key(request: web.Request, key: str) -> bool:
    return request.headers.get("Authorization") == "Basic " + b64encode(f"{key}:".encode()).decode()


def endpoint(request: web.Request) -> str:
    resource = request.match_info.route.resource
    return f"{request.method} {resource.canonical if resource else 'unknown'}"


def problems(error: ValidationError) -> list[str]:
    return [f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}" for problem in error.errors()]


def utc_text(moment: datetime, precision: str = "milliseconds") -> str:
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _as_text(cell: object) -> object:
    """Prefix an apostrophe to a cell that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
