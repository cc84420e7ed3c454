"""The API's errors, as `application/problem+json` (RFC 9457)."""

from collections.abc import Mapping

from flask import Response, jsonify, request
from werkzeug.http import HTTP_STATUS_CODES

from cashier.core.logs import request_id

API_PREFIX = "/api/v1"
MEDIA_TYPE = "application/problem+json"
USUAL_CODES = {
    400: "malformed_request",
    401: "invalid_key",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "body_too_large",
    415: "unsupported_media_type",
    422: "refused",
    429: "rate_limited",
    500: "internal_error",
    503: "unavailable",
}


def is_api_request() -> bool:
    return request.path.startswith("/api/")


def problem(
    status: int, detail: str | None = None, code: str | None = None, errors: Mapping[str, str] | None = None
) -> Response:
    """Build the answer. `errors` gives a message for each field at fault."""
    title = HTTP_STATUS_CODES[status]
    response = jsonify(
        status=status,
        title=title,
        code=code or USUAL_CODES.get(status) or USUAL_CODES[400 if status < 500 else 500],
        detail=str(detail or title),
        errors=[{"field": field, "detail": str(message)} for field, message in (errors or {}).items()],
        request_id=request_id(),
    )
    response.status_code, response.content_type = status, MEDIA_TYPE
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def invalid(errors: Mapping[str, str]) -> Response:
    """Answer a request whose fields are at fault."""
    field, message = next(iter(errors.items()))
    return problem(422, f"{field}: {message}".removeprefix(": "), "invalid_request", errors)
