"""The customer's bank transfers and SPOT top-ups."""

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from wtforms import FileField, SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired, Optional

from cashier.bank_transfers import labels, requests
from cashier.controls.policy import policy
from cashier.parsing.amounts import read_amount
from cashier.parsing.images import MAX_IMAGE_BYTES, read_image
from cashier.parsing.text import tidy
from cashier.wallets.holdings import named_or_live
from cashier.web.access import customer_only, me, open_to_links, upload_limit
from cashier.web.forms import Form, MoneyForm, refusals, render
from cashier.web.rate_limits import limiter
from models.bank_transfers import BankTransfer, BankTransferState
from models.base import db

blueprint = Blueprint("bank_transfers", __name__, url_prefix="/forex/bank-transfer")


class AnnounceForm(MoneyForm):
    amount = StringField(_l("Amount that you will send"), [DataRequired()])
    bank_account = SelectField(_l("Our bank that you will send it to"), [Optional()], coerce=int, validate_choice=False)


class ProofForm(Form):
    proof = FileField(_l("Photo or screenshot of the receipt"))
    bank_reference = StringField(_l("Transaction id"))


@blueprint.route("", methods=["GET", "POST"])
@customer_only
@open_to_links("GET", "POST")
def new() -> ResponseReturnValue:
    account = named_or_live(me(), request.values.get("account"))
    sent, form = requests.sent_as(account), AnnounceForm()
    on_offer = requests.bank_accounts_for(sent)
    form.bank_account.choices = [SelectChoice(str(each.id), labels.bank_name(each)) for each in on_offer]
    if form.validate_on_submit():
        with refusals(form, "amount"):
            amount = read_amount(form.amount.data or "", sent.currency, sent.places)
            transfer = requests.start(me(), account.id, amount, form.token.data or "", form.bank_account.data)
            return redirect(url_for(".show", reference=transfer.reference))
    elif not form.is_submitted():
        requests.require_offered(me(), account)
    its_open = select(BankTransfer).where(requests.is_open_for(me().id))
    return render(
        "bank_transfers/new.html",
        form=form,
        account=account,
        sent=sent,
        on_offer=on_offer,
        policy=policy(),
        open_transfers=db.session.scalars(its_open.order_by(BankTransfer.created_at.desc())).all(),
        wording=labels,
    )


@blueprint.route("/<reference>", methods=["GET", "POST"])
@customer_only
@open_to_links("GET", "POST")
@upload_limit(MAX_IMAGE_BYTES)
@limiter.limit("10/minute", methods=["POST"])
def show(reference: str) -> ResponseReturnValue:
    transfer = db.one_or_404(select(BankTransfer).filter_by(reference=reference, customer_id=me().id))
    if transfer.state is BankTransferState.DEPOSITED:
        return redirect(f"/forex/deposit/{reference}")
    form = ProofForm(bank_reference=transfer.claimed_reference)
    if form.validate_on_submit():
        image = None
        with refusals(form, "proof"):
            image = read_image(form.proof.data.stream) if form.proof.data else None
        if not form.errors:
            with refusals(form):
                requests.submit_proof(me(), reference, image, tidy(form.bank_reference.data or ""))
                flash(_("Thank you. We will email you once we have checked it."), "success")
                return redirect(url_for(".show", reference=reference))
    return render("bank_transfers/show.html", form=form, transfer=transfer, wording=labels)


@blueprint.post("/<reference>/cancel")
@customer_only
@open_to_links("POST")
def cancel(reference: str) -> ResponseReturnValue:
    requests.cancel(me(), reference)
    return redirect(url_for(".show", reference=reference))
