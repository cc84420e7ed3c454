"""What a customer has accepted, and the download of their data. No sign-in link opens these pages."""

from flask import Blueprint, Response, redirect, send_file, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import PasswordField
from wtforms.validators import InputRequired

from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.core.periods import today
from cashier.customers import consent, download
from cashier.users.credentials import password_is_right
from cashier.web.access import customer_only, me
from cashier.web.consent_fields import ConsentFields
from cashier.web.forms import Form, refusals, render
from cashier.web.rate_limits import limiter

blueprint = Blueprint("own_data", __name__, url_prefix="/profile/data")


class DownloadForm(Form):
    password = PasswordField(_l("Your password for this site"), [InputRequired()])


class ConsentForm(ConsentFields, Form):
    pass


def _page(**sent: Form) -> Response:
    blank = {"download_form": DownloadForm(formdata=None), "consent_form": ConsentForm(formdata=None)}
    return render("profile/data.html", consents=consent.given_by(me()), years=policy().retention_years, **blank | sent)


@blueprint.get("")
@customer_only
def show() -> Response:
    return _page()


@blueprint.post("/download")
@customer_only
@limiter.limit("5/minute;20/day")
def download_data() -> ResponseReturnValue:
    form = DownloadForm()
    if form.validate_on_submit():
        with refusals(form, "password"):
            if not password_is_right(me(), form.password.data or ""):
                raise Refused(_("This is not your password."))
            name = f"data_{today()}.zip"
            return send_file(download.archive(me()), "application/zip", as_attachment=True, download_name=name)
    return _page(download_form=form)


@blueprint.post("/consent")
@customer_only
def accept() -> ResponseReturnValue:
    form = ConsentForm()
    if form.validate_on_submit():
        with refusals(form):
            consent.accept(me(), form.documents.data)
            return redirect(url_for(".show"))
    return _page(consent_form=form)
