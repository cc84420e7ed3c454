"""Limits on guessing passwords and codes, and on making Kasir send mail."""

from collections.abc import Callable
from functools import cache
from typing import Any

from flask import Response, request, session

from cashier.core.errors import Refused
from cashier.core.references import digest
from cashier.parsing.identity import read_email
from cashier.users.credentials import user_by_email
from cashier.web.rate_limits import by_address, by_visitor, limiter
from cashier.web.sign_in import known_browsers
from models.users import User


def by_typed_email() -> str:
    try:
        return f"email:{digest(read_email(request.form.get('email', '')), length=20)}"
    except Refused:
        return by_address()


def _typed_user() -> User | None:
    try:
        return user_by_email(read_email(request.form.get("email", "")))
    except Refused:
        return None


def _known_browser(user: User | None) -> str | None:
    browser_id = user and known_browsers.browser_id(user)
    return f"browser:{browser_id}" if browser_id else None


def by_browser_or_address() -> str:
    return _known_browser(_typed_user()) or by_address()


def by_browser_or_password() -> str:
    """Count a known browser alone, and all other guesses at one password together. A new password starts afresh."""
    user = _typed_user()
    return _known_browser(user) or f"{by_typed_email()}:{digest(user and user.password, length=20)}"


def by_pending_user() -> str:
    pending = session.get("tf_user_id")
    return f"pending:{digest(pending, length=20)}" if pending else by_visitor()


# The allowance by address is the wider one, because a mobile network puts many people behind each.
GUESSES, MAILS, CROWD = "10/15 minutes;60/day", "5/hour", "30/minute;300/hour"
LIMITS = {
    "login": [(CROWD, by_browser_or_address), (GUESSES, by_browser_or_password)],
    "two_factor_token_validation": [(CROWD, by_address), (GUESSES, by_pending_user)],
    "mf_recovery": [(CROWD, by_address), (GUESSES, by_pending_user)],
    "mf_recovery_codes": [(MAILS, by_visitor)],
    "verify": [(GUESSES, by_visitor)],
    "change_password": [(GUESSES, by_visitor)],
    "change_email": [(MAILS, by_visitor)],
    "register": [("10/minute;60/hour", by_address), ("10/hour", by_typed_email)],
    "forgot_password": [("10/minute;60/hour", by_address), (MAILS, by_typed_email)],
    "send_confirmation": [("10/minute;60/hour", by_address), (MAILS, by_typed_email)],
    "reset_password": [(CROWD, by_address)],
}


def _was_wrong(response: Response) -> bool:
    return response.status_code == 422


@cache  # the limiter outlives an app, and would count each request again for each app built
def throttled(name: str, view: Callable[..., Any]) -> Callable[..., Any]:
    for allowance, key in LIMITS.get(name, []):
        deduct_when = _was_wrong if allowance == GUESSES else None
        scope = "second factor" if key is by_pending_user else name  # both kinds of code draw on one allowance
        view = limiter.shared_limit(allowance, scope, key_func=key, methods=["POST"], deduct_when=deduct_when)(view)
    return view
