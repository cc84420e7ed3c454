"""Making staff and customers without the registration page, and inviting them."""

from flask_babel import gettext as _
from passlib.totp import TOTP
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import transaction
from cashier.mail import outbox
from cashier.parsing.identity import read_email
from cashier.users.credentials import AUTHENTICATOR, end_sessions, hashed_password, lock_email, new_session_key
from models.accounts import Account
from models.audit import Event
from models.base import db
from models.users import Role, StaffRole, User


def add_staff(email: str, role: StaffRole, password: str | None = None, totp_secret: str | None = None) -> User:
    """Give a new or existing user this one role, for a command on the host. The user then counts as a second person."""
    with transaction():
        return give_role(read_email(email), role, None, password, totp_secret)


def give_role(
    email: str, role: StaffRole, by: User | None, password: str | None = None, totp_secret: str | None = None
) -> User:
    """Make this address a member of staff, and invite them if they have no password. Needs an open transaction."""
    user = lock_email(email) or new_user(email)
    if not user.is_staff and any_row(Account.customer_id == user.id):
        raise Refused(_("This address belongs to a customer. Staff need an address of their own."), "email", 409)
    if not user.confirmed_at:
        user.password = None  # whoever chose it never proved that the address is theirs
    if password:
        user.password, user.confirmed_at = hashed_password(password), user.confirmed_at or now()
    if totp_secret:
        user.tf_primary_method, user.tf_totp_secret = AUTHENTICATOR, TOTP(key=totp_secret).to_json()
    event = Event.STAFF_CHANGED if user.password else Event.STAFF_INVITED
    audit.record(event, by, customer_id=user.id, email=email, role=role, previous_role=user.role)
    user.roles, user.active, user.sponsor_id = [role_row(role)], True, None
    end_sessions(user)  # a customer's session has shown no second factor
    if not user.password:
        invite(user)
    return user


def invite(user: User) -> None:
    """Email a link that sets the password and confirms the address. Needs an open transaction."""
    outbox.queue(user.id, "invitation")


def create_customer(email: str, password: str, language: str = "id") -> User:
    """Create a customer whose address counts as confirmed."""
    email = read_email(email)
    with transaction():
        if lock_email(email):
            raise Refused(_("This email address already has an account."), "email", 409)
        user = new_user(email)
        user.password, user.confirmed_at, user.language = hashed_password(password), now(), language
        audit.record(Event.REGISTERED, customer_id=user.id)
    return user


def new_user(email: str, **columns: str | None) -> User:
    user = User(email=email, fs_uniquifier=new_session_key(), **columns)
    db.session.add(user)
    db.session.flush()
    return user


def role_row(role: StaffRole) -> Role:
    db.session.execute(insert(Role).values(name=role).on_conflict_do_nothing())
    return db.session.scalars(select(Role).where(Role.name == role)).one()
