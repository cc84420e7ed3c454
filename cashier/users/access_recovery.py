"""Staff restoring someone's sign-in, or changing what a customer may do."""

from flask_babel import gettext as _

from cashier.controls import first_setup, two_person
from cashier.controls.permissions import Permission, can
from cashier.controls.policy import level_of
from cashier.core.errors import Refused
from cashier.core.references import digest
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock, lock_customers, transaction
from cashier.mail import outbox
from cashier.parsing.identity import read_email
from cashier.users.credentials import end_sessions, lock_email, record_change
from cashier.users.invitations import invite
from cashier.users.staff import lock_member
from models.audit import Event
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import Level, User


def require_may_change(user: User, by: User) -> None:
    if user.erased_at:
        raise Refused(_("This customer's data has been erased, so they must register again."), status=409)
    if user.id == by.id:
        raise Refused(_("You cannot change your own access. Ask another administrator."), status=403)
    if user.is_staff and not can(by, Permission.ADMINISTER):
        raise Refused(_("Only an administrator can do this to a member of staff."), status=403)


def reset_second_factor(user_id: int, reason: str, by: User) -> Proposal | None:
    """Propose to reset the second factor. It takes two people, because the password alone then opens the account."""
    with transaction():
        user = _lock_user(user_id, by)
        if not user.tf_totp_secret:
            raise Refused(_("Two-step verification is not switched on for this person."), status=409)
        return _reset_or_propose(user, None, reason, by)


def change_email(user_id: int, email: str, reason: str, by: User) -> Proposal | None:
    """Propose a new email address. It takes two people, because its mailbox can set a new password."""
    email = read_email(email)
    with transaction():
        user = _lock_user(user_id, by)
        _require_free(email)
        return _reset_or_propose(user, email, reason, by)


def reset_from_host(staff_email: str, new_email: str | None) -> User:
    """Give a member of staff a new address, or without one reset their second factor. It needs no second person."""
    with transaction():
        user = lock_member(staff_email)
        _reset(user, new_email and read_email(new_email), "kasir staff reset", None)
    return user


def _reset_or_propose(user: User, new_email: str | None, reason: str, by: User) -> Proposal | None:
    if first_setup.may_act_alone(by):
        _reset(user, new_email, reason, by)
        if user.is_staff and user.id != by.person_id:
            user.sponsor_id = by.person_id
        return None
    old, new = ({"email": user.email}, {"email": new_email}) if new_email else ({}, {})
    subject_id = two_person.subject_id_for(f"{'email' if new_email else 'second factor'} of {user.id}")
    return two_person.propose(
        ProposalKind.ACCESS_RESET, subject_id, user.id, by, reason, old=old, new=new, digest=_digest(user, new_email)
    )


def _digest(user: User, new_email: str | None) -> str:
    """Return a digest of what the reset replaces, so that the proposal lapses if the user changes that meanwhile."""
    return digest(user.email if new_email else user.tf_totp_secret, length=8)


def describe(proposal: Proposal) -> two_person.Summary:
    title = _("Replace an email address") if proposal.terms["new"] else _("Reset two-step verification")
    phone = proposal.customer and proposal.customer.phone
    return two_person.Summary(title, f"/admin/customers/{proposal.customer_id}", proposal.terms | {"call_back": phone})


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        proposal = two_person.accept(ProposalKind.ACCESS_RESET, proposal_id, by)
        if proposal is None:
            return
        user, new_email = lock(User, proposal.customer_id or 0), proposal.terms["new"].get("email")
        two_person.require_unchanged(proposal.terms["digest"], _digest(user, new_email))
        _reset(user, new_email, proposal.reason, by)


def _reset(user: User, new_email: str | None, reason: str, by: User | None) -> None:
    if new_email:
        _replace_email(user, new_email, reason, by)
    else:
        _remove_second_factor(user, reason, by)
    end_sessions(user)


def _remove_second_factor(user: User, reason: str, by: User | None) -> None:
    user.tf_primary_method = user.tf_totp_secret = user.tf_last_counter = None
    record_change(user, Event.SECOND_FACTOR_CHANGED, by, enabled=False, reason=reason)


def _require_free(email: str) -> None:
    if lock_email(email):
        raise Refused(_("This email address already has an account."), "email", 409)


def _replace_email(user: User, email: str, reason: str, by: User | None) -> None:
    _require_free(email)
    old_email, user.email = user.email, email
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
    lock_customers([user_id])  # an approval under way either sees the credentials change or is already done
    user = lock(User, user_id)
    require_may_change(user, by)
    return user
