"""The balance deals that Kasir did not make, and the rules that explain the routine ones."""

from flask import Blueprint, Response, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from wtforms import SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired, Length

from admin.notices import flash_result
from cashier.accounting import explanations
from cashier.accounts import dealer_deals
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.db.transactions import is_in
from cashier.parsing.amounts import read_amount
from cashier.web.access import me, staff_only
from cashier.web.forms import ReasonForm, refusals, refusals_as_notices, render
from cashier.web.paging import PAGE_SIZE, paginate
from cashier.web.request_checks import BIGINT_MAX
from models.accounting import DealerDeal, DealerRule
from models.accounts import Account
from models.base import db
from models.proposals import Proposal, ProposalKind

blueprint = Blueprint("dealer_deals", __name__, url_prefix="/client-money/dealer-deals")


class RuleForm(ReasonForm):
    words = StringField(_l("The comment starts with"), [DataRequired(), Length(max=31)])
    direction = SelectField(
        _l("Direction"), choices=[SelectChoice("in", _l("Into the login")), SelectChoice("out", _l("Out of the login"))]
    )
    currency = SelectField(_l("Currency"), choices=[SelectChoice(code, code) for code in ("USD", "IDR")])
    daily_limit = StringField(_l("Most for one login in a day"), [DataRequired()])


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    return _index(RuleForm())


def _index(form: RuleForm) -> Response:
    is_history = request.args.get("show") == "explained"
    deals = select(DealerDeal).where(
        DealerDeal.explained_at.is_not(None) if is_history else dealer_deals.IS_UNEXPLAINED
    )
    loaded = selectinload(DealerDeal.server), selectinload(DealerDeal.account).selectinload(Account.customer)
    page = paginate(deals.options(*loaded), DealerDeal.id, descending=is_history)
    on_this_page = (Proposal.kind == ProposalKind.DEALER_DEAL, is_in(Proposal.subject_id, [deal.id for deal in page]))
    return render(
        "admin/accounting/dealer_deals.html",
        form=form,
        page=page,
        is_history=is_history,
        proposed=set(db.session.scalars(select(Proposal.subject_id).where(two_person.IS_OPEN, *on_this_page))),
        rules=db.session.scalars(select(DealerRule).filter_by(ended_at=None).order_by(DealerRule.id)).all(),
    )


@blueprint.post("/explain")
@staff_only(Permission.MOVE_MONEY)
def explain() -> ResponseReturnValue:
    form = ReasonForm()
    with refusals_as_notices():
        form.require_valid()
        deal_ids = {number for number in request.form.getlist("ids", type=int) if 0 < number <= BIGINT_MAX}
        if not 0 < len(deal_ids) <= PAGE_SIZE:
            raise Refused(_("Select the deals that this explains."))
        if explanations.explain(deal_ids, form.reason.data or "", me()):
            flash(_("Saved. A colleague must confirm the explanation of each deposit, under Proposals."), "info")
        else:
            flash_result(_("The explanation is saved."))
    return redirect(url_for(".index"))


@blueprint.post("/rules")
@staff_only(Permission.MOVE_MONEY)
def add_rule() -> ResponseReturnValue:
    form = RuleForm()
    if form.validate_on_submit():
        with refusals(form, "daily_limit"):
            limit = Money(read_amount(form.daily_limit.data or "", form.currency.data, 2), form.currency.data)
            is_deposit = form.direction.data == "in"
            explanations.propose_rule(form.words.data or "", is_deposit, limit, form.reason.data or "", me())
            flash(_("A colleague must confirm this, under Proposals."), "info")
            return redirect(url_for(".index"))
    return _index(form)


@blueprint.post("/rules/<int:rule_id>/end")
@staff_only(Permission.OPERATE)
def end_rule(rule_id: int) -> ResponseReturnValue:
    explanations.end_rule(rule_id, me())
    flash_result(_("The rule has ended."))
    return redirect(url_for(".index"))
