"""What a broker's CRM may do to customers. Each function runs inside its caller's transaction.

It can never change an email address, a password, a verified name or phone, or an id that it has given. So a stolen key
cannot turn one customer's account into another person's.
"""

from collections.abc import Mapping

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.core.errors import Refused
from cashier.db import audit, locks
from cashier.db.queries import any_row
from cashier.db.transactions import NoSuchRow, lock, lock_customers
from cashier.users import invitations
from cashier.users.credentials import lock_email
from cashier.users.staff import IS_STAFF
from models.audit import Event
from models.base import db
from models.users import User

EDITABLE = ("external_id", "partner_code", "language")


def customer(customer_id: int) -> User:
    """Return the customer with this id. Staff are not customers."""
    found = db.session.scalar(select(User).where(User.id == customer_id, ~IS_STAFF))
    if found is None:
        raise NoSuchRow("Customer")
    return found


def create(email: str, details: Mapping[str, str | None], *, invite: bool) -> User:
    """Make a customer without a password. Only a link sent to their address can set one."""
    _require_free(details.get("external_id"))
    if lock_email(email):
        raise Refused(_("This email address already has an account."), "email", 409, code="email_taken")
    user = invitations.new_user(email, **details)
    audit.record(Event.REGISTERED, None, customer_id=user.id, reference=None, **details)
    if invite:
        invitations.invite(user)
    return user


def update(customer_id: int, details: Mapping[str, str | None]) -> User:
    lock_customers([customer_id])
    user = lock(User, customer(customer_id).id)
    if user.erased_at:
        raise NoSuchRow("Customer")
    new = {name: details[name] for name in EDITABLE if name in details and details[name] != getattr(user, name)}
    if "external_id" in new:
        if user.external_id:
            message = _("This customer has a CRM id already, and it cannot be changed.")
            raise Refused(message, "external_id", 409, code="external_id_locked")
        _require_free(new["external_id"])
    if new:
        old = {name: getattr(user, name) for name in new}
        audit.record(Event.CUSTOMER_EDITED, customer_id=user.id, old=old, new=new)
        for name, value in new.items():
            setattr(user, name, value)
    return user


def _require_free(external_id: str | None) -> None:
    if external_id:
        locks.acquire(locks.Lock.EXTERNAL_ID, external_id)
        if any_row(User.external_id == external_id):
            raise Refused(_("Another customer has this CRM id."), "external_id", 409, code="external_id_taken")
