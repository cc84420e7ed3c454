"""Checking, recording and confirming bank transfers and SPOT top-ups."""

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import pgettext
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import joinedload
from wtforms import DateTimeLocalField, StringField
from wtforms.validators import DataRequired, InputRequired

from admin.list_filters import ListFilters
from admin.notices import flash_result
from cashier.bank import suggestions
from cashier.bank_transfers import booking, labels
from cashier.configuration.denominations import all_denominations
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.controls.policy import denomination
from cashier.core.times import WIB
from cashier.parsing.amounts import read_amount
from cashier.proposals import deciding
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReasonForm, refusals, render
from cashier.web.paging import paginate
from models.bank_transfers import RECEIVED, BankTransfer, BankTransferState
from models.base import db
from models.policy import FIAT_IDR, WalletType
from models.proposals import Proposal, ProposalState

blueprint = Blueprint("admin_bank_transfers", __name__, url_prefix="/bank-transfers")


class RecordForm(Form):
    """The form for a received transfer.

    Staff copy it from the statement; nothing is filled in from the customer's claim.
    """

    amount = StringField(_l("Amount received"), [DataRequired()])
    received_at = DateTimeLocalField(_l("Time received (WIB)"), [InputRequired()])
    bank_reference = StringField(_l("Bank reference"), [DataRequired()])
    sender = StringField(_l("Sender, as the statement or the chain shows it"), [DataRequired()])


def _find(reference: str) -> BankTransfer:
    transfer: BankTransfer = db.one_or_404(select(BankTransfer).filter_by(reference=reference))
    return transfer


def _back(reference: str) -> ResponseReturnValue:
    return redirect(url_for(".show", reference=reference))


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    recorded = select(Proposal.subject_id).where(Proposal.kind == booking.KIND, Proposal.state == ProposalState.OPEN)
    lists: dict[str, list[ColumnElement[bool]]] = {
        "check": [BankTransfer.state == BankTransferState.SUBMITTED, BankTransfer.id.not_in(recorded)],
        "confirm": [BankTransfer.id.in_(recorded)],
        "waiting": [BankTransfer.state == BankTransferState.WAITING],
        "received": [BankTransfer.state.in_(RECEIVED)],
        "rejected": [BankTransfer.state == BankTransferState.REJECTED],
        "cancelled": [BankTransfer.state == BankTransferState.CANCELLED],
        "all": [],
    }
    shown = request.args.get("show", "check")
    if shown not in lists:
        abort(404)
    codes = [each.code for each in all_denominations() if each.code == FIAT_IDR or each.wallet_type is WalletType.SPOT]
    filters = ListFilters(BankTransfer, {code: (labels.title(code), BankTransfer.sent_as == code) for code in codes})
    query = select(BankTransfer).where(*lists[shown], *filters.conditions()).options(joinedload(BankTransfer.customer))
    page = paginate(query, BankTransfer.id, descending=shown not in ("check", "confirm"))
    tabs = filters.tabs("show", _tab_labels(len(db.session.scalars(recorded).all())), shown)
    return render("admin/bank_transfers/index.html", page=page, filters=filters, tabs=tabs, wording=labels)


def _tab_labels(to_confirm: int) -> dict[str, str]:
    return {
        "check": pgettext("transfer", "To check"),
        "confirm": pgettext("transfer", "To confirm") + (f" ({to_confirm})" if to_confirm else ""),
        "waiting": pgettext("transfer", "Waiting for the money"),
        "received": pgettext("transfer", "Received"),
        "rejected": pgettext("transfer", "Not received"),
        "cancelled": pgettext("transfer", "Cancelled"),
        "all": pgettext("filter", "All"),
    }


@blueprint.get("/<reference>")
@staff_only(Permission.VIEW)
def show(reference: str) -> Response:
    return _page(_find(reference), RecordForm())


def _page(transfer: BankTransfer, form: RecordForm) -> Response:
    return render(
        "admin/bank_transfers/show.html",
        transfer=transfer,
        form=form,
        start_day=booking.start_day_for(transfer),
        lines=suggestions.lines_for(transfer) if transfer.is_rupiah and not transfer.received_at else [],
        proposal=two_person.open_proposal(booking.KIND, transfer.id),
        has_proof=db.session.scalar(select(BankTransfer.proof.is_not(None)).where(BankTransfer.id == transfer.id)),
        wording=labels,
    )


@blueprint.get("/<reference>/proof")
@staff_only(Permission.OPERATE)
def proof(reference: str) -> Response:
    return Response(booking.view_proof(_find(reference), me()) or abort(404), mimetype="image/jpeg")


@blueprint.post("/<reference>")
@staff_only(Permission.MOVE_MONEY)
def record(reference: str) -> ResponseReturnValue:
    transfer, form = _find(reference), RecordForm()
    if form.validate_on_submit() and form.received_at.data:
        with refusals(form, "amount"):
            amount = read_amount(form.amount.data or "", transfer.currency, denomination(transfer.sent_as).places)
            received_at = form.received_at.data.replace(tzinfo=WIB)
            booking.record(
                transfer.id, amount, received_at, form.bank_reference.data or "", form.sender.data or "", me()
            )
            flash_result(_("Recorded. A second person must confirm it."))
            return _back(reference)
    return _page(transfer, form)


@blueprint.post("/records/<int:proposal_id>/<any(confirm, decline):decision>")
@staff_only(Permission.MOVE_MONEY)
def decide(proposal_id: int, decision: str) -> ResponseReturnValue:
    if decision == "confirm":
        deciding.confirm(proposal_id, me(), booking.KIND)
    else:
        deciding.decline(proposal_id, me(), booking.KIND)
    return _back(db.session.get_one(Proposal, proposal_id).terms["transfer"])


@blueprint.post("/<reference>/reject")
@staff_only(Permission.MOVE_MONEY)
def reject(reference: str) -> ResponseReturnValue:
    form = ReasonForm()
    form.require_valid()
    booking.reject(_find(reference).id, form.reason.data or "", me())
    return _back(reference)
