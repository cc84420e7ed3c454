"""Opening balances, income, and the month with its journal."""

from datetime import datetime
from functools import partial
from typing import Any

from flask import Blueprint, Response, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import BooleanField, SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired, InputRequired, Length

from admin.notices import flash_result
from cashier.accounting import chart_of_accounts, income, months, opening, valuation
from cashier.controls.permissions import Permission
from cashier.core.money import IDR
from cashier.core.times import WIB
from cashier.deposits import cut_over
from cashier.parsing.amounts import read_amount
from cashier.web.access import me, staff_only
from cashier.web.downloads import DayField, PeriodForm
from cashier.web.forms import Form, ReadField, ReasonForm, refusals, refusals_as_notices, render

blueprint = Blueprint("accounting", __name__)


class OpeningForm(ReasonForm):
    source = SelectField(_l("Where the money was"))
    amount = ReadField(_l("Amount"), partial(read_amount, currency=IDR, places=0, allow_zero=True))
    held_at = ReadField(_l("Time of that balance (WIB)"), cut_over.read_time)


class MonthForm(Form):
    first_day = DayField(_l("Month"), [InputRequired(), DataRequired()])
    is_sure = BooleanField(_l("This cannot be undone"), [DataRequired()])


@blueprint.route("/client-money/opening", methods=["GET", "POST"])
@staff_only(Permission.MOVE_MONEY)
def opening_balances() -> ResponseReturnValue:
    sources, moved_in_at = opening.sources(), cut_over.first()
    form = OpeningForm(held_at=_as_typed(moved_in_at) if moved_in_at else None)
    form.source.choices = [SelectChoice(name, source.label) for name, source in sources.items()]
    if form.validate_on_submit():
        with refusals(form):
            opening.propose(form.source.data, form.amount.value, form.held_at.value, form.reason.data or "", me())
            flash(_("A colleague must confirm this, under Proposals."), "info")
            return redirect(url_for(".opening_balances"))
    return render("admin/accounting/opening.html", form=form, sources=sources, entered=opening.entered())


def _as_typed(moment: datetime) -> str:
    return f"{moment.astimezone(WIB):%d-%m-%Y %H:%M:%S}"


@blueprint.get("/income")
@staff_only(Permission.MOVE_MONEY)
def show_income() -> Response:
    form = PeriodForm()
    earned = income.for_a_page(form.period()) if form.validate() else None
    return render("admin/accounting/income.html", form=form, earned=earned, name_of=chart_of_accounts.name_of)


@blueprint.get("/months")
@staff_only(Permission.MOVE_MONEY)
def list_months() -> Response:
    context = {"first_open_day": valuation.first_open_day(), "has_ended": months.has_ended}
    return render("admin/accounting/months.html", months=months.with_entries(), **context)


@blueprint.post("/months/close")
@staff_only(Permission.MOVE_MONEY)
def close_month() -> ResponseReturnValue:
    form = MonthForm()
    with refusals_as_notices():
        form.require_valid()
        months.close(form.first_day.data, me())  # type: ignore[arg-type]
        flash_result(_("The month is closed."))
    return redirect(url_for(".list_months"))


@blueprint.route("/months/codes", methods=["GET", "POST"])
@staff_only(Permission.MOVE_MONEY)
def account_codes() -> ResponseReturnValue:
    accounts = chart_of_accounts.accounts()
    fields: dict[str, Any] = {
        key: StringField(account.name, [Length(max=40)], default=account.code) for key, account in accounts.items()
    }
    form = type("CodesForm", (Form,), fields)()
    if form.validate_on_submit():
        chart_of_accounts.set_codes({key: form[key].data for key in accounts if form[key].raw_data}, me())
        flash_result(_("The account codes are saved."))
        return redirect(url_for(".account_codes"))
    return render("admin/accounting/codes.html", form=form, accounts=accounts)
