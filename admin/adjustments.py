"""Confirming or declining an adjustment of a LIVE balance, and showing its outcome."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from admin.notices import flash_result
from cashier.accounts.operations import NOT_ENOUGH_MONEY
from cashier.controls.permissions import Permission
from cashier.db.transactions import is_in
from cashier.proposals import deciding
from cashier.web.access import me, staff_only
from cashier.web.forms import render
from cashier.web.paging import paginate
from models.base import db
from models.operations import UNFINISHED, Flow, Operation
from models.proposals import Proposal, ProposalKind, ProposalState

blueprint = Blueprint("admin_adjustments", __name__)


@blueprint.get("/adjustments")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    is_history = request.args.get("show") == "decided"
    is_open = Proposal.state == ProposalState.OPEN
    query = select(Proposal).where(Proposal.kind == ProposalKind.ADJUSTMENT, ~is_open if is_history else is_open)
    people = map(selectinload, (Proposal.customer, Proposal.proposed_by, Proposal.decided_by))
    page = paginate(query.options(*people), Proposal.id, descending=is_history)
    theirs = (Operation.flow == Flow.ADJUSTMENT, is_in(Operation.reference, [each.reference for each in page]))
    operations = {each.reference: each for each in db.session.scalars(select(Operation).where(*theirs))}
    return render(
        "admin/accounts/adjustments.html",
        page=page,
        is_history=is_history,
        operations=operations,
        is_moving=any(each.state in UNFINISHED for each in operations.values()),
        not_enough_money=NOT_ENOUGH_MONEY,
    )


@blueprint.post("/adjustments/<int:proposal_id>/confirm")
@staff_only(Permission.MOVE_MONEY)
def confirm(proposal_id: int) -> ResponseReturnValue:
    deciding.confirm(proposal_id, me(), ProposalKind.ADJUSTMENT)
    flash_result(_("The adjustment is confirmed. Its outcome appears below."))
    return redirect(url_for(".index", show="decided"))


@blueprint.post("/adjustments/<int:proposal_id>/decline")
@staff_only(Permission.OPERATE)
def decline(proposal_id: int) -> ResponseReturnValue:
    deciding.decline(proposal_id, me(), ProposalKind.ADJUSTMENT)
    flash_result(_("The adjustment is declined. No money has moved."))
    return redirect(url_for(".index"))
