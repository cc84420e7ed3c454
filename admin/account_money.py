"""The pages on which staff see what an adjustment or a corrected rate would do, and then propose it."""

from decimal import Decimal

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext as _l
from wtforms import SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired

from admin.account_forms import trading_account
from admin.notices import flash_done_or_proposed
from cashier.account_admin import fixed_rates
from cashier.accounts import adjustments, balances, reviews
from cashier.accounts.binding import denomination_of
from cashier.controls.permissions import Permission
from cashier.controls.policy import denomination
from cashier.core.money import Money
from cashier.parsing.amounts import read_amount, read_rate
from cashier.rates.quotes import Market
from cashier.web.access import me, staff_only
from cashier.web.filters import for_typing
from cashier.web.forms import FilterForm, ReadField, ReasonForm, refusals, render
from models.accounts import Account
from models.proposals import Proposal

blueprint = Blueprint("account_money", __name__, url_prefix="/forex/account/<int:account_id>")

DIRECTIONS = [SelectChoice("add", _l("Add to the account")), SelectChoice("take", _l("Take from the account"))]


class AmountForm(FilterForm):
    direction = SelectField(_l("Direction"), choices=DIRECTIONS, default="add")
    amount = StringField(_l("Amount"), [DataRequired()])


class RateForm(FilterForm):
    fixed_rate = ReadField(_l("The right rate"), read_rate)


class CorrectionForm(ReasonForm):
    direction = SelectField(_l("Direction"), choices=DIRECTIONS)
    amount = StringField(_l("Amount"), [DataRequired()], description=_l("Enter 0 to leave the balance as it is."))


def _change(form: AmountForm | CorrectionForm, account: Account, *, allow_zero: bool = False) -> Money:
    money = denomination(denomination_of(account))
    amount = read_amount(form.amount.data or "", money.currency, money.places, allow_zero=allow_zero)
    return Money(-amount if form.direction.data == "take" else amount, money.currency)


def _proposed(account: Account, proposal: Proposal) -> ResponseReturnValue:
    flash_done_or_proposed(proposal, "")
    return redirect(reviews.page_of(account))


@blueprint.route("/adjust", methods=["GET", "POST"])
@staff_only(Permission.OPERATE)
def adjust(account_id: int) -> ResponseReturnValue:
    """Show an adjustment's effect, and propose it.

    The amount is in the address, so the form that proposes it cannot differ from what the page shows.
    """
    account, asked, form = trading_account(account_id), AmountForm(), ReasonForm()
    adjustments.require_adjustable(account)
    change = None
    if (request.args or request.method == "POST") and asked.validate():
        with refusals(asked, "amount"):
            change = _change(asked, account)
    if change and form.validate_on_submit():
        with refusals(form):
            return _proposed(account, adjustments.request(account_id, change, form.reason.data or "", me()))
    balances.ask_for_reading(account)
    balance = balances.balance_of(account)
    return render(
        "admin/accounts/adjust.html",
        account=account,
        asked=asked,
        form=form,
        code=denomination_of(account),
        change=change,
        worth_idr=change and _worth_idr(account, change),
        balance=balance,
        after=Money(balance.amount + change.amount, balance.currency) if balance and change else None,
    )


def _worth_idr(account: Account, change: Money) -> int | None:
    """Return the rupiah that the customer would be paid for withdrawing this amount."""
    quote = Market().withdrawal_quote(denomination_of(account), account.fixed_rate)
    return quote.to_rupiah(change.amount) if quote else None


@blueprint.route("/rate", methods=["GET", "POST"])
@staff_only(Permission.OPERATE)
def correct_rate(account_id: int) -> ResponseReturnValue:
    account, asked = trading_account(account_id), RateForm()
    if request.method == "GET" and (obstacle := fixed_rates.obstacle_to_correction(account)):
        return render("admin/accounts/rate.html", account=account, obstacle=obstacle)
    fixed_rates.require_correctable(account)
    error = None
    if (request.args or request.method == "POST") and asked.validate():
        with refusals(asked):
            fixed_rates.require_valid(asked.fixed_rate.value)
            error = fixed_rates.balance_error(account, asked.fixed_rate.value)
    suggested = error.amount if error else Decimal(0)
    form = CorrectionForm(direction="take" if suggested < 0 else "add", amount=for_typing(abs(suggested)))
    if error and form.validate_on_submit():
        with refusals(form, "amount"):
            change, reason = _change(form, account, allow_zero=True).amount, form.reason.data or ""
            proposal = fixed_rates.propose_correction(account_id, asked.fixed_rate.value, change, reason, me())
            return _proposed(account, proposal)
    balances.ask_for_reading(account)
    balance = balances.balance_of(account)
    return render("admin/accounts/rate.html", account=account, asked=asked, form=form, error=error, balance=balance)
