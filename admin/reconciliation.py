"""/admin/reconciliation: each run and its findings, running now, and uploading a settlement report."""

from flask import Blueprint, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf.file import FileField, FileRequired
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from cashier.controls import pauses
from cashier.controls.permissions import Permission
from cashier.providers.routing import gateways
from cashier.reconciliation import confirming, schedule, settlement
from cashier.web.access import me, staff_only, upload_limit
from cashier.web.forms import Form, refusals, render
from cashier.web.paging import paginate
from cashier.web.rate_limits import limiter
from models.base import db
from models.providers import ProviderStatus
from models.reconciliation import Finding, Run
from models.servers import Server

blueprint = Blueprint("admin_reconciliation", __name__, url_prefix="/reconciliation")


class UploadForm(Form):
    file = FileField(_l("Settlement report"), [FileRequired(_l("Choose the report's file."))])


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    return _index(UploadForm())


@blueprint.post("/upload")
@staff_only(Permission.MOVE_MONEY)
@upload_limit(settlement.MOST_UPLOAD_BYTES)
@limiter.limit("10/minute")
def upload() -> ResponseReturnValue:
    form = UploadForm()
    if form.validate_on_submit():
        with refusals(form, "file"):
            run = settlement.upload(form.file.data.stream, form.file.data.filename, me())
            return redirect(url_for(".show", run_id=run.id))
    return _index(form)


@blueprint.post("/run")
@staff_only(Permission.OPERATE)
@limiter.limit("10/minute")
def run_now() -> ResponseReturnValue:
    Form().require_valid()
    schedule.start_now(me())
    flash(_("The checks are running."), "info")
    return redirect(url_for(".index"))


@blueprint.get("/<int:run_id>")
@staff_only(Permission.VIEW)
def show(run_id: int) -> ResponseReturnValue:
    run = db.get_or_404(Run, run_id)
    findings = paginate(
        select(Finding).filter_by(run_id=run.id).options(joinedload(Finding.item)), Finding.id, descending=False
    )
    context = {"findings": findings, "names": _subject_names(), "proposal": confirming.proposal_of(run)}
    return render("admin/reconciliation/show.html", run=run, **context)


def _index(form: UploadForm) -> ResponseReturnValue:
    return render(
        "admin/reconciliation/index.html",
        form=form,
        page=paginate(select(Run), Run.id),
        names=_subject_names(),
        gateways=gateways().values(),
        polled_until=dict(db.session.execute(select(ProviderStatus.name, ProviderStatus.polled_until)).all()),
        is_restored=bool(pauses.paused_among(pauses.RESTORE)),
        most_megabytes=settlement.MOST_UPLOAD_BYTES // 10**6,
    )


def _subject_names() -> dict[str, str]:
    servers = {str(server.id): server.name for server in db.session.execute(select(Server.id, Server.name))}
    return servers | {name: gateway.label for name, gateway in gateways().items()}
