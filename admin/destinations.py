"""The queue of destinations to check."""

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from admin.notices import flash_done_or_proposed, flash_result
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.web.access import me, staff_only
from cashier.web.forms import ReasonForm, refusals, render
from cashier.web.paging import paginate
from cashier.withdrawals.destinations import reopening, review
from models.base import db
from models.destinations import Destination, DestinationState
from models.proposals import ProposalKind

blueprint = Blueprint("admin_destinations", __name__)


@blueprint.get("/destinations")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    state = request.args.get("state", DestinationState.PENDING)
    if state not in list(DestinationState):
        abort(400)
    query = select(Destination).where(Destination.state == state).options(joinedload(Destination.customer))
    page = paginate(query, Destination.id, descending=state != DestinationState.PENDING)
    return render("admin/destinations/index.html", page=page, state=state, owners=review.other_owners(page.rows))


@blueprint.get("/destinations/<int:destination_id>")
@staff_only(Permission.VIEW)
def show(destination_id: int) -> ResponseReturnValue:
    return _page(destination_id, ReasonForm())


def _page(destination_id: int, form: ReasonForm) -> Response:
    destination = db.get_or_404(Destination, destination_id)
    owners = review.other_owners([destination]).get(destination.id, [])
    proposal = two_person.open_proposal(ProposalKind.DESTINATION_REOPENING, destination.id)
    return render("admin/destinations/show.html", destination=destination, owners=owners, form=form, proposal=proposal)


@blueprint.get("/destinations/<int:destination_id>/proof")
@staff_only(Permission.OPERATE)
def proof(destination_id: int) -> ResponseReturnValue:
    image = review.view_proof(destination_id, me())
    return Response(image, mimetype="image/jpeg", headers={"Cache-Control": "no-store"})


@blueprint.post("/destinations/<int:destination_id>/approve")
@staff_only(Permission.OPERATE)
def approve(destination_id: int) -> ResponseReturnValue:
    form = ReasonForm(formdata=None)
    with refusals(form):
        review.approve(destination_id, me())
        flash_result(_("The destination is approved."))
        return redirect(url_for(".index"))
    return _page(destination_id, form)


@blueprint.post("/destinations/<int:destination_id>/reject")
@staff_only(Permission.OPERATE)
def reject(destination_id: int) -> ResponseReturnValue:
    form = ReasonForm()
    if form.validate_on_submit():
        with refusals(form):
            review.reject(destination_id, form.reason.data or "", me())
            flash_result(_("The destination is rejected."))
            return redirect(url_for(".index"))
    return _page(destination_id, form)


@blueprint.post("/destinations/<int:destination_id>/reopen")
@staff_only(Permission.OPERATE)
def reopen(destination_id: int) -> ResponseReturnValue:
    form = ReasonForm()
    if form.validate_on_submit():
        with refusals(form):
            flash_done_or_proposed(reopening.propose(destination_id, form.reason.data or "", me()), _("Done."))
            return redirect(url_for(".show", destination_id=destination_id))
    return _page(destination_id, form)
