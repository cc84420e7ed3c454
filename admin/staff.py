"""The staff list."""

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import lazy_pgettext
from sqlalchemy import select
from wtforms import RadioField, SelectChoice

from admin.notices import flash_done_or_proposed
from cashier.controls.permissions import Permission
from cashier.parsing.identity import read_email
from cashier.users import staff
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReadField, refusals, render
from models.base import db
from models.proposals import Proposal
from models.users import StaffRole, User

blueprint = Blueprint("staff", __name__, url_prefix="/staff")

ROLE_NAMES = {
    StaffRole.SUPPORT: lazy_pgettext("role", "Support"),
    StaffRole.OPERATIONS: lazy_pgettext("role", "Operations"),
    StaffRole.FINANCE: lazy_pgettext("role", "Finance"),
    StaffRole.ADMINISTRATOR: lazy_pgettext("role", "Administrator"),
}
ROLE_HINTS = {
    StaffRole.SUPPORT: _l("Reads, and changes nothing."),
    StaffRole.OPERATIONS: _l("Also manages accounts and verifications, and can pause."),
    StaffRole.FINANCE: _l("Also approves money, overrides the rate, exports and resumes."),
    StaffRole.ADMINISTRATOR: _l("Also changes settings and staff."),
}


class RoleForm(Form):
    role = RadioField(
        _l("Role"), choices=[SelectChoice(*pair) for pair in ROLE_NAMES.items()], default=StaffRole.SUPPORT
    )


class InvitationForm(RoleForm):
    email = ReadField(_l("Email"), read_email)


def _done(message: str, proposal: Proposal | None = None) -> ResponseReturnValue:
    flash_done_or_proposed(proposal, message)
    return redirect(url_for(".members"))


@blueprint.route("", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def members() -> ResponseReturnValue:
    form = InvitationForm()
    if form.validate_on_submit():
        with refusals(form):
            proposal = staff.invite_new(form.email.value, StaffRole(form.role.data), me())
            return _done(_("The invitation is on its way."), proposal)
    return render("admin/staff/list.html", form=form, members=staff.members(), names=ROLE_NAMES, hints=ROLE_HINTS)


@blueprint.route("/<int:user_id>", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def member(user_id: int) -> ResponseReturnValue:
    user = db.one_or_404(select(User).where(User.id == user_id, staff.IS_STAFF))
    form = RoleForm(role=user.role)
    if form.validate_on_submit():
        proposal = staff.change_role(user_id, StaffRole(form.role.data), me())
        return _done(_("The role is changed."), proposal)
    return render("admin/staff/member.html", form=form, member=user, hints=ROLE_HINTS)


@blueprint.post("/<int:user_id>/deactivate")
@staff_only(Permission.ADMINISTER)
def deactivate(user_id: int) -> ResponseReturnValue:
    staff.deactivate(user_id, me())
    return _done(_("They are signed out and can no longer sign in."))


@blueprint.post("/<int:user_id>/reactivate")
@staff_only(Permission.ADMINISTER)
def reactivate(user_id: int) -> ResponseReturnValue:
    proposal = staff.reactivate(user_id, me())
    return _done(_("They can sign in again."), proposal)


@blueprint.post("/<int:user_id>/invite")
@staff_only(Permission.ADMINISTER)
def invite_again(user_id: int) -> ResponseReturnValue:
    staff.invite_again(user_id, me())
    return _done(_("The invitation is on its way."))
