"""Administrators managing their colleagues."""

from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from cashier.controls.permissions import Permission, can
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import lock_where, transaction
from cashier.parsing.identity import read_email
from cashier.users.credentials import end_sessions
from cashier.users.invitations import add_staff, invite, role_row
from models.audit import Event
from models.base import db
from models.users import StaffRole, User, user_roles

IS_STAFF = User.id.in_(select(user_roles.c.user_id))


def members() -> Sequence[User]:
    query = select(User).where(IS_STAFF).options(selectinload(User.roles))
    return db.session.scalars(query.order_by(User.active.desc(), User.email)).all()


def invite_new(email: str, role: StaffRole, by: User) -> User:
    """Only a new address: a customer who became staff could no longer reach their own money."""
    known = db.session.scalar(select(User).where(func.lower(User.email) == read_email(email)))
    if known and known.is_staff:
        raise Refused(_("This person is on the staff list already."), "email", 409)
    if known:
        raise Refused(_("This address belongs to a customer. Staff need an address of their own."), "email", 409)
    return add_staff(email, role, by)


def invite_again(user_id: int, by: User) -> None:
    with transaction():
        user = _lock_colleague(user_id, by)
        if user.password or not user.active:
            raise Refused(_("This person has no open invitation."), status=409)
        invite(user)
        audit.record(Event.STAFF_CHANGED, by, customer_id=user.id, email=user.email, invited=True)


def change_role(user_id: int, role: StaffRole, by: User) -> None:
    with transaction():
        user = _lock_colleague(user_id, by)
        if user.role is not role:
            audit.record(
                Event.STAFF_CHANGED, by, customer_id=user.id, email=user.email, role=role, previous_role=user.role
            )
            user.roles = [role_row(role)]


def set_active(user_id: int, active: bool, by: User) -> None:
    with transaction():
        user = _lock_colleague(user_id, by)
        if user.active != active:
            user.active = active
            end_sessions(user)
            audit.record(Event.STAFF_CHANGED, by, customer_id=user.id, email=user.email, active=active)


def _lock_colleague(user_id: int, by: User) -> User:
    """Whoever makes a change stays an administrator, so there is always one.

    The lock stops two administrators removing each other at the same moment.
    """
    acquire(Lock.TEAM)
    db.session.expire_all()
    if not can(by, Permission.ADMINISTER):
        raise Refused(_("Only an administrator can do this to a member of staff."), status=403)
    if user_id == by.id:
        raise Refused(_("You cannot change your own access. Ask another administrator."), status=403)
    return lock_where(User, User.id == user_id, IS_STAFF)
