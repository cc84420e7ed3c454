"""Asking for a withdrawal, and following it."""

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from wtforms import PasswordField, RadioField, SelectChoice, StringField
from wtforms.validators import DataRequired

from cashier.accounts import balances
from cashier.accounts.binding import denomination_of, require_real
from cashier.controls import pauses
from cashier.controls.policy import denomination, has_feature
from cashier.core.errors import Refused
from cashier.deposits import debts
from cashier.history import movements
from cashier.history.movement_types import Kind, Movement
from cashier.parsing.amounts import read_amount
from cashier.rates.quotes import Market
from cashier.users.credentials import password_is_right
from cashier.web import drafts
from cashier.web.access import customer_only, me, open_to_links
from cashier.web.forms import MoneyForm, refusals, refusals_as_notices, render
from cashier.web.rate_limits import limiter
from cashier.withdrawals import caps, choices, requests
from cashier.withdrawals.destinations.saving import short_name
from models.accounts import Account
from models.base import db
from models.policy import currency_of
from models.users import Feature
from models.withdrawals import Withdrawal

blueprint = Blueprint("withdrawals", __name__)
blueprint.add_app_template_global(requests.by_reference, "withdrawal_by_reference")

RECENT = 5
WALLET = "wallet"  # the destination field's value for the customer's own wallet


class WithdrawalForm(MoneyForm):
    destination = RadioField(_l("Send to"), validate_choice=False)
    amount = StringField(_l("Amount"), [DataRequired()])
    password = PasswordField(_l("Your password"))


@blueprint.route("/forex/withdraw", methods=["GET", "POST"])
@customer_only
@limiter.limit("10/minute;60/hour", methods=["POST"], exempt_when=lambda: "password" not in request.form)
def new() -> ResponseReturnValue:
    """Show the withdrawal form, then its confirmation, and request the withdrawal once the password is right."""
    accounts = choices.accounts_of(me())
    source = _named_source() or next(iter(accounts), None)
    if source is None or not has_feature(me(), Feature.WITHDRAW):
        page = render("withdrawals/unavailable.html", has_source=source is not None, recent=_recent())
        return page, 403 if request.method == "POST" else 200
    wallet = choices.wallet_for(source, accounts)
    destinations = {str(each.id): each for each in choices.destinations_for(me(), source)}
    options = [SelectChoice(key, short_name(each)) for key, each in destinations.items()]
    options += (
        [SelectChoice(WALLET, _("My %(currency)s wallet", currency=currency_of(denomination_of(wallet))))]
        if wallet
        else []
    )
    wants_wallet = wallet is not None and request.args.get("wallet") == str(wallet.id)
    first = WALLET if wants_wallet else next(iter(destinations), None)
    form = drafts.open_form(WithdrawalForm, Withdrawal, requests.TOKEN_PURPOSE, destination=first)
    form.destination.choices = options
    terms = denomination(denomination_of(source))
    context = {"terms": terms, "destinations": destinations}

    if drafts.is_complete(form):
        with refusals(form):
            with refusals(form, "amount"):
                amount = read_amount(form.amount.data or "", terms.currency, terms.places)
            if not form.errors:
                chosen = destinations.get(form.destination.data)
                wallet_id = wallet.id if wallet and form.destination.data == WALLET else None
                ask = requests.Ask(source.id, amount, chosen.id if chosen else None, wallet_id)
                if _is_confirmed(form):
                    withdrawal = requests.request(me(), ask, str(form.token.data), request.form.get("shown_fee"))
                    return redirect(url_for(".show", reference=withdrawal.reference))
                return _review(form, ask, source, destination=chosen, **context)

    balances.ask_for_reading(source)
    return render(
        "withdrawals/new.html",
        form=form,
        source=source,
        waiting=sum(caps.waiting(source)),
        is_paused=pauses.is_paused(me().id),
        are_payouts_paused=bool(pauses.paused_among(pauses.PAYOUTS)),
        sources=[each for each in accounts if each is source or each is accounts[0] or each.balance > 0],
        available=balances.available(source),
        is_fresh=balances.is_fresh(source),
        windows=caps.windows(source),
        quote=Market().withdrawal_quote(terms.code, source.fixed_rate),
        debts=debts.open_debts(me().id),
        recent=_recent(),
        **context,
    )


def _review(form: WithdrawalForm, ask: requests.Ask, source: Account, **context: object) -> ResponseReturnValue:
    if request.method == "POST" and not form.errors:
        balances.wait_for_reading(source)
    preview, ahead = requests.preview(me(), ask), caps.waiting(source)
    held_back = {"waiting": sum(ahead), "held_until": caps.room_from(source, ahead, preview.gross.amount)}
    return drafts.review("withdrawals/confirm.html", form, source=source, preview=preview, **held_back, **context)


def _named_source() -> Account | None:
    if not (named := request.args.get("account") or request.form.get("account")):
        return None
    own = db.session.scalars(select(Account).where(Account.customer_id == me().id, Account.deleted_at.is_(None)))
    source = next((account for account in own if str(account.id) == named), None) or abort(404)
    require_real(source)
    return source


def _is_confirmed(form: WithdrawalForm) -> bool:
    if not form.password.raw_data:
        return False
    with refusals(form, "password"):
        if not password_is_right(me(), form.password.data or ""):
            raise Refused(_("That is not your password."))
    return not form.errors


def _recent() -> list[Movement]:
    return movements.recent(me().id, RECENT, (Kind.WITHDRAWAL, Kind.WITHDRAWAL_REFUND, Kind.TO_WALLET))


@blueprint.get("/forex/withdraw/<reference>")
@customer_only
@open_to_links("GET")
def show(reference: str) -> ResponseReturnValue:
    """Show the progress of one of the customer's withdrawals."""
    withdrawal = db.first_or_404(select(Withdrawal).filter_by(reference=reference, customer_id=me().id))
    facts = {"can_cancel": requests.can_cancel(withdrawal), "held_until": caps.held_back_until(withdrawal)}
    return render("withdrawals/show.html", withdrawal=withdrawal, **facts)


@blueprint.post("/forex/withdraw/<reference>/cancel")
@customer_only
def cancel(reference: str) -> ResponseReturnValue:
    """Cancel one of the customer's withdrawals that has not been sent."""
    with refusals_as_notices():
        requests.cancel(me(), reference)
    return redirect(url_for(".show", reference=reference))
