"""Every deposit, and reversing one."""

from flask import Blueprint, Response, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from wtforms import SelectChoice, SelectField

from cashier.controls.permissions import Permission
from cashier.deposits import labels, orders
from cashier.remedies import applying
from cashier.web.access import me, staff_only
from cashier.web.forms import FilterForm, ReasonForm, refusals, render
from cashier.web.paging import paginate
from models.deposits import Deposit, DepositState

blueprint = Blueprint("admin_deposits", __name__, url_prefix="/deposits")


class DepositFilters(FilterForm):
    state = SelectField(_l("Status"), default="")


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    filters = DepositFilters()
    states = [SelectChoice(state, words) for state, (words, _tone) in labels.state_labels().items()]
    filters.state.choices = [SelectChoice("", _("Any status")), *states]
    query = select(Deposit).options(selectinload(Deposit.customer))
    if filters.validate() and filters.state.data:
        query = query.where(Deposit.state == DepositState(filters.state.data))
    return render("admin/deposits/index.html", page=paginate(query, Deposit.id), filters=filters)


@blueprint.route("/<reference>/reverse", methods=["GET", "POST"])
@staff_only(Permission.MOVE_MONEY)
def reverse(reference: str) -> ResponseReturnValue:
    deposit, form = orders.by_reference(reference), ReasonForm()
    if form.validate_on_submit():
        with refusals(form):
            applying.reverse_deposit(reference, form.reason.data or "", me())
            flash(_("Reversed. Its rupiah now wait in this queue."), "success")
            return redirect(url_for("review.queue"))
    return render("admin/deposits/reverse.html", deposit=deposit, form=form)
