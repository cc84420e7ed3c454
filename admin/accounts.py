"""The list of trading accounts, and the editor."""

from decimal import Decimal

from flask import Blueprint, abort, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import false, select
from wtforms import HiddenField, IntegerField, RadioField, SelectChoice, SelectField, SelectMultipleField
from wtforms.validators import Optional, Regexp

from admin import details
from admin.account_forms import STATUSES, AccountFilters, AccountForm, server_names, trading_account
from admin.notices import flash_result
from cashier.account_admin import closing, editing, search
from cashier.accounts import balances, keeper, login_checks, reviews
from cashier.accounts.binding import denomination_of
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReasonForm, refusals, refusals_as_notices, render
from cashier.web.paging import PAGE_SIZE, paginate
from cashier.web.request_checks import BIGINT_MAX
from models.accounts import Account
from models.base import db
from models.policy import FIAT_USD
from models.proposals import Proposal, ProposalKind

blueprint = Blueprint("admin_accounts", __name__)

EDITS = (ProposalKind.ADJUSTMENT, ProposalKind.FIXED_RATE, ProposalKind.CAPS)


class StatusForm(Form):
    ids = SelectMultipleField(_l("Selection"), coerce=int, validate_choice=False)
    status = SelectField(_l("Status"), choices=STATUSES)


class DeleteForm(ReasonForm):
    owner_seen = IntegerField(validators=[Optional()])


class KeeperForm(ReasonForm):
    ledger_seen = HiddenField(validators=[Regexp(r"\d{1,20}(\.\d{1,8})?\Z")])
    choice = RadioField(
        _l("Which is true?"),
        choices=[
            SelectChoice("accept", _l("Accept MT5's balance as it is")),
            SelectChoice("move", _l("Move the ledger balance to MT5")),
        ],
    )


@blueprint.get("/forex/account")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    filters = AccountFilters()
    where = filters.conditions() if filters.validate() else [false()]
    query, is_cut = search.matching(filters.q.data or "", *where)
    # `+ 0` keeps the planner on the small index of waiting accounts, instead of scanning every id.
    page = paginate(query, Account.id + 0 if filters.holder.data == "waiting" else Account.id)
    return render("admin/accounts/list.html", filters=filters, page=page, is_cut=is_cut, balance_of=balances.balance_of)


@blueprint.post("/forex/account/status")
@staff_only(Permission.OPERATE)
def set_status() -> ResponseReturnValue:
    form = StatusForm()
    form.require_valid()
    ids = form.ids.data or []
    if len(ids) > PAGE_SIZE or not all(0 < each <= BIGINT_MAX for each in ids):
        abort(400)
    done, left = editing.set_active(ids, form.status.data == "active", me())
    if not ids:
        flash(_("Select at least one account first."), "warning")
    if done:
        flash_result(_("Status saved. Accounts: %(count)s.", count=done))
    if left:
        flash(_("Left as they were: %(count)s. They have no login, or none that is confirmed.", count=left), "warning")
    return redirect(f"{url_for('.index')}?{request.query_string.decode(errors='replace')}".removesuffix("?"))


def _saved(account: Account, proposals: list[Proposal]) -> ResponseReturnValue:
    if proposals:
        flash(_("The account is saved, except for what a second person must confirm."), "info")
    else:
        flash_result(_("The account is saved."))
    return redirect(url_for(".show", account_id=account.id))


@blueprint.route("/forex/account/new", methods=["GET", "POST"])
@staff_only(Permission.OPERATE)
def create() -> ResponseReturnValue:
    form = AccountForm.of(None)
    if form.validate_on_submit() and (draft := form.draft(None)):
        with refusals(form):
            return _saved(*editing.create(draft, me()))
    return render("admin/accounts/new.html", form=form, money=denomination(FIAT_USD), servers=server_names())


def _page(
    account: Account, form: AccountForm | None = None, keeper_form: KeeperForm | None = None
) -> ResponseReturnValue:
    if not account.deleted_at:
        balances.ask_for_reading(account)
    waiting = select(Proposal).where(Proposal.kind.in_(EDITS), Proposal.subject_id == account.id, two_person.IS_OPEN)
    return render(
        "admin/accounts/show.html",
        account=account,
        form=form or AccountForm.of(account, formdata=None),
        keeper_form=keeper_form or KeeperForm(formdata=None, ledger_seen=f"{account.balance:f}"),
        money=denomination(denomination_of(account)),
        servers=server_names(),
        balance=balances.balance_of(account),
        is_fresh=balances.is_fresh(account),
        obstacle=closing.obstacle(account),
        first_choice=account.problem and two_person.open_proposal(ProposalKind.KEEPER, account.id),
        proposals=list(db.session.scalars(waiting.order_by(Proposal.id))),
        items=reviews.open_items(account),
        describe_details=details.describe,
    )


@blueprint.get("/forex/account/<int:account_id>")
@staff_only(Permission.VIEW)
def show(account_id: int) -> ResponseReturnValue:
    return _page(trading_account(account_id))


@blueprint.post("/forex/account/<int:account_id>")
@staff_only(Permission.OPERATE)
def edit(account_id: int) -> ResponseReturnValue:
    account = trading_account(account_id)
    form = AccountForm()
    if form.validate_on_submit() and (draft := form.draft(account)):
        with refusals(form):
            return _saved(account, editing.edit(account_id, form.version.data or "", draft, me()))
    return _page(account, form)


@blueprint.post("/forex/account/<int:account_id>/delete")
@staff_only(Permission.OPERATE)
def delete(account_id: int) -> ResponseReturnValue:
    account, form = trading_account(account_id), DeleteForm()
    form.require_valid()
    try:
        closing.delete(account_id, form.owner_seen.data, me(), form.reason.data or "")
    except Refused:
        balances.ask_for_reading(account)
        raise
    flash_result(_("The account is deleted. Its history is kept."))
    return redirect(url_for(".index"))


@blueprint.post("/forex/account/<int:account_id>/unbind")
@staff_only(Permission.OPERATE)
def unbind(account_id: int) -> ResponseReturnValue:
    account, form = trading_account(account_id), ReasonForm()
    form.require_valid()
    with refusals_as_notices():
        held = closing.unbind(account.id, form.reason.data or "", me())
        flash_result(_("The account is no longer bound to %(denomination)s.", denomination=held))
    return redirect(url_for(".show", account_id=account_id))


@blueprint.post("/forex/account/<int:account_id>/check")
@staff_only(Permission.OPERATE)
def check_again(account_id: int) -> ResponseReturnValue:
    login_checks.check_again(trading_account(account_id).id)
    flash(_("MT5 will be asked again in a moment."), "info")
    return redirect(url_for(".show", account_id=account_id))


@blueprint.post("/forex/account/<int:account_id>/keeper")
@staff_only(Permission.MOVE_MONEY)
def resolve_keeper(account_id: int) -> ResponseReturnValue:
    account, form = trading_account(account_id), KeeperForm()
    if not form.validate_on_submit():
        return _page(account, keeper_form=form)
    seen, move = Decimal(str(form.ledger_seen.data)), form.choice.data == "move"
    if keeper.resolve_two_balances(account_id, seen, me(), form.reason.data or "", move=move):
        flash_result(_("Your choice is recorded. MT5 takes over this account's money."))
    else:
        flash_result(_("Proposed. A second person must confirm it."))
    return redirect(url_for(".show", account_id=account_id))
