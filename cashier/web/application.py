"""The Flask application class, which skips the request hooks for probes, assets and the API."""

from urllib.parse import quote

from flask import Flask, Response, redirect, request
from flask.typing import ResponseReturnValue
from flask_compress import Compress
from werkzeug.exceptions import BadRequest

from cashier.core.settings import settings
from cashier.web import body_limits, headers
from cashier.web.access import Audience, access_of
from cashier.web.request_checks import has_nul
from models.api import Scope

compress = Compress()


def _is_plain_http() -> bool:
    """Return True if an HTTPS site was reached over plain HTTP. TLS ends at the proxy, whose header tells Kasir."""
    scheme = request.headers.get("X-Forwarded-Proto", request.scheme).rpartition(",")[2].strip().lower()
    return scheme != "https" and settings().base_url.startswith("https:")


class Application(Flask):
    def preprocess_request(self) -> ResponseReturnValue | None:
        this = request._get_current_object()  # type: ignore[attr-defined]
        if "\0" in this.path or (this.query_string and has_nul(this.args.items(multi=True))):
            raise BadRequest
        if _is_plain_http() and access_of(this.endpoint) is not Audience.MACHINE:
            query = f"?{this.query_string.decode('latin-1')}" if this.query_string else ""
            return redirect(f"{settings().base_url}{quote(this.path)}{query}", 308)
        if this.routing_exception:
            return None
        # Before any hook, since the CSRF check reads the form.
        body_limits.set_limits(getattr(self.view_functions[this.endpoint], "body_limit_bytes", None))
        if isinstance(access_of(this.endpoint), Scope):
            return None  # the endpoint checks its API key. No hook reads a session, so none is needed for CSRF
        if access_of(this.endpoint) in (Audience.MACHINE, Audience.ASSET):
            body_limits.check_chunked_body()
            return None
        return super().preprocess_request()

    def process_response(self, response: Response) -> Response:
        access = access_of(request.endpoint)
        if access is Audience.MACHINE:
            return response
        if access is Audience.ASSET:
            return compress.after_request(headers.for_asset(response))
        if isinstance(access, Scope):
            return compress.after_request(headers.for_page(response))
        return compress.after_request(headers.for_page(super().process_response(response)))
