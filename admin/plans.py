"""Creating and editing investment plans."""

from decimal import Decimal

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from wtforms import BooleanField, IntegerField, SelectChoice, SelectField, StringField, TextAreaField
from wtforms.validators import DataRequired, InputRequired, Length, NumberRange

from admin.notices import flash_result
from cashier.controls.permissions import Permission
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.investments import plans
from cashier.parsing.amounts import read_amount
from cashier.web.access import body_limit, me, staff_only
from cashier.web.filters import for_typing
from cashier.web.forms import Form, refusals, render
from models.base import db
from models.investments import Plan
from models.policy import FIAT_USD, Denomination

blueprint = Blueprint("admin_plans", __name__, url_prefix="/investments/plans")

LONGEST_TERMS = 20_000


class PlanForm(Form):
    name = StringField(_l("Plan name"), [DataRequired(), Length(max=80)])
    denomination = SelectField(_l("Denomination"), default=FIAT_USD)
    minimum = StringField(_l("Smallest investment"), [DataRequired()])
    maximum = StringField(_l("Largest investment"), [DataRequired()])
    durations = StringField(_l("Durations in days"), [DataRequired()], description=_l("Such as 30, 90, 180"))
    cancel_days = IntegerField(
        _l("Days to cancel"),
        [InputRequired(), NumberRange(0, plans.LONGEST_DAYS)],
        description=_l("From the start. The customer gets the whole principal back, so keep it short."),
        default=1,
    )
    grace_days = IntegerField(
        _l("Grace period in days"),
        [InputRequired(), NumberRange(1, 90)],
        description=_l("From maturity. With no result by then, the principal is refunded."),
        default=7,
    )
    terms = TextAreaField(
        _l("Terms"),
        [DataRequired(), Length(max=LONGEST_TERMS)],
        description=_l("Say how the money is used and what the risks are. Never promise or suggest a return."),
    )
    enabled = BooleanField(_l("Offer this plan to customers"))

    def as_draft(self) -> plans.Draft:
        return plans.Draft(
            name=self.name.data or "",
            denomination=self.denomination.data,
            minimum=self._amount(self.minimum),
            maximum=self._amount(self.maximum),
            durations_days=plans.read_durations(self.durations.data or ""),
            terms=self.terms.data or "",
            cancel_days=self.cancel_days.data or 0,
            grace_days=self.grace_days.data or 0,
            enabled=self.enabled.data,
        )

    def _amount(self, field: StringField) -> Decimal:
        chosen = denomination(self.denomination.data)
        try:
            return read_amount(field.data or "", chosen.currency, chosen.places)
        except Refused as refusal:
            raise Refused(refusal.message, field.name) from None


def _filled(plan: Plan) -> PlanForm:
    return PlanForm(
        name=plan.name,
        denomination=plan.denomination,
        minimum=for_typing(plan.minimum),
        maximum=for_typing(plan.maximum),
        durations=", ".join(map(str, plan.durations_days)),
        cancel_days=plan.terms.cancel_days,
        grace_days=plan.terms.grace_days,
        terms=plan.terms.text,
        enabled=plan.enabled,
    )


@blueprint.route("/new", methods=["GET", "POST"])
@blueprint.route("/<int:plan_id>", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
@body_limit(256 * 1024)
def edit(plan_id: int | None = None) -> ResponseReturnValue:
    plan = None if plan_id is None else db.get_or_404(Plan, plan_id)
    form = _filled(plan) if plan else PlanForm()
    enabled = select(Denomination.code).where(Denomination.enabled).order_by(Denomination.code)
    codes = [plan.denomination] if plan else db.session.scalars(enabled)
    form.denomination.choices = [SelectChoice(code, code) for code in codes]
    if form.validate_on_submit():
        with refusals(form):
            plans.save(plan_id, form.as_draft(), me())
            flash_result(_("The plan has been saved."))
            return redirect(url_for("admin_investments.index"))
    return render("admin/investments/plan.html", form=form, plan=plan)
