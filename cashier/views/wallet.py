"""The customer's wallets, and transfers from them to the LIVE account."""

from decimal import Decimal

from flask import Blueprint, Response, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from wtforms import StringField
from wtforms.validators import DataRequired

from cashier.accounts.balances import available
from cashier.accounts.binding import denomination_of, live_account_of
from cashier.controls import pauses
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.parsing.amounts import read_amount, spell_amount
from cashier.wallets import labels, transfers
from cashier.wallets.holdings import named_or_live, wallets_of
from cashier.web import drafts
from cashier.web.access import customer_only, me, open_to_links
from cashier.web.forms import MoneyForm, refusals, render
from cashier.withdrawals.requests import require_transferable
from models.accounts import Account
from models.base import db
from models.policy import currency_of
from models.transfers import Transfer

blueprint = Blueprint("wallet", __name__)
blueprint.add_app_template_global(labels.name_of, "funds_name")


class TransferForm(MoneyForm):
    amount = StringField(_l("Amount"), [DataRequired()])


@blueprint.get("/forex/wallet")
@customer_only
@open_to_links("GET")
def index() -> Response:
    wallets, account = wallets_of(me()), live_account_of(me())
    rows = [(wallet, denomination(denomination_of(wallet)), _why_no_transfers(account, wallet)) for wallet in wallets]
    return render("wallets/index.html", rows=rows, account=account)


def _why_no_transfers(account: Account | None, wallet: Account) -> str | None:
    if account and account.denomination not in (None, wallet.denomination) and not account.fixed_rate:
        return str(
            _("It holds %(currency)s, and a wallet never converts.", currency=currency_of(denomination_of(account)))
        )
    try:
        if account:
            require_transferable(account, wallet)
    except Refused as refusal:
        return refusal.message
    return None


@blueprint.route("/forex/transfer", methods=["GET", "POST"])
@customer_only
def new_transfer() -> ResponseReturnValue:
    if not request.values.get("wallet"):
        return redirect(url_for(".index"))
    wallet, account = (named_or_live(me(), request.values.get(name)) for name in ("wallet", "account"))
    require_transferable(account, wallet)
    terms = denomination(denomination_of(wallet))
    form = drafts.open_form(TransferForm, Transfer, transfers.TOKEN_PURPOSE)
    context = {"wallet": wallet, "account": account, "terms": terms}
    if drafts.is_complete(form):
        with refusals(form, "amount"):
            ask = transfers.Ask(
                wallet.id, account.id, read_amount(form.amount.data or "", terms.currency, terms.places)
            )
            if not request.form.get("fee"):  # the review page sends back the fee that it showed
                fee = transfers.preview_fee(me(), ask)
                facts = {"amount": ask.amount, "fee": fee, "shown_fee": spell_amount(fee)}
                return drafts.review("wallets/review_transfer.html", form, **facts, **context)
            fee = read_amount(request.form["fee"], terms.currency, terms.places, allow_zero=True)
            transfer = transfers.request(me(), ask, fee, form.token.data or "")
            return redirect(url_for(".show_transfer", reference=transfer.reference))
    funds = available(wallet)
    most = transfers.largest_amount(funds.amount if funds else Decimal(0), terms.code)
    return render("wallets/new_transfer.html", form=form, most=most, is_paused=pauses.is_paused(me().id), **context)


@blueprint.get("/forex/transfer/<reference>")
@customer_only
@open_to_links("GET")
def show_transfer(reference: str) -> Response:
    transfer = db.one_or_404(select(Transfer).filter_by(reference=reference, customer_id=me().id))
    return render("wallets/transfer.html", transfer=transfer, status=labels.status(transfer))
