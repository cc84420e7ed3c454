"""Putting mail in the outbox."""

from typing import Any

from cashier.database import append
from cashier.times import now
from cashier.wake import wake
from models.mail import Mail


def queue(user_id: int, template: str, **context: Any) -> None:
    """Send templates/mail/<template>.html after commit, in the user's language. The context is stored as JSON."""
    append(Mail, user_id=user_id, template=template, context=context, due_at=now())
    wake("mail")
