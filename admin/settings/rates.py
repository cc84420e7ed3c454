"""The rates in force, and overriding one."""

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import distinct_on
from wtforms import BooleanField, SelectChoice, SelectField

from admin.notices import flash_done_or_proposed, flash_result
from admin.settings.forms import whole_number
from cashier.configuration.denominations import all_denominations
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.core.money import IDR, rupiah
from cashier.core.times import now
from cashier.parsing.amounts import read_rate
from cashier.rates import overrides, plausibility, sources
from cashier.rates.quotes import Market
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReadField, ReasonForm, refusals, render
from models.base import db
from models.policy import WalletType
from models.rates import Rate

blueprint = Blueprint("rate_settings", __name__, url_prefix="/settings/rates")


def _currencies() -> list[str]:
    fiat = (each.currency for each in all_denominations() if each.enabled and each.wallet_type is WalletType.FIAT)
    return [currency for currency in dict.fromkeys([plausibility.USD, *fiat]) if currency != IDR]


class CurrencyForm(Form):
    currency = SelectField(_l("Currency"), default=plausibility.USD)

    def __init__(self) -> None:
        super().__init__()
        self.currency.choices = [SelectChoice(currency, currency) for currency in _currencies()]


class OverrideForm(CurrencyForm, ReasonForm):
    rate = ReadField(_l("Rate before the spread"), read_rate)
    hours = whole_number(_l("Hours until it expires"), 1, overrides.LONGEST_HOURS, default="24")
    is_meant = BooleanField(_l("I have checked this rate"))


def _require_meant(form: OverrideForm) -> None:
    current = Market().rate(form.currency.data)
    if current and abs(form.rate.value / current.rate - 1) > sources.LARGEST_JUMP and not form.is_meant.data:
        message = _("This is far from the present %(rate)s. Tick the box if you mean it.", rate=rupiah(current.rate))
        raise Refused(message, "is_meant")


def _page(form: OverrideForm) -> ResponseReturnValue:
    in_force = select(Rate).where(Rate.valid_until > now()).ext(distinct_on(Rate.currency, Rate.source))
    newest = db.session.scalars(in_force.order_by(Rate.currency, Rate.source, Rate.valid_from.desc())).all()
    return render("admin/settings/rates.html", form=form, market=Market(), currencies=_currencies(), newest=newest)


@blueprint.get("")
@staff_only(Permission.VIEW)
def show() -> ResponseReturnValue:
    return _page(OverrideForm())


@blueprint.post("/override")
@staff_only(Permission.MOVE_MONEY)
def override() -> ResponseReturnValue:
    form = OverrideForm()
    if form.validate_on_submit():
        with refusals(form):
            plausibility.require_plausible(form.currency.data, form.rate.value, is_floating=True)
            _require_meant(form)
            proposal = overrides.override(
                form.currency.data, form.rate.value, form.hours.value, form.reason.data or "", me()
            )
            flash_done_or_proposed(proposal, _("The override is in force."))
            return redirect(url_for(".show"))
    return _page(form)


@blueprint.post("/override/end")
@staff_only(Permission.MOVE_MONEY)
def end_override() -> ResponseReturnValue:
    form = CurrencyForm()
    form.require_valid()
    overrides.end(form.currency.data, me())
    flash_result(_("The override has ended."))
    return redirect(url_for(".show"))
