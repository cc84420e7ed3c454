"""The list of settings, the brand, and the terms of deposits and withdrawals."""

import re
from decimal import Decimal
from typing import Any

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf.file import FileField, FileRequired
from wtforms import BooleanField, Field

from admin.notices import flash_result
from admin.settings.forms import AmountField, SettingsForm, whole_number
from cashier.configuration import policy as policy_edits
from cashier.configuration import saving
from cashier.configuration.parsing import read_name, read_percent
from cashier.configuration.saving import Section
from cashier.controls.permissions import Permission
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.parsing.amounts import read_rate
from cashier.parsing.images import MAX_IMAGE_BYTES, read_logo
from cashier.parsing.text import tidy
from cashier.rates.plausibility import USD, require_plausible
from cashier.web.access import me, staff_only, upload_limit
from cashier.web.brand import HEX_COLOUR
from cashier.web.filters import number
from cashier.web.forms import Form, ReadField, refusals, render

blueprint = Blueprint("settings", __name__, url_prefix="/settings")

LONGEST_BRAND_NAME = 40


def _read_brand_name(text: str) -> str:
    if len(text) > LONGEST_BRAND_NAME:
        raise Refused(_("This is too long. Use at most %(limit)s characters.", limit=LONGEST_BRAND_NAME))
    return read_name(text)


def _read_colour(text: str) -> str:
    digits = tidy(text).lower().removeprefix("#")
    if len(digits) == len("rgb"):
        digits = "".join(digit * 2 for digit in digits)
    if not HEX_COLOUR.fullmatch(digits):
        raise Refused(_("Enter a colour as six hex digits, such as #0b5d52."))
    return f"#{digits}"


def _read_dollar_rate(text: str) -> Decimal:
    rate = read_rate(text)
    require_plausible(USD, rate)
    return rate


def _read_dollar_rates(text: str) -> list[Decimal]:
    """Parse a list of rates. A comma separates two rates only where a space follows it, because 10,000 has one too."""
    return sorted(
        {_read_dollar_rate(rate) for rate in re.split(r"[;/]|,\s|(?<=\d)\s+(?=\d{4}|\d\d?[.,])", text) if rate.strip()}
    )


class BrandForm(SettingsForm):
    brand_name = ReadField(_l("Brand name"), _read_brand_name)
    brand_colour = ReadField(_l("Colour"), _read_colour)
    support_contact = ReadField(_l("Support contact"), tidy, optional=True, default="")


class LogoForm(Form):
    logo = FileField(_l("Logo file"), [FileRequired(_l("Choose an image first."))])


class TermsForm(SettingsForm):
    minimum_deposit_idr = AmountField(_l("Smallest deposit"))
    maximum_deposit_idr = AmountField(_l("Largest deposit"))
    deposit_spread_percent = ReadField(_l("Deposit spread"), read_percent)
    withdrawal_spread_percent = ReadField(_l("Withdrawal spread"), read_percent)
    default_fixed_rate = ReadField(_l("Fixed rate for new LIVE accounts"), _read_dollar_rate, optional=True)
    listed_fixed_rates = ReadField(_l("Other fixed rates on offer"), _read_dollar_rates, optional=True)
    lone_approval_limit_idr = AmountField(_l("Most that one person approves alone in 24 hours"), allow_zero=True)
    ewallet_payouts = BooleanField(_l("Allow withdrawals to e-wallets"))
    credentials_hold_hours = whole_number(_l("Hours of extra checks after a sign-in change"), 0, 720)
    low_stock_logins = whole_number(_l("Warn below this many logins"), 0, 100_000)
    low_stock_days = whole_number(_l("Warn below this many days of stock"), 0, 365)

    def shown(self, field: Field, value: Any) -> Any:
        return "; ".join(map(number, value)) if field is self.listed_fixed_rates else super().shown(field, value)

    def meant(self, field: Field) -> Any:
        return (self.listed_fixed_rates.value or []) if field is self.listed_fixed_rates else super().meant(field)


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    return render("admin/settings/index.html")


@blueprint.route("/brand", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def brand() -> ResponseReturnValue:
    form = BrandForm(policy())
    if form.saved_by(policy_edits.save_brand):
        return redirect(url_for(".brand"))
    return render("admin/settings/brand.html", form=form)


@blueprint.route("/brand/logo", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
@upload_limit(MAX_IMAGE_BYTES)
def logo() -> ResponseReturnValue:
    form = LogoForm()
    if form.validate_on_submit():
        with refusals(form, "logo"):
            policy_edits.save_logo(read_logo(form.logo.data.stream), me())
            flash_result(_("The settings are saved."))
            return redirect(url_for(".brand"))
    return render("admin/settings/logo.html", form=form, limit_mb=MAX_IMAGE_BYTES // 10**6)


@blueprint.post("/brand/logo/remove")
@staff_only(Permission.ADMINISTER)
def remove_logo() -> ResponseReturnValue:
    policy_edits.save_logo(None, me())
    return redirect(url_for(".brand"))


@blueprint.route("/policy", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def terms() -> ResponseReturnValue:
    form = TermsForm(policy())
    if form.saved_by(lambda edit: saving.save(Section.POLICY, edit)):
        return redirect(url_for(".terms"))
    return render("admin/settings/terms.html", form=form)
