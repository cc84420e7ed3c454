"""Error pages. They render while the database is down."""

import logging
from contextlib import suppress
from urllib.parse import urlsplit

from flask import Flask, Response, current_app, g, request
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf.csrf import CSRFError
from sqlalchemy import exc
from werkzeug.exceptions import HTTPException

from cashier.core.errors import Refused
from cashier.core.logs import request_id
from cashier.db.transactions import NoSuchRow
from cashier.web import problems
from cashier.web.access import Audience, access_of
from cashier.web.brand import brand, last_seen_brand
from models.base import db

log = logging.getLogger(__name__)

EXPLANATIONS = {
    400: (_l("We could not read this request"), _l("The address or the form holds something that is not valid.")),
    403: (_l("This page is not open to you"), _l("Your account does not have the permission that it needs.")),
    404: (_l("Page not found"), _l("The address may be mistyped, or what it pointed to no longer exists.")),
    405: (_l("This address cannot be opened this way"), _l("Go back and use the button on the page.")),
    413: (_l("This is too large to send"), _l("Go back and choose a smaller file or a shorter text.")),
    429: (_l("Too many attempts"), _l("For your safety, wait a few minutes and then try again.")),
    500: (
        _l("Something went wrong on our side"),
        _l("If you were moving money, check your history before you try again."),
    ),
    503: (
        _l("We are unavailable for a moment"),
        _l("Try again in a minute. A payment that you have already made will still be processed."),
    ),
}


def error_page(
    status: int, title: str | None = None, message: str | None = None, refusal: Refused | None = None
) -> Response:
    g.pop("sign_in_records", None)
    with suppress(exc.SQLAlchemyError):
        db.session.rollback()
    if problems.is_api_request():
        errors = {refusal.field: refusal.message} if refusal and refusal.field else None
        response = problems.problem(status, message, refusal.code if refusal else None, errors)
    elif access_of(request.endpoint) in (Audience.MACHINE, Audience.ASSET):
        response = Response(status=status, mimetype="text/plain")
        response.set_data(f"{message or response.status}\n")
    else:
        if status < 500 and "brand" not in current_app.extensions:
            with suppress(exc.SQLAlchemyError):
                brand()
        usual_title, usual_message = EXPLANATIONS.get(status) or EXPLANATIONS[400 if status < 500 else 500]
        # Not render_template, whose context processors load the user.
        page = current_app.jinja_env.get_template("errors/error.html").render(
            status=status,
            title=title or usual_title,
            message=message or usual_message,
            back_url=_previous_page(),
            request_id=request_id(),
            brand=last_seen_brand,
        )
        response = Response(page, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "60"
    return response


def _previous_page() -> str | None:
    with suppress(ValueError):
        parts = urlsplit(request.referrer or "")
        if parts.scheme in ("http", "https") and parts.netloc == request.host and "\\" not in parts.path:
            return parts.geturl()
    return None


def _http_error(error: HTTPException) -> Response:
    message = None
    if error.code == 413 and request.max_content_length:
        size_kb = request.max_content_length // 1024
        limit = f"{size_kb // 1024} MB" if size_kb >= 1024 else f"{size_kb} KB"
        message = _("The limit here is %(limit)s. Go back and choose a smaller file or a shorter text.", limit=limit)
    elif error.code == 429 and request.endpoint == "security.login":
        message = _("Wait a while, use a browser in which you have signed in before, or reset your password.")
    response = error_page(error.code or 500, message=message)
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _stale_form(error: CSRFError) -> Response:
    message = _("Nothing was changed. Go back, reload the page and send it again. Cookies must be on.")
    return error_page(400, _("This form has expired"), message)


def _refused(refusal: Refused) -> Response:
    return error_page(refusal.status, _("This could not be done"), refusal.message, refusal)


def _database_down(error: Exception) -> Response:
    log.error("the database did not answer: %s", str(getattr(error, "orig", error)).partition("\n")[0])
    return error_page(503)


def init_app(app: Flask) -> None:
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(CSRFError, _stale_form)
    app.register_error_handler(Refused, _refused)
    app.register_error_handler(NoSuchRow, lambda error: error_page(404))
    for trouble in (exc.OperationalError, exc.InterfaceError, exc.TimeoutError):
        app.register_error_handler(trouble, _database_down)
