"""Limits on guessing passwords and codes, and on making Kasir send mail."""

from collections.abc import Callable
from functools import cache
from typing import Any

from flask import Response, request, session

from cashier.core.errors import Refused
from cashier.core.references import digest
from cashier.parsing.identity import read_email
from cashier.web.rate_limits import by_address, by_visitor, limiter


def by_typed_email() -> str:
    try:
        return f"email:{digest(read_email(request.form.get('email', '')), length=20)}"
    except Refused:
        return by_address()


def by_pending_user() -> str:
    pending = session.get("tf_user_id")
    return f"pending:{digest(pending, length=20)}" if pending else by_visitor()


# The allowance by address is the wider one, because a mobile network puts many people behind each.
GUESSES, MAILS, CROWD = "10/15 minutes;60/day", "5/hour", "30/minute;300/hour"
LIMITS = {
    "login": [(CROWD, by_address), (GUESSES, by_typed_email)],
    "two_factor_token_validation": [(CROWD, by_address), (GUESSES, by_pending_user)],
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
        view = limiter.limit(allowance, key_func=key, methods=["POST"], deduct_when=deduct_when)(view)
    return view
