"""Previewing and uploading a statement file, and the second person's check of it."""

from flask import Blueprint, Response, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from sqlalchemy import select

from admin.bank import UploadForm, index_page
from admin.notices import flash_result
from cashier.bank import confirming, coverage, twins, uploads
from cashier.bank.comparing import compare
from cashier.bank.files import reading
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.db.transactions import is_in
from cashier.web.access import me, staff_only, upload_limit
from cashier.web.forms import Form, refusals, render
from cashier.web.paging import paginate
from cashier.web.rate_limits import limiter
from models.bank import Statement, StatementRow, StatementState
from models.base import db

blueprint = Blueprint("admin_bank_statements", __name__, url_prefix="/bank/statements")

PREVIEW_ROWS = 50


@blueprint.post("")
@staff_only(Permission.MOVE_MONEY)
@upload_limit(reading.MOST_BYTES)
@limiter.limit("20/minute")
def upload() -> ResponseReturnValue:
    form = UploadForm()
    if form.validate_on_submit():
        with refusals(form, "file"):
            file, number = form.file.data, form.account.data or None
            if request.form.get("preview"):
                report = uploads.preview(file.stream, number)
                return render("admin/bank/preview.html", report=report, most_rows=PREVIEW_ROWS)
            report = uploads.upload(file.stream, file.filename, me(), number)
            if report.has_confirmed:
                flash_result(_("Your download matches a colleague's file, so that file is confirmed."))
            return redirect(url_for(".show", statement_id=report.statement_id))
    return index_page(form)


@blueprint.get("/<int:statement_id>")
@staff_only(Permission.VIEW)
def show(statement_id: int) -> Response:
    return _page(db.get_or_404(Statement, statement_id), Form())


def _page(statement: Statement, form: Form) -> Response:
    account, proposal = statement.bank_account, two_person.open_proposal(confirming.KIND, statement.id)
    rows = select(StatementRow).filter_by(statement_id=statement.id)
    waiting = {}
    if proposal:
        read = confirming.as_read(statement)
        comparison = compare(account, read)
        credits = confirming.credits_to_tick(account, read, comparison)
        listed = credits if len(credits) <= confirming.MOST_TICKS else []
        to_tick = rows.where(is_in(StatementRow.position, listed)).order_by(StatementRow.position)
        credit_rows = db.session.scalars(to_tick).all()
        waiting = {
            "objection": two_person.objection_to(proposal, me()),
            "to_add": len(comparison.new),
            "to_vanish": len(comparison.vanished),
            "has_too_many": listed != credits,
            "to_tick": credit_rows,
            "recorded_days": twins.recorded_days_like(account, credit_rows),
            "ticked": _ticked(),
            "missing_days": coverage.missing_days(account, with_also=read),
        }
    page = paginate(rows, StatementRow.position, descending=False)
    return render(
        "admin/bank/statement.html",
        statement=statement,
        differing_days=uploads.differing_days(statement),
        proposal=proposal,
        form=form,
        page=page,
        **waiting,
    )


def _ticked() -> set[int]:
    return {int(value) for value in request.form.getlist("ticked") if value.isdecimal() and len(value) < 10}


@blueprint.post("/<int:statement_id>/<any(confirm, decline):decision>")
@staff_only(Permission.MOVE_MONEY)
def decide(statement_id: int, decision: str) -> ResponseReturnValue:
    statement, form = db.get_or_404(Statement, statement_id), Form()
    if form.validate_on_submit():
        with refusals(form):
            proposal = two_person.open_proposal(confirming.KIND, statement.id)
            if proposal and decision == "confirm":
                confirming.confirm(proposal.id, me(), _ticked())
            elif proposal:
                confirming.decline(proposal.id, me())
            elif statement.state is not (
                StatementState.CONFIRMED if decision == "confirm" else StatementState.DECLINED
            ):
                raise Refused(_("This file no longer waits for a decision."), status=409)
            return redirect(url_for(".show", statement_id=statement.id))
    return _page(statement, form)
