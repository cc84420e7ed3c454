"""What signs a person in: their address, their second factor, and what follows when either changes."""

import secrets
from typing import Any

from sqlalchemy import func, select

from cashier import audit, mail
from cashier.locks import Lock, hold
from cashier.times import now
from models.audit import Event
from models.base import db
from models.users import User

AUTHENTICATOR = "authenticator"


def lock_email(email: str) -> User | None:
    """The address's owner, if any. Until commit nobody else can take it, so a double tap makes one user."""
    hold(Lock.EMAIL, email)
    return db.session.scalar(select(User).where(func.lower(User.email) == email))


def new_session_key() -> str:
    return secrets.token_hex(16)


def end_sessions(user: User) -> None:
    """Also voids every emailed link and every sign-in that is waiting for its code."""
    user.fs_uniquifier = new_session_key()


def record_change(user: User, event: Event, by: User | None, **details: Any) -> None:
    """Stamp, audit and announce a changed password, email or second factor. Needs an open transaction."""
    user.credentials_changed_at = now()
    audit.record(event, by, customer_id=user.id, **details)
    mail.queue(user.id, "credentials_changed", event=event, at=now())
