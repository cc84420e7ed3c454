"""Every deposit, and reversing one."""

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import pgettext
from sqlalchemy import ColumnElement, and_, select, text, true
from sqlalchemy.orm import selectinload

from admin.list_filters import ListFilters, Options, providers_of
from admin.notices import flash_result
from cashier.configuration import pause_scopes
from cashier.controls.permissions import Permission
from cashier.core.times import now
from cashier.deposits import labels, orders
from cashier.deposits.suspense import BY_STAFF
from cashier.remedies import applying
from cashier.web.access import me, staff_only
from cashier.web.forms import ReasonForm, refusals, render
from cashier.web.paging import paginate
from models.bank_transfers import BANK_TRANSFER_METHOD
from models.deposits import Deposit, DepositState
from models.monitoring import IS_UNPAID

blueprint = Blueprint("admin_deposits", __name__, url_prefix="/deposits")


def _lists() -> Options:
    """Return each tab's label and condition. An expired deposit keeps the state `waiting`, as it can still be paid."""
    lists: dict[str, tuple[str, ColumnElement[bool]]] = {"all": (pgettext("filter", "All"), true())}
    lists |= {state: (words, Deposit.state == state) for state, (words, _tone) in labels.state_labels().items()}
    is_expired = Deposit.expires_at < now()
    words, _rows = lists[DepositState.WAITING]
    lists[DepositState.WAITING] = words, and_(text(IS_UNPAID), ~is_expired | Deposit.expires_at.is_(None))
    return lists | {"expired": (pgettext("deposit", "Expired"), (Deposit.state == DepositState.WAITING) & is_expired)}


def _methods() -> Options:
    names = [*pause_scopes.provider_methods(), BANK_TRANSFER_METHOD, BY_STAFF]
    return {name: (labels.method_label(name), Deposit.method == name) for name in names}


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    lists, shown = _lists(), request.args.get("state") or "all"
    if shown not in lists:
        abort(400)
    filters = ListFilters(Deposit, _methods(), providers_of(Deposit.provider))
    query = select(Deposit).where(lists[shown][1], *filters.conditions()).options(selectinload(Deposit.customer))
    # Few deposits can still be paid, and `+ 0` keeps the planner from scanning every id for them.
    page = paginate(query, Deposit.id + 0 if shown == DepositState.WAITING else Deposit.id)
    tabs = filters.tabs("state", {key: words for key, (words, _rows) in lists.items()}, shown)
    return render("admin/deposits/index.html", page=page, filters=filters, tabs=tabs)


@blueprint.route("/<reference>/reverse", methods=["GET", "POST"])
@staff_only(Permission.MOVE_MONEY)
def reverse(reference: str) -> ResponseReturnValue:
    deposit, form = orders.by_reference(reference), ReasonForm()
    if form.validate_on_submit():
        with refusals(form):
            applying.reverse_deposit(reference, form.reason.data or "", me())
            flash_result(_("Reversed. Its rupiah now wait in this queue."))
            return redirect(url_for("review.queue"))
    return render("admin/deposits/reverse.html", deposit=deposit, form=form)
