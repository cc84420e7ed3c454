"""The denominations, and each one's caps, fees and approvals."""

from contextlib import suppress

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext as _l
from wtforms import BooleanField, SelectChoice, SelectField

from admin.settings.forms import AmountField, LongTextField, SettingsForm, whole_number
from cashier.configuration import denominations, saving
from cashier.configuration.parsing import read_currency, read_percent
from cashier.configuration.saving import Section
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReadField, refusals, render
from models.base import db
from models.policy import Denomination, WalletType

blueprint = Blueprint("denomination_settings", __name__, url_prefix="/settings/denominations")


def _places_field() -> ReadField:
    return whole_number(_l("Decimal places"), 0, 8)


class NewDenominationForm(Form):
    wallet_type = SelectField(_l("Wallet type"), choices=[SelectChoice(each.value, each.value) for each in WalletType])
    currency = ReadField(_l("Currency"), read_currency)
    places = _places_field()


class DenominationForm(SettingsForm):
    enabled = BooleanField(_l("Offer this denomination to customers"))
    places = _places_field()
    daily_cap = AmountField(_l("24-hour cap"), optional=True)
    monthly_cap = AmountField(_l("30-day cap"), optional=True)
    minimum_withdrawal = AmountField(_l("Smallest withdrawal"), allow_zero=True)
    withdrawal_fee = AmountField(_l("Flat withdrawal fee"), allow_zero=True)
    withdrawal_fee_percent = ReadField(_l("Percentage withdrawal fee"), read_percent)
    transfer_fee_percent = ReadField(_l("Fee on transfers from a wallet to the LIVE account"), read_percent)
    second_approval_above = AmountField(_l("Two approvers above"), allow_zero=True)
    automatic_approval_up_to = AmountField(_l("Approve automatically up to"), allow_zero=True)
    deposit_instructions = LongTextField(
        _l("Deposit instructions"), lambda text: "\n".join(text.splitlines()), default=""
    )

    def prepare(self, row: Denomination) -> None:
        places = row.places
        with suppress(Refused):  # the field reports its own error
            places = self.places.read(self.places.data or "")
        for name in denominations.AMOUNTS:
            self[name].currency, self[name].places = row.currency, places


def _path_of(code: str) -> str:
    return url_for(".edit", slug=code.replace(" ", "-"))


@blueprint.route("", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def index() -> ResponseReturnValue:
    form = NewDenominationForm()
    if form.validate_on_submit():
        with refusals(form):
            wallet_type = WalletType(form.wallet_type.data)
            return redirect(_path_of(denominations.add(wallet_type, form.currency.value, form.places.value, me())))
    rows = denominations.all_denominations()
    return render("admin/settings/denominations.html", form=form, rows=rows, path_of=_path_of)


@blueprint.route("/<slug>", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def edit(slug: str) -> ResponseReturnValue:
    row = db.get_or_404(Denomination, slug.replace("-", " "))
    form = DenominationForm(row)
    if form.saved_by(lambda edit: saving.save(Section.DENOMINATION, edit, code=row.code)):
        return redirect(url_for(".index"))
    return render("admin/settings/denomination.html", form=form, row=row)
