"""Security and caching headers."""

import re
from urllib.parse import urlsplit

from flask import Response, g, request

from cashier.core.logs import request_id
from cashier.core.settings import settings

YEAR_SECONDS = 365 * 24 * 3600
CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
ORIGIN = re.compile(r"https?://[A-Za-z0-9.-]+(:[0-9]+)?")


def allow_frames(*urls: str) -> None:
    """Let this response embed frames from exactly the origins of these addresses."""
    origins = [f"{parts.scheme}://{parts.netloc}" for parts in map(urlsplit, urls)]
    if not all(ORIGIN.fullmatch(origin) for origin in origins):
        raise ValueError("a frame needs a plain http or https origin")
    g.frame_origins = origins


def _for_everything(response: Response) -> Response:
    frames = " ".join(g.get("frame_origins") or ["'none'"])
    response.headers["Content-Security-Policy"] = f"{CONTENT_POLICY}; frame-src {frames}"
    response.headers["X-Content-Type-Options"] = "nosniff"
    if settings().base_url.startswith("https:"):
        response.headers["Strict-Transport-Security"] = f"max-age={YEAR_SECONDS}"
    return response


def for_asset(response: Response) -> Response:
    is_versioned = "v" in request.args and response.status_code < 400
    response.headers["Cache-Control"] = f"public, max-age={YEAR_SECONDS}, immutable" if is_versioned else "no-cache"
    return _for_everything(response)


def for_page(response: Response) -> Response:
    response.headers.update(
        {
            "Cache-Control": "no-store",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
            "Referrer-Policy": "same-origin",
            "X-Frame-Options": "DENY",
            "X-Request-Id": request_id(),
        }
    )
    return _for_everything(response)
