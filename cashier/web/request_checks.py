"""The checks that every page request passes before its view."""

import time
from collections.abc import Iterable

from flask import abort, flash, redirect, request, session, url_for
from flask_babel import gettext as _
from flask_security import logout_user
from werkzeug import Response
from werkzeug.routing import IntegerConverter, Map

from cashier.web import body_limits, language, link_sessions
from cashier.web.access import Audience, access_of, allows, visitor
from models.users import User

BIGINT_MAX = 2**63 - 1
STAFF_IDLE_SECONDS = 30 * 60
SEEN_AT, SECOND_FACTOR_SHOWN = "seen_at", "second_factor_shown"


class BigintConverter(IntegerConverter):
    regex = "[0-9]{1,19}"

    def __init__(self, url_map: Map, min: int | None = None, max: int = BIGINT_MAX) -> None:
        super().__init__(url_map, min=min, max=max)


def has_nul(pairs: Iterable[tuple[str, str]]) -> bool:
    """Return True if a name or value contains NUL, which PostgreSQL cannot store or compare."""
    return any("\0" in name or "\0" in value for name, value in pairs)


def is_on_this_site(target: str) -> bool:
    """Return True if a redirect to `target` stays on this site.

    Browsers read `//host` and `/\\host` as other sites, and skip tabs and newlines.
    """
    path = target.removeprefix(request.host_url.rstrip("/"))
    return path.startswith("/") and path.isprintable() and path[1:2] not in ("/", "\\")


def check_request() -> Response | None:
    user = visitor()
    language.follow(user)
    if user and not _keep_session(user):
        logout_user()
        flash(_("Your session has ended. Sign in again."), "info")
        user = None
    if user is None and (user := link_sessions.admit()):
        language.follow_without_saving(user)
    access = access_of(request.endpoint)
    if not allows(access, user):
        if user or access is None:
            abort(403)
        if link_sessions.is_present():
            flash(
                _("For this, sign in with your own password. If you have none yet, use “Forgot your password?”."),
                "info",
            )
        here = request.full_path.removesuffix("?") if request.method == "GET" else None
        return redirect(url_for("security.login", next=here))
    if user and user.closed_at and access is Audience.CUSTOMER and not _reads_own_records():
        return redirect(url_for("own_data.show"))
    if request.is_json:
        abort(415)
    body_limits.prepare_to_read(is_staff=bool(user and user.is_staff))
    file_names = ((name, file.filename or "") for name, file in request.files.items(multi=True))
    if has_nul(request.form.items(multi=True)) or has_nul(file_names):
        abort(400)
    targets = request.args.getlist("next") + request.form.getlist("next")
    if not all(is_on_this_site(target) for target in targets if target):
        abort(400)
    return None


def _reads_own_records() -> bool:
    """Return True for the pages that a closed customer can still open: history, statements, receipts and their data."""
    is_receipt = request.method == "GET" and "reference" in (request.view_args or {}) and "/fixed/" not in request.path
    return is_receipt or request.blueprint in ("history", "statement", "own_data")


def _keep_session(user: User) -> bool:
    idle_seconds = time.time() - session.get(SEEN_AT, 0)
    if user.is_staff and (idle_seconds > STAFF_IDLE_SECONDS or not session.get(SECOND_FACTOR_SHOWN)):
        return False
    # A page that refreshes itself does not show that a person is there.
    if idle_seconds > 60 and "X-Live-Refresh" not in request.headers:
        session[SEEN_AT] = time.time()
    return True
