"""The page of stop switches."""

from flask import Blueprint, Response, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import HiddenField, SelectChoice, SelectField
from wtforms.validators import DataRequired

from cashier.configuration import pauses as switches
from cashier.controls import pauses
from cashier.controls.permissions import Permission
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReadField, ReasonForm, render

blueprint = Blueprint("switches", __name__, url_prefix="/switches")


def _scopes() -> list[SelectChoice]:
    return [SelectChoice(scope, switches.describe(scope)) for scope in switches.shared_scopes()]


class PauseForm(ReasonForm):
    scope = SelectField(_l("What to pause"))

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self.scope.choices = _scopes()


class CustomerPauseForm(ReasonForm):
    customer = ReadField(_l("Customer's email or number"), switches.find_customer)


class ResumeForm(Form):
    scope = HiddenField(_l("What to pause"), [DataRequired()])


def _page(form: PauseForm | None = None, customer_form: CustomerPauseForm | None = None) -> Response:
    chosen = switches.find_customer(request.args["customer"]) if request.args.get("customer") else None
    return render(
        "admin/switches.html",
        standing=switches.standing(),
        describe=switches.describe,
        chosen=chosen,
        form=form or PauseForm(formdata=None),
        customer_form=customer_form or CustomerPauseForm(formdata=None, customer=chosen and chosen.email),
    )


def _pause(scope: str, reason: str) -> ResponseReturnValue:
    pauses.pause(scope, reason, me())
    flash(_("Paused: %(what)s.", what=switches.describe(scope)), "success")
    return redirect(url_for(".show"))


@blueprint.get("")
@staff_only(Permission.VIEW)
def show() -> ResponseReturnValue:
    return _page()


@blueprint.post("/pause")
@staff_only(Permission.OPERATE)
def pause() -> ResponseReturnValue:
    form = PauseForm()
    return _pause(form.scope.data, str(form.reason.data)) if form.validate_on_submit() else _page(form)


@blueprint.post("/pause-customer")
@staff_only(Permission.OPERATE)
def pause_customer() -> ResponseReturnValue:
    form = CustomerPauseForm()
    if form.validate_on_submit():
        return _pause(pauses.of_customer(form.customer.value.id), str(form.reason.data))
    return _page(customer_form=form)


@blueprint.post("/resume")
@staff_only(Permission.MOVE_MONEY)
def resume() -> ResponseReturnValue:
    form = ResumeForm()
    form.require_valid()
    scope = str(form.scope.data)
    if pauses.paused_among(scope):
        switches.resume(scope, me())
        flash(_("Resumed: %(what)s.", what=switches.describe(scope)), "success")
    else:
        flash(_("That switch was not on."), "info")
    return redirect(url_for(".show"))
