"""The withdrawals that wait after a restore, until staff have checked them against the bank statement."""

from flask import Blueprint, Response, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import joinedload
from wtforms import StringField
from wtforms.validators import DataRequired

from admin import bulk
from admin.notices import flash_result
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.db.transactions import is_in
from cashier.parsing.amounts import read_rupiah
from cashier.web.access import me, staff_only
from cashier.web.forms import ReasonForm, refusals, render
from cashier.web.paging import paginate
from cashier.withdrawals import restore_clearing, restore_holds
from models.base import db
from models.proposals import Proposal
from models.reviews import ReviewItem
from models.withdrawals import Withdrawal

blueprint = Blueprint("restored_withdrawals", __name__)


class PaidForm(ReasonForm):
    bank_reference = StringField(_l("Bank reference or transaction id"), [DataRequired()])
    amount = StringField(_l("Amount in rupiah"))


@blueprint.get("/restored-withdrawals")
@staff_only(Permission.VIEW)
def index() -> Response:
    return _list(ReasonForm())


def _list(form: ReasonForm) -> Response:
    is_held = Withdrawal.reference.in_(select(ReviewItem.reference).where(restore_holds.IS_OPEN_HOLD))
    query = (
        select(Withdrawal).where(is_held).options(joinedload(Withdrawal.customer), joinedload(Withdrawal.destination))
    )
    page = paginate(query, Withdrawal.id + 0, descending=False)  # `+ 0` keeps the planner from scanning every id
    proposed = select(Proposal.subject_id).where(
        Proposal.kind == restore_clearing.KIND,
        two_person.IS_OPEN,
        is_in(Proposal.subject_id, [w.id for w in page.rows]),
    )
    return render(
        "admin/restored_withdrawals/index.html", page=page, proposed=set(db.session.scalars(proposed)), form=form
    )


@blueprint.post("/restored-withdrawals")
@staff_only(Permission.MOVE_MONEY)
def propose_not_paid() -> ResponseReturnValue:
    form = ReasonForm()

    def propose(withdrawal_id: int) -> tuple[str, str]:
        restore_clearing.propose_not_paid(withdrawal_id, form.reason.data or "", me())
        return _proposed()

    if form.validate_on_submit():
        with refusals(form):
            bulk.decide_each(bulk.selected(Withdrawal), propose)
            return redirect(url_for(".index"))
    return _list(form)


@blueprint.get("/restored-withdrawals/<reference>")
@staff_only(Permission.VIEW)
def show(reference: str) -> Response:
    return _page(_find(reference), PaidForm())


@blueprint.post("/restored-withdrawals/<reference>")
@staff_only(Permission.MOVE_MONEY)
def propose_paid(reference: str) -> ResponseReturnValue:
    withdrawal, form = _find(reference), PaidForm()
    if form.validate_on_submit():
        with refusals(form):
            amount_idr = read_rupiah(form.amount.data) if form.amount.data else None
            bank_reference, reason = form.bank_reference.data or "", form.reason.data or ""
            restore_clearing.propose_paid(withdrawal.id, bank_reference, amount_idr, reason, me())
            flash_result(*_proposed())
            return redirect(url_for(".index"))
    return _page(withdrawal, form)


def _find(reference: str) -> Withdrawal:
    withdrawal: Withdrawal = db.first_or_404(select(Withdrawal).filter_by(reference=reference))
    return withdrawal


def _page(withdrawal: Withdrawal, form: PaidForm) -> Response:
    return render(
        "admin/restored_withdrawals/show.html",
        withdrawal=withdrawal,
        is_held=restore_holds.is_held(withdrawal),
        is_proposed=two_person.open_proposal(restore_clearing.KIND, withdrawal.id) is not None,
        needs_amount=restore_clearing.needs_amount(withdrawal),
        form=form,
    )


def _proposed() -> tuple[str, str]:
    return _("Nothing has changed yet. A second person must confirm this under Proposals."), "info"
