"""Correcting a customer's name or phone number, closing them, and erasing their data."""

from flask import Blueprint, Response, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select

from admin.notices import flash_done_or_proposed, flash_result
from cashier.accounts import balances
from cashier.controls.permissions import Permission
from cashier.controls.policy import policy
from cashier.customers import closing, corrections, erasure
from cashier.parsing.identity import read_legal_name, read_phone
from cashier.web.access import me, staff_only
from cashier.web.forms import ReadField, ReasonForm, refusals, render
from models.base import db
from models.users import User

blueprint = Blueprint("customers", __name__, url_prefix="/customers/<int:customer_id>")


class IdentityForm(ReasonForm):
    legal_name = ReadField(_l("Full name"), read_legal_name)
    phone = ReadField(_l("Phone number"), read_phone, optional=True)


def _find(customer_id: int) -> User:
    customer: User = db.one_or_404(select(User).where(User.id == customer_id, ~User.roles.any()))
    return customer


@blueprint.route("/identity", methods=["GET", "POST"])
@staff_only(Permission.OPERATE)
def correct(customer_id: int) -> ResponseReturnValue:
    customer = _find(customer_id)
    form = IdentityForm(legal_name=customer.legal_name, phone=customer.phone)
    if form.validate_on_submit():
        with refusals(form):
            name, phone = form.legal_name.value, form.phone.value
            flash_done_or_proposed(
                corrections.propose(customer.id, name, phone, str(form.reason.data), me()), _("Done.")
            )
            return redirect(url_for("timelines.customer", customer_id=customer.id))
    objection, hours = corrections.objection_to(customer), policy().credentials_hold_hours
    return render("admin/customers/identity.html", customer=customer, form=form, objection=objection, hours=hours)


@blueprint.get("/closing")
@staff_only(Permission.OPERATE)
def show_closing(customer_id: int, form: ReasonForm | None = None) -> Response:
    customer = _find(customer_id)
    balances.refresh_live_account(customer.id, wait=False)
    return render(
        "admin/customers/closing.html",
        customer=customer,
        obstacles=erasure.obstacles(customer) if customer.closed_at else closing.obstacles(customer),
        erasable_from=erasure.allowed_from(customer),
        form=form or ReasonForm(),
    )


@blueprint.post("/closing/<any(close, reopen, erase):action>")
@staff_only(Permission.OPERATE)
def act(customer_id: int, action: str) -> ResponseReturnValue:
    form = ReasonForm()
    if form.validate_on_submit():
        with refusals(form):
            _act(_find(customer_id), action, str(form.reason.data))
            return redirect(url_for(".show_closing", customer_id=customer_id))
    return show_closing(customer_id, form)


def _act(customer: User, action: str, reason: str) -> None:
    if action == "close":
        balances.refresh_live_account(customer.id, wait=True)
        closing.close(customer.id, reason, me())
        flash_result(_("The customer is closed, and has been told."))
    elif action == "reopen":
        closing.reopen(customer.id, reason, me())
        flash_result(_("The customer is reopened."))
    else:
        flash_done_or_proposed(erasure.propose(customer.id, reason, me()), _("Done."))
