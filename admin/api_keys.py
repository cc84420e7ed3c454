"""Adding and revoking API keys."""

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import SelectChoice, SelectMultipleField, StringField
from wtforms.validators import DataRequired
from wtforms.widgets import CheckboxInput

from admin.notices import flash_result
from cashier.controls.permissions import Permission
from cashier.users import api_keys
from cashier.web.access import me, staff_only
from cashier.web.forms import ReasonForm, refusals, render
from models.api import Scope

blueprint = Blueprint("admin_api_keys", __name__, url_prefix="/settings/api-keys")

SCOPES = {
    Scope.READ_CUSTOMERS: _l("See customers' names, email addresses and phones"),
    Scope.WRITE_CUSTOMERS: _l("Create customers, and set their CRM id, partner code and language"),
    Scope.VERIFY_CUSTOMERS: _l("Verify a new customer, for deposits only"),
    Scope.READ_ACCOUNTS: _l("See logins and balances"),
    Scope.READ_MOVEMENTS: _l("See every customer's history"),
    Scope.READ_RATES: _l("See the exchange rates"),
    Scope.READ_METHODS: _l("See the ways to pay"),
    Scope.WRITE_DEPOSITS: _l("Start deposits for customers"),
    Scope.WRITE_CREDITS: _l("Send batches of credits for staff to decide"),
    Scope.WRITE_SIGN_IN_LINKS: _l("Open any customer's pages, to view them and deposit"),
    Scope.READ_EVENTS: _l("Read every event"),
}


class KeyForm(ReasonForm):
    name = StringField(_l("Name of the key"), [DataRequired()])
    scopes = SelectMultipleField(
        _l("Scopes"), choices=[SelectChoice(scope.value, scope.value) for scope in Scope], option_widget=CheckboxInput()
    )


def _page(form: KeyForm) -> ResponseReturnValue:
    return render("admin/settings/api_keys.html", form=form, keys=api_keys.unrevoked(), meanings=SCOPES)


@blueprint.get("")
@staff_only(Permission.OPERATE)
def index() -> ResponseReturnValue:
    return _page(KeyForm())


@blueprint.post("")
@staff_only(Permission.ADMINISTER)
def add() -> ResponseReturnValue:
    form = KeyForm()
    if form.validate_on_submit():
        with refusals(form):
            scopes = [Scope(scope) for scope in form.scopes.data or ()]
            key, secret = api_keys.request(form.name.data or "", scopes, form.reason.data or "", me())
            # No redirect: it would have to carry the key in the session's cookie.
            return render("admin/settings/new_api_key.html", key=key, secret=secret)
    return _page(form)


@blueprint.post("/<int:key_id>/revoke")
@staff_only(Permission.OPERATE)
def revoke(key_id: int) -> ResponseReturnValue:
    api_keys.revoke(key_id, me())
    flash_result(_("The key is revoked."))
    return redirect(url_for(".index"))
