"""What is owed to customers against what is held, for any closed day."""

from decimal import Decimal
from typing import Any

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from wtforms import StringField
from wtforms.validators import Length

from admin.notices import flash_result
from cashier.accounting import chart, closing, held, labels, owed
from cashier.accounts import dealer_deals
from cashier.controls.permissions import Permission
from cashier.db.queries import count_up_to
from cashier.exports import catalogue
from cashier.history.labels import book
from cashier.web.access import me, staff_only
from cashier.web.downloads import DayField, send_sheet
from cashier.web.forms import FilterForm, Form, refusals_as_notices, render
from cashier.web.paging import paginate
from cashier.web.rate_limits import limiter
from models import accounting
from models.accounting import Close, CloseItem, CloseLine, DealerDeal, LoginReading
from models.accounts import Account
from models.base import db
from models.ledger import DATED_AT, Entry
from models.servers import Server
from models.users import User

blueprint = Blueprint("client_money", __name__, url_prefix="/client-money")

MOST_DEALS_COUNTED = 1000


class DayForm(FilterForm):
    day = DayField(_l("Day"))


class SignOffForm(Form):
    note = StringField(_l("Note"), [Length(max=500)])


@blueprint.context_processor
def wording() -> dict[str, Any]:
    return {"part_names": labels.PARTS, "source_of": labels.source_of, "book_name": book}


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    form = DayForm()
    day = form.day.data if form.validate() else None
    return _show(closing.of_day(day) if day else closing.latest(), form)


@blueprint.get("/closes/<int:close_id>")
@staff_only(Permission.VIEW)
def show(close_id: int) -> Response:
    return _show(_finished(close_id), DayForm())


def _finished(close_id: int) -> Close:
    close: Close = db.first_or_404(select(Close).where(Close.id == close_id, closing.IS_FINISHED))
    return close


def _show(close: Close | None, form: DayForm) -> Response:
    context: dict[str, Any] = {"form": form, "close": close}
    if close:
        form.day.data = form.day.data or close.day
        lines, closes = closing.lines_of(close), chart.closes_until(close.day)
        sides = {"owed": accounting.OWED, "held": accounting.HELD, "not_counted": accounting.NOT_COUNTED}
        context |= {side: [line for line in lines if line.part in parts] for side, parts in sides.items()}
        context |= {
            "lines": lines,
            "closes": list(reversed(closes.values())),
            "chart": chart.chart_of(closes, close.day),
            "short_in": closing.shortfalls_without_a_rate(lines),
            "deals_waiting": count_up_to(MOST_DEALS_COUNTED, select(DealerDeal.id).where(dealer_deals.IS_UNEXPLAINED)),
            "sign_off": SignOffForm(),
        }
    return render("admin/accounting/client_money.html", **context)


@blueprint.post("/closes/<int:close_id>/sign-off")
@staff_only(Permission.MOVE_MONEY)
def sign_off(close_id: int) -> ResponseReturnValue:
    form, close = SignOffForm(), _finished(close_id)
    with refusals_as_notices():
        form.require_valid()
        closing.sign_off(close.id, form.note.data or "", me())
        flash_result(_("The day is signed off."))
    return redirect(url_for(".show", close_id=close_id))


@blueprint.get("/closes/<int:close_id>/export.<any(xlsx, csv):file_type>")
@staff_only(Permission.MOVE_MONEY)
@limiter.limit("20/minute")
def export(close_id: int, file_type: str) -> Response:
    close = _finished(close_id)
    name = f"client-money_{close.day}"
    return send_sheet(catalogue.start_close(close, me()), name, file_type)


@blueprint.get("/closes/<int:close_id>/logins")
@staff_only(Permission.VIEW)
def roll_forward(close_id: int) -> Response:
    """Show how each login's balance changed from the previous close to this one."""
    close, row = _finished(close_id), LoginReading
    filters = {
        "unexplained": owed.IS_UNEXPLAINED,
        "changed": (row.kasir_deals != 0) | (row.dealer_deals != 0) | (row.trading != 0) | (row.unexplained != 0),
        "all": row.close_id == close.id,
    }
    shown = request.args.get("show", "changed")
    if shown not in filters:
        abort(400)
    of_the_close = (row.close_id == close.id, row.currency.is_not(None))
    totals = [
        {"currency": currency} | {name: Decimal(amount) for name, amount in amounts.items()}
        for currency, amounts in sorted(close.roll_forward.items())
    ]
    page = paginate(
        _with_customers(row).where(*of_the_close, filters[shown]), row.server_id, row.login, descending=False
    )
    servers = dict(db.session.execute(select(Server.id, Server.name)).all())
    context = {"page": page, "totals": totals, "shown": shown, "servers": servers}
    return render("admin/accounting/roll_forward.html", close=close, **context)


def _with_customers(model: Any) -> Any:
    query = select(model, User, Account.login).outerjoin(Account, Account.id == model.account_id)
    return query.outerjoin(User, User.id == Account.customer_id)


@blueprint.get("/figures/<int:line_id>")
@staff_only(Permission.VIEW)
def figure(line_id: int) -> Response:
    """Show the rows behind one figure."""
    line = db.get_or_404(CloseLine, line_id)
    close = _finished(line.close_id)
    parts = [each for each in closing.lines_of(close) if each.source == line.source and each.part in accounting.HELD]
    if line.part in accounting.HELD and line.count is None:
        its_book, in_it = held.entries_behind(line, parts)
        entries = select(Entry, DATED_AT.label("dated_at"), held.change_in(its_book).label("change"))
        rows, page = "entries", paginate(entries.where(*in_it, Entry.id <= close.last_entry_id), Entry.id)
    elif line.part in accounting.OF_LOGINS:
        query = _with_customers(LoginReading).where(*owed.behind(line))
        rows, page = "logins", paginate(query, LoginReading.login, descending=False)
    else:
        query = _with_customers(CloseItem).where(*owed.behind(line))
        rows, page = "items", paginate(query, CloseItem.id, descending=False)
    return render("admin/accounting/figure.html", line=line, close=close, rows=rows, page=page, of_source=parts)
