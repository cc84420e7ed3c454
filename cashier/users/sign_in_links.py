"""One-use links that open Kasir's pages as a customer. cashier.web.link_sessions limits what their sessions can do."""

import hashlib
import secrets
from datetime import datetime, timedelta

from flask_babel import gettext as _
from sqlalchemy import select, update

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import NoSuchRow, transaction
from cashier.mail.outbox import absolute_url
from models.api import ApiKey, KeyState
from models.audit import Event
from models.base import db
from models.sign_in_links import SignInLink
from models.users import User

PATH = "/enter"
LINK_LIFE = timedelta(minutes=1)
SESSION_LIFE = timedelta(hours=1)
# Checked when the link is used, and on every request of its session.
_STILL_HOLDS = (
    User.id == SignInLink.customer_id,
    User.fs_uniquifier == SignInLink.session_key,
    User.active,
    ~User.roles.any(),
    ApiKey.id == SignInLink.api_key_id,
    ApiKey.state == KeyState.ACTIVE,
)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def issue(customer_id: int, page: str, key: ApiKey) -> tuple[str, datetime]:
    """Return a new link and when it expires. The caller has opened the transaction and checked the page."""
    customer = db.session.get(User, customer_id)
    if customer is None or customer.is_staff:
        raise NoSuchRow("Customer")
    if not customer.active:
        raise Refused(_("This customer has been deactivated."), "customer_id", 409, code="customer_inactive")
    token, expires_at = secrets.token_urlsafe(32), now() + LINK_LIFE
    db.session.add(
        SignInLink(
            digest=_digest(token),
            customer_id=customer.id,
            session_key=customer.fs_uniquifier,
            api_key_id=key.id,
            page=page,
            expires_at=expires_at,
        )
    )
    audit.record(Event.SIGN_IN_LINK_MADE, customer_id=customer.id)
    return absolute_url(f"{PATH}/{token}"), expires_at


def use(token: str) -> SignInLink | None:
    """Start the link's session, or return None. One conditional update claims the link, so only one racer succeeds."""
    is_unused = (SignInLink.session_ends_at.is_(None), SignInLink.expires_at > now())
    claim = update(SignInLink).where(SignInLink.digest == _digest(token), *is_unused, *_STILL_HOLDS)
    with transaction():
        used = claim.values(session_ends_at=now() + SESSION_LIFE).returning(SignInLink.id, ApiKey.name)
        if (row := db.session.connection().execute(used).first()) is None:
            return None
        link = db.session.get_one(SignInLink, row.id)
        audit.record(Event.SIGNED_IN_BY_LINK, customer_id=link.customer_id, api_key=row.name)
    return link


def customer_of(digest: str) -> User | None:
    """Return the customer of a link's session, or None once the session has ended."""
    is_running = (SignInLink.digest == digest, SignInLink.session_ends_at > now())
    return db.session.scalar(select(User).where(*is_running, *_STILL_HOLDS))


def end_session(digest: str) -> None:
    with transaction():
        db.session.execute(update(SignInLink).filter_by(digest=digest).values(session_ends_at=now()))
