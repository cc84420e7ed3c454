"""The customer's plans and investments."""

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext as _l
from flask_babel import ngettext
from sqlalchemy import select
from sqlalchemy.orm import joinedload
from wtforms import BooleanField, IntegerField, RadioField, SelectChoice, StringField
from wtforms.validators import DataRequired
from wtforms.widgets import HiddenInput

from cashier.accounts.balances import ask_for_reading, available, wait_for_reading
from cashier.accounts.binding import live_account_of
from cashier.controls.policy import denomination
from cashier.investments import holdings, labels, requests
from cashier.parsing.amounts import read_amount
from cashier.wallets.holdings import named_or_live
from cashier.web import drafts
from cashier.web.access import customer_only, me, open_to_links, visitor
from cashier.web.forms import MoneyForm, refusals, render
from cashier.web.paging import paginate
from models.base import db
from models.investments import Cancellation, Investment, Plan

blueprint = Blueprint("investments", __name__, url_prefix="/forex/investments")


@blueprint.app_template_global()
def investments_offered() -> bool:
    user = visitor()
    return user is not None and holdings.are_offered(user)


@blueprint.app_template_filter()
def in_days(count: int) -> str:
    return str(ngettext("%(num)s day", "%(num)s days", count))


class InvestForm(MoneyForm):
    version = IntegerField(_l("Terms"), [DataRequired()], widget=HiddenInput())
    amount = StringField(_l("Amount"), [DataRequired()])
    duration = RadioField(_l("Duration"), coerce=int)
    accepted = BooleanField(
        _l("I accept the terms, and I understand that I can lose all of this money."),
        [DataRequired(_l("Accept the terms to continue."))],
    )


@blueprint.get("")
@customer_only
@open_to_links("GET")
def index() -> Response:
    if not investments_offered():
        abort(404)
    own = select(Investment).where(Investment.customer_id == me().id).options(joinedload(Investment.plan))
    return render(
        "investments/index.html",
        plans=db.session.scalars(select(Plan).where(Plan.enabled).order_by(Plan.name)).all(),
        page=paginate(own, Investment.created_at, Investment.id),
        account=live_account_of(me()),
        status=labels.status,
    )


@blueprint.route("/plans/<int:plan_id>", methods=["GET", "POST"])
@customer_only
def new(plan_id: int) -> ResponseReturnValue:
    plan = db.get_or_404(Plan, plan_id)
    if not plan.enabled and request.method != "POST":
        abort(404)
    account = named_or_live(me(), request.values.get("account"))
    defaults = {"version": plan.terms.version, "duration": plan.durations_days[0]}
    form = drafts.open_form(InvestForm, Investment, requests.TOKEN_PURPOSE, **defaults)
    form.duration.choices = [SelectChoice(str(days), in_days(days)) for days in plan.durations_days]
    if drafts.is_complete(form):
        with refusals(form, "amount"):
            principal = read_amount(form.amount.data or "", plan.currency, denomination(plan.denomination).places)
            ask = requests.Ask(account.id, plan.id, form.version.data or 0, principal, form.duration.data)
            if request.form.get("step") == "confirm":
                investment = requests.invest(me(), ask, form.token.data or "")
                return redirect(url_for(".show", reference=investment.reference))
            if form.is_submitted():
                wait_for_reading(account)
            requests.check(me(), ask)
            return drafts.review("investments/confirm.html", form, plan=plan, account=account, ask=ask)
    if not form.is_submitted() or not plan.enabled:
        requests.require_may_invest(me(), account, plan)
    if form.version.data != plan.terms.version:  # the page now shows the new version, which needs its own tick
        form.version.data, form.version.raw_data, form.accepted.data = plan.terms.version, None, False
    ask_for_reading(account)
    return render("investments/new.html", form=form, plan=plan, account=account, available=available(account))


@blueprint.get("/<reference>")
@customer_only
@open_to_links("GET")
def show(reference: str) -> Response:
    investment = db.one_or_404(select(Investment).filter_by(reference=reference, customer_id=me().id))
    return render(
        "investments/show.html",
        investment=investment,
        status=labels.status(investment),
        objection=requests.why_not_cancellable(investment, Cancellation.BY_CUSTOMER),
    )


@blueprint.post("/<reference>/cancel")
@customer_only
def cancel(reference: str) -> ResponseReturnValue:
    requests.cancel(me(), reference)
    return redirect(url_for(".show", reference=reference))
