"""Staff restoring someone's way in, or changing what a customer may do."""

from flask_babel import gettext as _

from cashier.controls.permissions import Permission, can
from cashier.controls.policy import level_of
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock, lock_customers, transaction
from cashier.mail import outbox
from cashier.parsing.identity import read_email
from cashier.users.credentials import end_sessions, lock_email, record_change
from cashier.users.invitations import invite
from models.audit import Event
from models.base import db
from models.users import Level, User


def require_may_change(user: User, by: User) -> None:
    if user.id == by.id:
        raise Refused(_("You cannot change your own access. Ask another administrator."), status=403)
    if user.is_staff and not can(by, Permission.ADMINISTER):
        raise Refused(_("Only an administrator can do this to a member of staff."), status=403)


def reset_second_factor(user_id: int, reason: str, by: User) -> None:
    with transaction():
        user = _lock_user(user_id, by)
        if not user.tf_totp_secret:
            raise Refused(_("Two-step verification is not switched on for this person."), status=409)
        user.tf_primary_method = user.tf_totp_secret = user.tf_last_counter = None
        end_sessions(user)
        record_change(user, Event.SECOND_FACTOR_CHANGED, by, enabled=False, reason=reason)


def change_email(user_id: int, email: str, reason: str, by: User) -> None:
    email = read_email(email)
    with transaction():
        user = _lock_user(user_id, by)
        if lock_email(email):
            raise Refused(_("This email address already has an account."), "email", 409)
        old_email, user.email = user.email, email
        end_sessions(user)
        record_change(user, Event.EMAIL_CHANGED, by, old_email=old_email, email=email, reason=reason)
        outbox.queue_private(user.id, "credentials_changed", old_email, event=Event.EMAIL_CHANGED, at=now())
        if not user.password:
            invite(user)


def change_level(user_id: int, level_id: int, reason: str, by: User) -> None:
    with transaction():
        user = _lock_user(user_id, by)
        if user.is_staff:
            raise Refused(_("Staff have a role, not a level."))
        old, new = level_of(user), db.session.get_one(Level, level_id)
        if old is not new:
            user.level = new
            audit.record(Event.LEVEL_CHANGED, by, customer_id=user.id, old=old.name, new=new.name, reason=reason)


def _lock_user(user_id: int, by: User) -> User:
    lock_customers([user_id])  # an approval under way either sees the new hold or is already done
    user = lock(User, user_id)
    require_may_change(user, by)
    return user
