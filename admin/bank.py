"""/admin/bank: the segregated accounts, their settings and rules, and their lines."""

from datetime import date
from typing import Any

from flask import Blueprint, Response, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf.file import FileField, FileRequired
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from wtforms import BooleanField, DateField, SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired, Optional

from admin.notices import flash_done_or_proposed, flash_result
from cashier.bank import accounts, coverage, feed, items, labels, rules
from cashier.bank.files import reading
from cashier.controls.permissions import Permission
from cashier.parsing.banks import BANKS
from cashier.parsing.text import tidy
from cashier.web.access import me, staff_only
from cashier.web.forms import FilterForm, Form, ReasonForm, refusals, render
from cashier.web.paging import paginate
from models.bank import BankAccount, BankRule, LineState, Statement, StatementLine, StatementRow, StatementState
from models.base import db
from models.payments import Payment, PaymentState

blueprint = Blueprint("admin_bank", __name__, url_prefix="/bank")
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(bank_words=labels, line_of=items.line_of))

FILES_ON_A_PAGE = 10
MOST_PENDING = 100


class UploadForm(Form):
    file = FileField(_l("Statement file"), [FileRequired(_l("Choose the statement's file."))])
    account = SelectField(_l("Bank account"), validate_choice=False)


class AccountForm(ReasonForm):
    bank = SelectField(
        _l("Bank"), choices=[SelectChoice(bank.key, bank.label) for bank in BANKS.values() if not bank.is_wallet]
    )
    number = StringField(_l("Account number"), [DataRequired()])
    holder = StringField(_l("Name on the account"))
    start_day = DateField(_l("Start day"), [Optional()])
    opening_balance = StringField(_l("Opening balance"))


class ChangeForm(ReasonForm):
    holder = StringField(_l("Name on the account"))
    takes_deposits = BooleanField(_l("Offer this account to customers"))
    credits_automatically = BooleanField(_l("Credit the feed's sure matches automatically"))
    opening_balance = StringField(_l("Opening balance"))


class LineFilter(FilterForm):
    show = SelectField(
        _l("Lines"), choices=[SelectChoice("", _l("All lines")), SelectChoice("waiting", _l("Waiting for staff"))]
    )
    day = DateField(_l("Day"), [Optional()])


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    return index_page(UploadForm())


def index_page(form: UploadForm) -> Response:
    known = accounts.all_accounts()
    form.account.choices = [
        SelectChoice("", _("The account that the file names")),
        *(SelectChoice(account.number, labels.account_name(account)) for account in known),
    ]
    files = select(Statement).options(selectinload(Statement.uploaded_by))
    return render(
        "admin/bank/index.html",
        form=form,
        accounts=[_overview(account) for account in known],
        files=paginate(files, Statement.id, size=FILES_ON_A_PAGE),
        most_megabytes=reading.MOST_BYTES // 10**6,
    )


def _overview(account: BankAccount) -> dict[str, Any]:
    return {
        "account": account,
        "balances": coverage.book_and_statement(account),
        "missing_days": coverage.missing_days(account),
        "is_fed": feed.is_fed(account),
    }


@blueprint.route("/new", methods=["GET", "POST"])
@staff_only(Permission.MOVE_MONEY)
def add() -> ResponseReturnValue:
    form = AccountForm()
    if form.validate_on_submit():
        with refusals(form, "number"):
            named = (form.bank.data, form.number.data or "", form.holder.data or "")
            draft = accounts.Draft(*named, form.start_day.data, accounts.read_balance(form.opening_balance.data))
            flash_done_or_proposed(accounts.add(draft, me(), form.reason.data or ""), _("Saved."))
            return redirect(url_for(".index"))
    return render("admin/bank/new.html", form=form)


@blueprint.get("/<int:bank_account_id>")
@staff_only(Permission.VIEW)
def show(bank_account_id: int) -> Response:
    account = db.get_or_404(BankAccount, bank_account_id)
    return _account_page(account, ChangeForm(obj=account, opening_balance=""))


def _account_page(account: BankAccount, form: ChangeForm) -> Response:
    filters = LineFilter()
    lines = select(StatementLine).filter_by(bank_account_id=account.id).options(selectinload(StatementLine.payment))
    if isinstance(filters.day.data, date):
        lines = lines.filter_by(day=filters.day.data)
    if filters.show.data == "waiting":
        in_suspense = select(StatementLine.id).join(Payment).where(Payment.state == PaymentState.SUSPENSE)
        undecided = select(StatementLine.id).where(StatementLine.state.in_((LineState.UNEXPLAINED, LineState.DOUBTED)))
        lines = lines.where(StatementLine.id.in_(in_suspense.union_all(undecided)))
    latest_file = select(Statement.id, Statement.lines).filter_by(bank_account_id=account.id)
    latest_file = latest_file.where(Statement.state != StatementState.DECLINED)
    latest_file = latest_file.order_by(Statement.last_day.desc(), Statement.id.desc()).limit(1)
    file_id, dated_rows = db.session.execute(latest_file).first() or (0, 0)
    pending = select(StatementRow).where(StatementRow.statement_id == file_id, StatementRow.position >= dated_rows)
    return render(
        "admin/bank/account.html",
        **_overview(account),
        form=form,
        filters=filters,
        page=paginate(lines, StatementLine.day, StatementLine.id),
        pending=[] if feed.is_fed(account) else db.session.scalars(pending.limit(MOST_PENDING)).all(),
        rules=db.session.scalars(select(BankRule).filter_by(bank_account_id=account.id).order_by(BankRule.id)).all(),
    )


@blueprint.post("/<int:bank_account_id>")
@staff_only(Permission.MOVE_MONEY)
def change(bank_account_id: int) -> ResponseReturnValue:
    account, form = db.get_or_404(BankAccount, bank_account_id), ChangeForm()
    if form.validate_on_submit():
        with refusals(form):
            wanted: dict[str, Any] = {name: form[name].data for name in ("takes_deposits", "credits_automatically")}
            wanted["holder"] = tidy(form.holder.data or "")
            if (opening := accounts.read_balance(form.opening_balance.data)) is not None:
                wanted["opening_balance"] = opening
            flash_done_or_proposed(accounts.change(account.id, wanted, form.reason.data or "", me()), _("Saved."))
            return redirect(url_for(".show", bank_account_id=account.id))
    return _account_page(account, form)


@blueprint.post("/rules/<int:rule_id>/remove")
@staff_only(Permission.MOVE_MONEY)
def remove_rule(rule_id: int) -> ResponseReturnValue:
    Form().require_valid()
    account_id = db.get_or_404(BankRule, rule_id).bank_account_id
    rules.remove(rule_id, me())
    flash_result(_("Done."))
    return redirect(url_for(".show", bank_account_id=account_id))
