"""The one list of everything that waits for a second person."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from admin import bulk, details
from admin.notices import Outcome
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.proposals import deciding
from cashier.rates.quotes import Market
from cashier.web.access import me, staff_only
from cashier.web.forms import refusals_as_notices, render
from cashier.web.paging import paginate
from models.proposals import Proposal

blueprint = Blueprint("proposals", __name__, url_prefix="/proposals")
blueprint.add_app_template_global(deciding.describe, "describe_proposal")
blueprint.add_app_template_global(two_person.objection_to, "objection_to")


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    is_history = request.args.get("show") == "decided"
    query = select(Proposal).where(~two_person.IS_OPEN if is_history else two_person.IS_OPEN)
    people = map(selectinload, (Proposal.customer, Proposal.proposed_by, Proposal.decided_by))
    page = paginate(query.options(*people), Proposal.id, descending=is_history)
    shown = {"page": page, "summaries": deciding.describe_all(page.rows), "is_history": is_history}
    return render("admin/proposals.html", **shown, market=Market(), lines=details.lines)


@blueprint.post("/confirm")
@staff_only(Permission.MOVE_MONEY)
def confirm() -> ResponseReturnValue:
    def confirm_one(proposal_id: int) -> Outcome:
        deciding.confirm(proposal_id, me())
        return _("Confirmed."), "success"

    return _decide_selected(confirm_one)


@blueprint.post("/decline")
@staff_only(Permission.OPERATE)
def decline() -> ResponseReturnValue:
    def decline_one(proposal_id: int) -> Outcome:
        deciding.decline(proposal_id, me())
        return _("Declined. Nothing was changed."), "success"

    return _decide_selected(decline_one)


def _decide_selected(decide: bulk.Decision) -> ResponseReturnValue:
    with refusals_as_notices():
        bulk.decide_each(bulk.selected(Proposal), decide)
    return redirect(url_for(".index"))
