"""The pages for importing customers. A worker reads and loads the file, so no request waits for it."""

from flask import Blueprint, Response, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf.file import FileField, FileRequired
from sqlalchemy import select
from wtforms import BooleanField

from admin.notices import flash_result
from cashier.account_admin.uploads import MOST_STAGED_BYTES
from cashier.client_import import approval, importing, invitations
from cashier.client_import.labels import REMARKS
from cashier.controls import first_setup, two_person
from cashier.controls.permissions import Permission
from cashier.core.times import now
from cashier.deposits import cut_over
from cashier.parsing.records import Fault, Faults
from cashier.web.access import me, staff_only, upload_limit
from cashier.web.body_limits import keep_uploads_in_memory
from cashier.web.forms import Form, ReadField, render
from cashier.web.paging import paginate
from cashier.web.rate_limits import limiter
from models.base import db
from models.clients import ClientImport, Remark
from models.proposals import Proposal, ProposalKind

blueprint = Blueprint("admin_clients", __name__, url_prefix="/clients")
blueprint.url_value_preprocessor(keep_uploads_in_memory)


class UploadForm(Form):
    file = FileField(_l("CSV or xlsx file"), [FileRequired()])
    cut_over = ReadField(_l("Cut-over time (WIB)"), cut_over.read, optional=True)


class ConfirmForm(Form):
    invite = BooleanField(_l("Email these customers their invitations now"))


@blueprint.route("/import", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
@upload_limit(MOST_STAGED_BYTES)
@limiter.limit("20/minute", methods=["POST"])
def index() -> ResponseReturnValue:
    form = UploadForm()
    if form.validate_on_submit():
        file = form.file.data
        record = importing.upload(file.read(), file.filename or "", form.cut_over.value or now(), me())
        return redirect(url_for(".show", import_id=record.id))
    waiting = select(Proposal).where(two_person.IS_OPEN, Proposal.kind == ProposalKind.CLIENT_IMPORT)
    return render(
        "admin/clients/index.html",
        waiting_ids={each.subject_id for each in db.session.scalars(waiting) if not approval.has_expired(each)},
        form=form,
        imports=paginate(select(ClientImport), ClientImport.id),
        first_cut_over=cut_over.first(),
        uninvited=invitations.uninvited(),
        under_way=invitations.under_way(),
        most_counted=invitations.MOST_COUNTED,
    )


@blueprint.get("/import/<int:import_id>")
@staff_only(Permission.MOVE_MONEY)  # so that the second person can read it
def show(import_id: int) -> ResponseReturnValue:
    record = db.get_or_404(ClientImport, import_id)
    proposal = two_person.open_proposal(ProposalKind.CLIENT_IMPORT, import_id)
    return render(
        "admin/clients/show.html",
        form=ConfirmForm(),
        record=record,
        may_start=approval.may_start(record, me()),
        is_alone=first_setup.may_act_alone(me()),
        is_waiting=proposal is not None and not approval.has_expired(proposal),
        faults=Faults([Fault(*fault) for fault in record.report.get("faults", ())]),
        remarks=paginate(select(Remark).filter_by(import_id=import_id), Remark.id, descending=False),
        wording=REMARKS,
    )


@blueprint.post("/import/<int:import_id>")
@staff_only(Permission.ADMINISTER)
def start(import_id: int) -> ResponseReturnValue:
    form = ConfirmForm()
    if form.validate_on_submit():
        approval.start(import_id, me(), invite=form.invite.data)
    return redirect(url_for(".show", import_id=import_id))


@blueprint.get("/import/<int:import_id>/list")
@staff_only(Permission.MOVE_MONEY)
def whole_list(import_id: int) -> ResponseReturnValue:
    record = db.get_or_404(ClientImport, import_id)
    if record.listing_id is None:
        return redirect(url_for(".show", import_id=import_id))
    return Response(importing.whole_listing(record), mimetype="text/plain", headers={"Cache-Control": "no-store"})


@blueprint.post("/invite")
@staff_only(Permission.ADMINISTER)
def invite() -> ResponseReturnValue:
    flash_result(_("Invitations queued: %(count)s.", count=invitations.ask_for_all(me())))
    return redirect(url_for(".index"))
