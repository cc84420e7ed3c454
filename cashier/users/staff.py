"""Administrators managing their colleagues."""

from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from cashier.controls import first_setup, two_person
from cashier.controls.permissions import PERMISSIONS, Permission, can
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import lock_where, transaction
from cashier.parsing.identity import read_email
from cashier.users.credentials import end_sessions, lock_email
from cashier.users.invitations import give_role, invite, role_row
from models.audit import Event
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import StaffRole, User, user_roles

IS_STAFF = User.id.in_(select(user_roles.c.user_id))


def members() -> Sequence[User]:
    query = select(User).where(IS_STAFF).options(selectinload(User.roles))
    return db.session.scalars(query.order_by(User.active.desc(), User.email)).all()


def invite_new(email: str, role: StaffRole, by: User) -> Proposal | None:
    """Invite a colleague, or return the proposal to do so. An administrator who invites alone becomes their sponsor."""
    email = read_email(email)
    with transaction():
        _require_new(email)
        if _takes_two(role, by):
            return _propose(email, None, role, by)
        give_role(email, role, by).sponsor_id = by.person_id
    return None


def _require_new(email: str) -> None:
    """Refuse an address that is in use. A customer who became staff could no longer reach their own money."""
    known = lock_email(email)
    if known and known.is_staff:
        raise Refused(_("This person is on the staff list already."), "email", 409)
    if known:
        raise Refused(_("This address belongs to a customer. Staff need an address of their own."), "email", 409)


def invite_again(user_id: int, by: User) -> None:
    with transaction():
        user = _lock_colleague(user_id, by)
        if user.password or not user.active:
            raise Refused(_("This person has no open invitation."), status=409)
        invite(user)
        audit.record(Event.STAFF_INVITED, by, customer_id=user.id, email=user.email, role=user.role)


def change_role(user_id: int, role: StaffRole, by: User) -> Proposal | None:
    with transaction():
        user = _lock_colleague(user_id, by)
        if user.role is role:
            return None
        is_promotion = not PERMISSIONS[role] <= PERMISSIONS[user.role or StaffRole.SUPPORT]
        if is_promotion and _takes_two(role, by):
            return _propose(user.email, user, role, by)
        _set_role(user, role, by)
        if not is_promotion:
            two_person.lapse_where(Proposal.proposed_by_id == user.id)
    return None


def deactivate(user_id: int, by: User) -> None:
    with transaction():
        user = _lock_colleague(user_id, by)
        _set_active(user, False, by)
        two_person.lapse_where(Proposal.proposed_by_id == user.id)


def reactivate(user_id: int, by: User) -> Proposal | None:
    with transaction():
        user = _lock_colleague(user_id, by)
        if not user.active and user.role and _takes_two(user.role, by):
            return _propose(user.email, user, user.role, by, reactivates=True)
        if not user.active and user.id != by.person_id:  # this administrator may control a former colleague's mailbox
            user.sponsor_id = user.sponsor_id or by.person_id
        _set_active(user, True, by)
    return None


def confirm_as_separate_person(email: str) -> User:
    """Make a member of staff count as a second person from now on. This is for a command on the host."""
    with transaction():
        user = lock_member(email)
        audit.record(Event.STAFF_CHANGED, customer_id=user.id, email=user.email, separate_person=True)
        user.sponsor_id = None
    return user


def lock_member(email: str) -> User:
    user = lock_email(read_email(email))
    if user is None or not user.is_staff:
        raise Refused(_("No member of staff has this email address."), "email")
    return user


def _takes_two(role: StaffRole, by: User) -> bool:
    return Permission.MOVE_MONEY in PERMISSIONS[role] and not first_setup.may_act_alone(by)


def _access_of(user: User | None) -> dict[str, object]:
    return {"role": user and user.role, "active": bool(user and user.active)}


def _propose(email: str, user: User | None, role: StaffRole, by: User, *, reactivates: bool = False) -> Proposal:
    new = {"role": role, "active": reactivates or user is None or user.active}
    subject_id, user_id = two_person.subject_id_for(email), user.id if user else None
    return two_person.propose(
        ProposalKind.STAFF_ROLE, subject_id, user_id, by, "", email=email, old=_access_of(user), new=new
    )


def describe(proposal: Proposal) -> two_person.Summary:
    old, new = proposal.terms["old"], proposal.terms["new"]
    changed = {name: value for name, value in new.items() if value != old[name]}
    details = {"email": proposal.terms["email"], "old": old, "new": changed} | (
        {} if "role" in changed else {"role": new["role"]}
    )
    return two_person.Summary(_("Let a colleague move money, and count as a second person"), "/admin/staff", details)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        acquire(Lock.TEAM)
        proposal = two_person.accept(ProposalKind.STAFF_ROLE, proposal_id, by)
        if proposal is None:
            return
        email, new = proposal.terms["email"], proposal.terms["new"]
        user = lock_email(email)
        two_person.require_unchanged(
            [proposal.customer_id, proposal.terms["old"]], [user and user.id, _access_of(user)]
        )
        if user is None:
            give_role(email, StaffRole(new["role"]), by)
        else:
            _set_role(user, StaffRole(new["role"]), by)
            _set_active(user, new["active"], by)
            user.sponsor_id = None


def _set_role(user: User, role: StaffRole, by: User) -> None:
    if user.role is not role:
        audit.record(Event.STAFF_CHANGED, by, customer_id=user.id, email=user.email, role=role, previous_role=user.role)
        user.roles = [role_row(role)]


def _set_active(user: User, active: bool, by: User) -> None:
    if user.active != active:
        user.active = active
        end_sessions(user)
        audit.record(Event.STAFF_CHANGED, by, customer_id=user.id, email=user.email, active=active)


def _lock_colleague(user_id: int, by: User) -> User:
    """Lock and return a colleague for an administrator to change.

    Administrators cannot change themselves, so one always remains. The lock stops two administrators from removing each
    other at the same moment.
    """
    acquire(Lock.TEAM)
    db.session.expire_all()
    if not can(by, Permission.ADMINISTER):
        raise Refused(_("Only an administrator can do this to a member of staff."), status=403)
    if user_id == by.id:
        raise Refused(_("You cannot change your own access. Ask another administrator."), status=403)
    return lock_where(User, User.id == user_id, IS_STAFF)
