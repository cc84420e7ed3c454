"""The page of pauses."""

from flask import Blueprint, Response, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import HiddenField, SelectChoice, SelectField
from wtforms.validators import DataRequired

from admin.notices import flash_result
from cashier.configuration import pause_scopes
from cashier.controls import pauses
from cashier.controls.permissions import Permission
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReadField, ReasonForm, render

blueprint = Blueprint("pauses", __name__, url_prefix="/switches")


def _scopes() -> list[SelectChoice]:
    return [SelectChoice(scope, pause_scopes.describe(scope)) for scope in pause_scopes.shared_scopes()]


class PauseForm(ReasonForm):
    scope = SelectField(_l("What to pause"))

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self.scope.choices = _scopes()


class CustomerPauseForm(ReasonForm):
    customer = ReadField(_l("Customer's email or number"), pause_scopes.find_customer)


class ResumeForm(Form):
    scope = HiddenField(_l("What to pause"), [DataRequired()])


def _page(form: PauseForm | None = None, customer_form: CustomerPauseForm | None = None) -> Response:
    chosen = pause_scopes.find_customer(request.args["customer"]) if request.args.get("customer") else None
    return render(
        "admin/pauses.html",
        active=pause_scopes.active(),
        describe=pause_scopes.describe,
        chosen=chosen,
        form=form or PauseForm(formdata=None),
        customer_form=customer_form or CustomerPauseForm(formdata=None, customer=chosen and chosen.email),
    )


def _pause(scope: str, reason: str) -> ResponseReturnValue:
    pauses.pause(scope, reason, me())
    flash_result(_("Paused: %(what)s.", what=pause_scopes.describe(scope)))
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
        pause_scopes.resume(scope, me())
        flash_result(_("Resumed: %(what)s.", what=pause_scopes.describe(scope)))
    else:
        flash(_("That was not paused."), "info")
    return redirect(url_for(".show"))
