"""A user's email address, password and second factor, and what happens when one of them changes."""

import secrets
from typing import Any

from flask_security import hash_password, verify_password
from flask_security.proxies import _security
from passlib.exc import PasswordSizeError
from sqlalchemy import func, select

from cashier.core.times import now
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.mail import outbox
from cashier.users import recovery_codes
from models.audit import Event
from models.base import db
from models.users import User

AUTHENTICATOR = "authenticator"


def lock_email(email: str) -> User | None:
    """Lock an email address and return its owner, if any.

    Nobody else can take the address until commit, so a double tap makes one user.
    """
    acquire(Lock.EMAIL, email)
    return user_by_email(email)


def user_by_email(email: str) -> User | None:
    return db.session.scalar(select(User).where(func.lower(User.email) == email))


def password_is_right(user: User, text: str) -> bool:
    try:
        return bool(user.password and verify_password(_security.password_util.normalize(text), user.password))
    except PasswordSizeError:
        return False


def hashed_password(password: str) -> str:
    return hash_password(_security.password_util.normalize(password))


def new_session_key() -> str:
    return secrets.token_hex(16)


def end_sessions(user: User) -> None:
    """End the user's sessions. This also voids every emailed link, and every sign-in that is waiting for its code."""
    user.fs_uniquifier = new_session_key()


def record_change(user: User, event: Event, by: User | None, **details: Any) -> None:
    """Record a change of password, email or second factor, and mail the user about it. Needs an open transaction."""
    user.credentials_changed_at = now()
    if event is Event.SECOND_FACTOR_CHANGED:
        recovery_codes.replace_all(user, [])
    audit.record(event, by, customer_id=user.id, **details)
    outbox.queue(user.id, "credentials_changed", event=event, at=now())
