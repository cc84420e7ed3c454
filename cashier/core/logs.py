"""One JSON object a line on standard error, with the request's id and any `extra`, such as `reference`."""

import json
import logging
import re
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from wsgiref.types import WSGIEnvironment

from flask import g, has_app_context, has_request_context, request
from pythonjsonlogger.json import JsonFormatter

LINES_IN_A_WRITE = 12  # a pipe writes 4 KB atomically, so processes never mix their lines
REQUEST_ID = re.compile(r"[\w-]{8,64}", re.ASCII)
SECRETS = re.compile(
    r"""
    (?<=://)[^/\s@"]+(?=@)                                                    # a password in an address
    | (?:(?<=/reset/)|(?<=/confirm/)|(?<=/change-email/)|(?<=/tf-setup/)|(?<=/enter/))[\w.-]{20,}  # a link's token
    | (?<=kasir_)[0-9a-f]{64}                                                 # an API key
    | (?<=Failing\ row\ contains\ )(?:[^"\\]|\\[^n])*                       # PostgreSQL quoting a whole row
    """,
    re.VERBOSE,
)


def request_id(environ: WSGIEnvironment | None = None) -> str:
    """Return the proxy's id for this request, or a new id. Outside Flask, pass the request's `environ`."""
    environ = environ or request.environ
    if "kasir.request_id" not in environ:
        given = environ.get("HTTP_X_REQUEST_ID", "")
        environ["kasir.request_id"] = given if REQUEST_ID.fullmatch(given) else uuid.uuid4().hex
    return str(environ["kasir.request_id"])


def current_request_id() -> str | None:
    """Return the id of the request that this thread serves. A thread that works for a request sets `g.request_id`."""
    if has_request_context():
        return request_id()
    return g.get("request_id") if has_app_context() else None


def audited(events: Iterable[tuple[str, str | None]]) -> None:
    """Log a line for each event and reference. This bypasses `logging`, because a burst writes thousands a second."""
    shared = {"level": "INFO", "logger": "cashier.audit", "time": datetime.now(UTC).isoformat()}
    if its_request := current_request_id():
        shared["request_id"] = its_request
    lines = [json.dumps({"message": event, "reference": reference, **shared}) for event, reference in events]
    with suppress(OSError, ValueError):  # the change is committed, so a closed log must not make it look failed
        for start in range(0, len(lines), LINES_IN_A_WRITE):
            sys.stderr.write("\n".join(lines[start : start + LINES_IN_A_WRITE]) + "\n")


def without_secrets(text: str) -> str:
    """Hide in `text` what the log would hide. The pattern is written for JSON."""
    return str(json.loads(SECRETS.sub("[hidden]", json.dumps(text))))


class Formatter(JsonFormatter):
    def format(self, record: logging.LogRecord) -> str:
        if its_request := current_request_id():
            record.request_id = its_request
        return SECRETS.sub("[hidden]", super().format(record))


class Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"{self.format(record)}\n")  # one write, so that processes never mix their lines
        except Exception:
            self.handleError(record)


def configure() -> None:
    root = logging.getLogger()
    if any(isinstance(handler, Handler) for handler in root.handlers):
        return
    handler = Handler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(Formatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"))
    root.addHandler(handler)
    root.setLevel(logging.INFO)
    for chatty in ("rq", "alembic.runtime.plugins", "werkzeug"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
