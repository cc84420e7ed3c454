"""Batches of credits: uploading one, and proposing, confirming or declining one."""

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf.file import FileField, FileRequired
from sqlalchemy import select
from sqlalchemy.orm import joinedload, selectinload

from admin.notices import flash_result
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.credits import batches, receiving, sheets
from cashier.db.transactions import is_in
from cashier.parsing.records import Faults
from cashier.proposals import deciding
from cashier.rates.quotes import Market
from cashier.web.access import me, staff_only, upload_limit
from cashier.web.forms import Form, ReadField, ReasonForm, refusals, refusals_as_notices, render
from cashier.web.paging import paginate
from cashier.web.rate_limits import limiter
from models.base import db
from models.credits import BatchState, Credit, CreditBatch
from models.proposals import Proposal, ProposalState

blueprint = Blueprint("admin_credits", __name__, url_prefix="/credits")


class UploadForm(Form):
    name = ReadField(_l("Name of the batch"), receiving.read_name)
    file = FileField(_l("CSV or xlsx file"), [FileRequired()])


def _list(form: UploadForm, faults: Faults | None = None) -> ResponseReturnValue:
    is_history = request.args.get("show") == "decided"
    is_waiting = CreditBatch.state == BatchState.RECEIVED
    query = select(CreditBatch).where(~is_waiting if is_history else is_waiting)
    senders = map(selectinload, (CreditBatch.api_key, CreditBatch.uploaded_by))
    page = paginate(query.options(*senders), CreditBatch.id, descending=is_history)
    theirs = (Proposal.kind == batches.KIND, two_person.IS_OPEN, is_in(Proposal.subject_id, [each.id for each in page]))
    return render(
        "admin/credits/index.html",
        form=form,
        faults=faults,
        page=page,
        is_history=is_history,
        proposed=set(db.session.scalars(select(Proposal.subject_id).where(*theirs))),
        market=Market(),
        batches=batches,
        most=receiving.MOST_CREDITS,
    )


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    return _list(UploadForm())


@blueprint.post("")
@staff_only(Permission.OPERATE)
@upload_limit(sheets.MOST_BYTES)
@limiter.limit("20/minute")
def upload() -> ResponseReturnValue:
    form, faults = UploadForm(), Faults()
    if form.validate_on_submit():
        with refusals(form, "file"):
            if batch := sheets.upload(form.name.value, form.file.data.stream, faults, me()):
                return redirect(url_for(".show", reference=batch.reference))
            faults.require_none()
    return _list(form, faults)


def _latest_proposal(batch: CreditBatch) -> Proposal | None:
    """Return the proposal that waits, or that decided the batch."""
    its_own = select(Proposal).filter_by(kind=batches.KIND, subject_id=batch.id)
    return db.session.scalar(its_own.where(Proposal.state != ProposalState.LAPSED))


@blueprint.get("/<reference>")
@staff_only(Permission.VIEW)
def show(reference: str) -> ResponseReturnValue:
    batch = batches.by_reference(reference)
    credits = select(Credit).filter_by(batch_id=batch.id)
    page = paginate(
        credits.options(joinedload(Credit.customer), joinedload(Credit.account)), Credit.id, descending=False
    )
    market = Market()
    return render(
        "admin/credits/show.html",
        batch=batch,
        page=page,
        totals=batches.totals_of(batch),
        worth_idr=batches.worth_idr(batch, market),
        twin=batches.twin_of(batch),
        proposal=_latest_proposal(batch),
        outcomes=batches.outcomes(batch, [credit.reference for credit in page]),
    )


@blueprint.post("/<reference>/propose")
@staff_only(Permission.MOVE_MONEY)
def propose(reference: str) -> ResponseReturnValue:
    batch, form = batches.by_reference(reference), ReasonForm()
    with refusals_as_notices():
        form.require_valid()
        batches.propose(batch.id, form.reason.data or "", me())
        flash(_("Nothing has changed yet. A second person must confirm this under Proposals."), "info")
    return redirect(url_for(".show", reference=reference))


@blueprint.post("/<reference>/confirm")
@staff_only(Permission.MOVE_MONEY)
def confirm(reference: str) -> ResponseReturnValue:
    proposal = _latest_proposal(batches.by_reference(reference))
    with refusals_as_notices():
        if proposal is None:
            raise Refused(_("A colleague must propose this batch first."), status=409)
        deciding.confirm(proposal.id, me())
        flash_result(_("The batch is confirmed. Each credit's outcome appears below."))
    return redirect(url_for(".show", reference=reference))


@blueprint.post("/<reference>/decline")
@staff_only(Permission.OPERATE)
def decline(reference: str) -> ResponseReturnValue:
    batch = batches.by_reference(reference)
    with refusals_as_notices():
        batches.decline(batch.id, me())
        flash_result(_("The batch is declined. No money has moved."))
    return redirect(url_for(".show", reference=reference))
