"""The page on which staff reset a lost second factor or email address, or change a customer's level."""

from flask import Blueprint, Response, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import SelectChoice, SelectField

from admin.notices import flash_done_or_proposed
from cashier.controls.permissions import Permission
from cashier.controls.policy import level_of, levels, policy
from cashier.parsing.identity import read_email
from cashier.users import access_recovery
from cashier.web.access import me, staff_only
from cashier.web.forms import ReadField, ReasonForm, refusals, render
from models.base import db
from models.proposals import Proposal
from models.users import User

blueprint = Blueprint("access", __name__, url_prefix="/customers/<int:user_id>/access")


class EmailForm(ReasonForm):
    email = ReadField(_l("New email address"), read_email)


class LevelChangeForm(ReasonForm):
    level_id = SelectField(_l("Level"), coerce=int)

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        starting_last = sorted(levels(), key=lambda level: level.is_starting)
        self.level_id.choices = [SelectChoice(str(level.id), level.name) for level in starting_last]


def _page(user_id: int, **sent: ReasonForm) -> Response:
    user = db.get_or_404(User, user_id)
    access_recovery.require_may_change(user, me())
    blank = {
        "factor_form": ReasonForm(formdata=None),
        "email_form": EmailForm(formdata=None),
        "level_form": LevelChangeForm(formdata=None, level_id=level_of(user).id),
    }
    return render("admin/access.html", person=user, hold_hours=policy().credentials_hold_hours, **blank | sent)


def _done(user_id: int, message: str, proposal: Proposal | None = None) -> ResponseReturnValue:
    flash_done_or_proposed(proposal, message)
    return redirect(url_for(".show", user_id=user_id))


@blueprint.get("")
@staff_only(Permission.OPERATE)
def show(user_id: int) -> ResponseReturnValue:
    return _page(user_id)


@blueprint.post("/second-factor")
@staff_only(Permission.OPERATE)
def reset_second_factor(user_id: int) -> ResponseReturnValue:
    form = ReasonForm()
    if form.validate_on_submit():
        proposal = access_recovery.reset_second_factor(user_id, str(form.reason.data), me())
        return _done(user_id, _("Two-step verification is reset, and they have been told."), proposal)
    return _page(user_id, factor_form=form)


@blueprint.post("/email")
@staff_only(Permission.OPERATE)
def change_email(user_id: int) -> ResponseReturnValue:
    form = EmailForm()
    if form.validate_on_submit():
        with refusals(form):
            proposal = access_recovery.change_email(user_id, form.email.value, str(form.reason.data), me())
            return _done(user_id, _("The email address is changed. Both addresses have been told."), proposal)
    return _page(user_id, email_form=form)


@blueprint.post("/level")
@staff_only(Permission.OPERATE)
def change_level(user_id: int) -> ResponseReturnValue:
    form = LevelChangeForm()
    if form.validate_on_submit():
        access_recovery.change_level(user_id, form.level_id.data, str(form.reason.data), me())
        return _done(user_id, _("The level is changed."))
    return _page(user_id, level_form=form)
