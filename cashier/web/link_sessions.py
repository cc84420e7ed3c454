"""The limited session that a sign-in link starts.

Flask-Login does not know about it. Its customer is the visitor only in a view marked `open_to_links`. Every other view
treats them as signed out, and so sends them to sign in with their own credentials.
"""

from flask import current_app, g, request, session

from cashier.users import sign_in_links
from models.sign_in_links import SignInLink
from models.users import User

LINK = "sign_in_link"


def start(link: SignInLink) -> None:
    session.clear()  # the browser may hold someone else's session, or a sign-in that waits for its code
    session[LINK] = link.digest


def is_present() -> bool:
    return LINK in session


def admit() -> User | None:
    """Make the link's customer this request's visitor, if the view allows that and the session is still valid."""
    methods = getattr(current_app.view_functions.get(request.endpoint or ""), "link_methods", ())
    if not is_present() or ("GET" if request.method == "HEAD" else request.method) not in methods:
        return None
    customer = g.link_customer = sign_in_links.customer_of(session[LINK])
    if customer is None:
        del session[LINK]
    return customer


def end() -> None:
    """End the link's session, in the database too, so that a copy of the cookie stops working."""
    if digest := session.pop(LINK, None):
        sign_in_links.end_session(digest)
