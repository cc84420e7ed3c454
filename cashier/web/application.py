"""Flask, with a short path for machines and assets."""

from collections.abc import Iterable
from contextlib import closing
from wsgiref.types import WSGIEnvironment

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from flask_compress import Compress
from werkzeug.exceptions import BadRequest
from werkzeug.wsgi import ClosingIterator

from cashier.web import body_limits, headers
from cashier.web.access import Audience, access_of
from cashier.web.request_checks import has_nul

compress = Compress()


class WholeResponse(Response):
    def get_app_iter(self, environ: WSGIEnvironment) -> Iterable[bytes]:
        """The server sends a list in one piece, at a fraction of the cost of streaming it."""
        body = super().get_app_iter(environ)
        if self.is_streamed or not isinstance(body, ClosingIterator):
            return body
        with closing(body):
            return list(body)


class Application(Flask):
    response_class = WholeResponse

    def preprocess_request(self) -> ResponseReturnValue | None:
        this = request._get_current_object()  # type: ignore[attr-defined]
        if "\0" in this.path or (this.query_string and has_nul(this.args.items(multi=True))):
            raise BadRequest
        if this.routing_exception:
            return None
        # Before any hook, since the CSRF check reads the form.
        body_limits.set_limits(getattr(self.view_functions[this.endpoint], "body_limit_bytes", None))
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
        return compress.after_request(headers.for_page(super().process_response(response)))
