"""Putting mail in the outbox, and the links that go in it."""

import json
from typing import Any

from flask_security.recoverable import generate_reset_password_token

from cashier.core.settings import settings
from cashier.core.times import in_seconds, now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import append
from models.base import db
from models.mail import Mail
from models.users import User


def queue(user_id: int, template: str, delay_seconds: float = 0, /, **context: Any) -> None:
    """Send templates/mail/<template>.html after commit, in the user's language. The context is stored as JSON."""
    append(Mail, user_id=user_id, template=template, context=context, due_at=in_seconds(delay_seconds))
    if not delay_seconds:
        enqueue("mail")


def queue_private(user_id: int, template: str, recipient: str, **secrets: Any) -> None:
    """Queue a mail to this exact address. Its context is stored encrypted, and erased once the mail is sent."""
    secret_context = json.dumps(secrets, default=str)
    db.session.add(
        Mail(user_id=user_id, template=template, recipient=recipient, secret_context=secret_context, due_at=now())
    )
    enqueue("mail")


def absolute_url(path: str) -> str:
    """Return the path's full address. It is built from BASE_URL, because a request's sender chooses its Host header."""
    return f"{settings().base_url}/{path.lstrip('/')}"


def set_password_link(user: User) -> str:
    token = generate_reset_password_token(user)  # type: ignore[no-untyped-call]
    return absolute_url(f"/reset/{token}")
