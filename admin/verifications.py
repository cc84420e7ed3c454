"""The queue of identities to check."""

from flask import Blueprint, Response, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import joinedload
from wtforms import SelectChoice, SelectField

from admin.notices import flash_result
from cashier.controls.permissions import Permission
from cashier.controls.policy import is_verified_level, levels
from cashier.users import verification as verifications
from cashier.users.verification import Photo
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReasonForm, render
from cashier.web.paging import paginate
from models.verifications import Verification
from models.verifications import VerificationState as State

blueprint = Blueprint("verifications", __name__, url_prefix="/verifications")


class ApprovalForm(Form):
    level_id = SelectField(_l("Level"), coerce=int)

    def __init__(self) -> None:
        super().__init__()
        offered = sorted(filter(is_verified_level, levels()), key=lambda level: level.is_starting)
        self.level_id.choices = [SelectChoice(str(level.id), level.name) for level in offered]


@blueprint.get("")
@staff_only(Permission.VIEW)
def queue() -> ResponseReturnValue:
    state = next(
        (each for each in (State.PROVISIONAL, State.APPROVED, State.REJECTED) if each == request.args.get("state")),
        State.PENDING,
    )
    query = select(Verification).where(Verification.state == state).options(joinedload(Verification.customer))
    page = paginate(query, Verification.submitted_at, Verification.id, descending=state is not State.PENDING)
    return render("admin/verifications/queue.html", page=page, state=state)


def _page(verification_id: int, approval: ApprovalForm, rejection: ReasonForm) -> Response:
    verification = verifications.submitted(verification_id)
    return render(
        "admin/verifications/show.html",
        verification=verification,
        photos=verifications.photos_of(verification),
        others=verifications.others_with_same_nik(verification),
        nik_disagrees=verifications.nik_disagrees_with_birth_date(verification),
        rejections=verifications.earlier_rejections(verification),
        crm_name=verifications.replaced_crm_name(verification),
        approval=approval,
        rejection=rejection,
    )


@blueprint.get("/<int:verification_id>")
@staff_only(Permission.VIEW)
def show(verification_id: int) -> ResponseReturnValue:
    return _page(verification_id, ApprovalForm(), ReasonForm())


@blueprint.get("/<int:verification_id>/<any(ktp, selfie):photo>")
@staff_only(Permission.OPERATE)
def image(verification_id: int, photo: str) -> ResponseReturnValue:
    return Response(verifications.view_photo(verification_id, Photo(photo), me()), mimetype="image/jpeg")


@blueprint.post("/<int:verification_id>/approve")
@staff_only(Permission.OPERATE)
def approve(verification_id: int) -> ResponseReturnValue:
    form = ApprovalForm()
    form.require_valid()
    if verifications.approve(verification_id, form.level_id.data, me(), request.form.get("checked_email")):
        flash(_("Nothing has changed yet. A second person must confirm this under Proposals."), "info")
    else:
        flash_result(_("The identity is approved, and the customer has been told."))
    return redirect(url_for(".queue"))


@blueprint.post("/<int:verification_id>/reject")
@staff_only(Permission.OPERATE)
def reject(verification_id: int) -> ResponseReturnValue:
    form = ReasonForm()
    if form.validate_on_submit():
        verifications.reject(verification_id, str(form.reason.data), me())
        flash_result(_("The identity is rejected, and the customer has been told why."))
        return redirect(url_for(".queue"))
    return _page(verification_id, ApprovalForm(), form)
