"""Recognising a browser in which someone has signed in before, so that a stranger's guesses cannot lock them out.

The cookie signs nobody in. It only gives that browser its own allowance of wrong passwords. It is signed together with
the password's hash, so a new password voids every cookie that the old one earned.
"""

import secrets
from datetime import timedelta

from flask import Response, after_this_request, current_app, request, url_for
from itsdangerous import BadData, URLSafeTimedSerializer

from cashier.core.references import digest
from models.users import User

LIFETIME = timedelta(days=365)


def remember(user: User) -> None:
    name, value = _cookie_name(user), _serializer(user).dumps(secrets.token_hex(8))

    @after_this_request
    def set_cookie(response: Response) -> Response:
        is_https, path = current_app.config["SESSION_COOKIE_SECURE"], url_for("security.login")
        response.set_cookie(name, value, LIFETIME, path=path, secure=is_https, httponly=True, samesite="Lax")
        return response


def browser_id(user: User) -> str | None:
    """Return this browser's id if the user has signed in here with their present password."""
    try:
        return str(_serializer(user).loads(request.cookies.get(_cookie_name(user), ""), LIFETIME.days * 86_400))
    except BadData:
        return None


def _cookie_name(user: User) -> str:
    return f"browser-{digest(user.email.lower(), length=8)}"  # several people may share a browser


def _serializer(user: User) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(str(current_app.secret_key), salt=f"known browser {user.id} {user.password}")
