"""Choosing a deposit, paying it, and its receipt."""

import io

import segno
from flask import Blueprint, Response, abort, flash, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from wtforms import RadioField, SelectChoice, StringField
from wtforms.validators import DataRequired

from cashier.accounts.binding import denomination_of, live_account_of
from cashier.controls import pauses
from cashier.controls.policy import denomination, has_feature
from cashier.core.references import new_token
from cashier.deposits import fixed_vas, labels, methods, orders
from cashier.history import movements
from cashier.parsing.amounts import read_rupiah
from cashier.rates.quotes import Market
from cashier.wallets.holdings import named_or_live
from cashier.web import drafts
from cashier.web.access import customer_only, me, open_to_links
from cashier.web.forms import Form, MoneyForm, refusals, render
from cashier.web.rate_limits import limiter
from models.accounts import Account
from models.base import db
from models.deposits import Deposit, FixedVa
from models.policy import FIAT_IDR
from models.users import Feature

blueprint = Blueprint("deposits", __name__, url_prefix="/forex/deposit")
blueprint.add_app_template_global(labels.method_label)
blueprint.add_app_template_global(labels.bank_label)
blueprint.add_app_template_global(labels.status, "deposit_status")
blueprint.add_app_template_global(orders.by_reference, "deposit_by_reference")

new_orders = limiter.shared_limit("20/minute;200/day", scope="orders", methods=["POST"])


class FixedVaForm(Form):
    # The use case says why a method is not on offer.
    method = RadioField(_l("Pay with"), [DataRequired(_l("Choose a way to pay."))], validate_choice=False)


class DepositForm(MoneyForm, FixedVaForm):
    amount = StringField(_l("Amount in rupiah"), [DataRequired(_l("Enter the amount that you want to deposit."))])


def _chosen_account() -> Account:
    """Return the LIVE account, unless `?account=` names a wallet."""
    if "account" not in request.values:
        return live_account_of(me()) or abort(redirect("/forex/dashboard"))
    return named_or_live(me(), request.values["account"] or "0")


def _terms(account: Account) -> dict[str, object]:
    code = denomination_of(account)
    return {
        "account": account,
        "code": code,
        "quote": Market().deposit_quote(code, account.fixed_rate),
        "may_deposit": has_feature(me(), Feature.DEPOSIT),
        "is_paused": pauses.is_paused(me().id),
        "takes_transfers": bool(denomination(FIAT_IDR).deposit_instructions),
    }


@blueprint.route("", methods=["GET", "POST"])
@customer_only
@open_to_links("GET", "POST")
@new_orders
def new() -> ResponseReturnValue:
    """Show the deposit form, then its confirmation, and then start the deposit."""
    account, offers = _chosen_account(), methods.offers()
    form = drafts.open_form(DepositForm, Deposit, orders.TOKEN_PURPOSE, method=next(iter(offers), None))
    form.method.choices = [SelectChoice(method, labels.method_label(method)) for method in offers]
    if drafts.is_complete(form):
        with refusals(form, "amount"):
            amount_idr = read_rupiah(form.amount.data or "")
        if not form.errors:
            with refusals(form):
                return _review_or_start(form, account, amount_idr, offers)
    return render("deposits/new.html", form=form, offers=offers, **_terms(account))


def _review_or_start(
    form: DepositForm, account: Account, amount_idr: int, offers: dict[str, methods.Offer]
) -> ResponseReturnValue:
    order = (me(), account.id, form.method.data, amount_idr)
    if request.form.get("step") == "confirm":
        try:
            deposit = orders.start(*order, form.token.data or "", request.form.get("shown_rate"))
        except orders.RateChanged as changed:
            flash(changed.message, "warning")
        else:
            if not deposit.has_failed:
                return redirect(url_for(".show", reference=deposit.reference))
            form.token.data = new_token()
            raise methods.no_instructions()
    facts = {"amount_idr": amount_idr, "preview": orders.preview(*order), "offer": offers[form.method.data]}
    return drafts.review("deposits/confirm.html", form, account=account, **facts)


@blueprint.route("/fixed", methods=["GET", "POST"])
@customer_only
@open_to_links("GET", "POST")
@new_orders
def fixed() -> ResponseReturnValue:
    """List the account's fixed VAs, and open one at the chosen bank."""
    account, form = _chosen_account(), FixedVaForm()
    reusable = [offer.method for offer in methods.offers().values() if offer.reusable]
    form.method.choices = [SelectChoice(method, labels.bank_label(method)) for method in reusable]
    if form.validate_on_submit():
        with refusals(form):
            va = fixed_vas.open_for(me(), account.id, form.method.data)
            return redirect(url_for(".show_fixed", reference=va.reference))
    return render("deposits/fixed.html", form=form, vas=fixed_vas.usable(account), **_terms(account))


@blueprint.get("/fixed/<path:reference>")  # an imported reference may contain a slash
@customer_only
@open_to_links("GET")
def show_fixed(reference: str) -> Response:
    """Show a fixed VA's number and its recent deposits."""
    va: FixedVa = db.first_or_404(select(FixedVa).filter_by(reference=reference, customer_id=me().id))
    is_usable = va in fixed_vas.usable(va.account)
    facts = {"va": va, "is_usable": is_usable, "arrived": movements.under_reference(me().id, reference)}
    return render("deposits/fixed_va.html", **facts, **_terms(va.account))


def _own(reference: str) -> Deposit:
    deposit: Deposit = db.first_or_404(select(Deposit).filter_by(reference=reference, customer_id=me().id))
    return deposit


@blueprint.get("/<reference>")
@customer_only
@open_to_links("GET")
def show(reference: str) -> Response:
    """Show a deposit's payment instructions, its progress or its receipt."""
    deposit = _own(reference)
    related = [each for each in movements.under_reference(me().id, reference) if each.url != request.path]
    return render("deposits/show.html", deposit=deposit, related=related)


@blueprint.get("/<reference>/qris.png")
@customer_only
@open_to_links("GET")
def qr_image(reference: str) -> Response:
    """Send a QRIS deposit's code as a PNG image."""
    deposit = _own(reference)
    if deposit.method != methods.QRIS or not deposit.code:
        abort(404)
    image = io.BytesIO(deposit.qr_image or b"")
    if not deposit.qr_image:
        segno.make_qr(deposit.code, error="m").save(image, kind="png", scale=10, border=4)
    image.seek(0)
    return send_file(image, "image/png", download_name=f"qris-{deposit.reference}.png")
