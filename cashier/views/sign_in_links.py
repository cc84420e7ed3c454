"""Opening a sign-in link."""

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from cashier.users import sign_in_links
from cashier.web import language, link_sessions
from cashier.web.access import public, visitor
from cashier.web.rate_limits import by_address, limiter

blueprint = Blueprint("sign_in_links", __name__)


@blueprint.get(f"{sign_in_links.PATH}/<token>")
@public
@limiter.limit("300/minute", key_func=by_address)
def enter(token: str) -> ResponseReturnValue:
    """Start the link's session. It always redirects, so the token is never a page's address or in a Referer."""
    link = sign_in_links.use(token) if request.method == "GET" else None  # a HEAD must not use it up
    signed_in = visitor()
    if link is None:
        flash(_("This link has expired or has been used. Go back to the app and try again."), "warning")
        return redirect(url_for("security.login"))
    if signed_in is None or signed_in.id != link.customer_id:
        link_sessions.start(link)
        language.remember(link.customer.language)  # for the sign-in page, where the customer counts as signed out
    return redirect(link.page)
