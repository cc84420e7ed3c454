"""The dashboard and the terminal."""

from datetime import timedelta

from flask import Blueprint, abort, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import PasswordField
from wtforms.validators import InputRequired

from cashier.accounts import balances, operations, passwords, provisioning, reviews, terminal
from cashier.controls.policy import has_feature
from cashier.core.times import now
from cashier.history import movements
from cashier.web import language
from cashier.web.access import customer_only, me, open_to_links
from cashier.web.forms import Form, refusals, render
from cashier.web.headers import allow_frames
from cashier.web.rate_limits import limiter
from cashier.withdrawals import caps
from models.accounts import Account, AccountType
from models.users import Feature

blueprint = Blueprint("accounts", __name__)
blueprint.add_app_template_global(reviews.why_unusable)

RECENT_MOVEMENTS = 5
NEW_FOR = timedelta(minutes=1)  # a login that is in stock reaches a waiting account well within this


class ResetForm(Form):
    password = PasswordField(_l("Your password for this site"), [InputRequired()])


@blueprint.get("/forex/dashboard")
@customer_only
@open_to_links("GET")
def dashboard() -> ResponseReturnValue:
    accounts = provisioning.ensure_accounts(me())
    live, demo = accounts.get(AccountType.LIVE), accounts[AccountType.DEMO]
    is_changing = any(each.login is None and now() - each.created_at < NEW_FOR for each in accounts.values())
    if live:
        balances.ask_for_reading(live)
        is_moving = not balances.is_fresh(live) or live.awaits_keeper or operations.has_open(live)
        is_changing = is_changing or (is_moving and not live.blocker)
    return render(
        "accounts/dashboard.html",
        live=live,
        demo=demo,
        unusable=live and reviews.why_unusable(live),
        balance_of=balances.balance_of,
        is_fresh=live is None or balances.is_fresh(live),
        is_changing=is_changing,
        windows=caps.windows(live) if live else None,
        may_deposit=has_feature(me(), Feature.DEPOSIT),
        movements=movements.recent(me().id, RECENT_MOVEMENTS),
    )


def _own(account_id: int) -> Account:
    return next((each for each in provisioning.accounts_of(me()).values() if each.id == account_id), None) or abort(404)


@blueprint.get("/forex/trade/<int:account_id>")
@customer_only
@open_to_links("GET")
def trade(account_id: int) -> ResponseReturnValue:
    account = _own(account_id)
    url = terminal.url_of(account, language.current())
    if url is None or not account.active:
        return render("accounts/not_ready.html", account=account, may_deposit=has_feature(me(), Feature.DEPOSIT))
    allow_frames(*terminal.origins_of(url))
    # Check this before the password is read, so that a finished reset never shows the old password.
    is_resetting = passwords.is_resetting(account)
    can_reset = passwords.can_reset(account)
    return render("accounts/trade.html", account=account, url=url, is_resetting=is_resetting, can_reset=can_reset)


@blueprint.route("/forex/trade/<int:account_id>/password", methods=["GET", "POST"])
@customer_only
@limiter.limit("5/minute;20/hour", methods=["POST"])
def reset_password(account_id: int) -> ResponseReturnValue:
    account, form = _own(account_id), ResetForm()
    if request.method == "GET" and not passwords.can_reset(account):
        flash(_("Only support can reset this account's trading password."), "info")
        return redirect(url_for(".trade", account_id=account_id))
    if form.validate_on_submit():
        with refusals(form):
            passwords.request_reset(me(), account_id, form.password.data or "")
            return redirect(url_for(".trade", account_id=account_id))
    return render("accounts/reset_password.html", account=account, form=form)
