"""The company's details, its terms and privacy notice, and how long customers' data is kept."""

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import IntegerField, TextAreaField
from wtforms.validators import DataRequired, InputRequired, Length
from wtforms.widgets import HiddenInput

from admin.notices import flash_result
from admin.settings.forms import LongTextField, SettingsForm, whole_number
from cashier.configuration import saving
from cashier.configuration.saving import Section
from cashier.controls.permissions import Permission
from cashier.controls.policy import policy
from cashier.customers import consent
from cashier.parsing.text import tidy
from cashier.web.access import body_limit, me, staff_only
from cashier.web.forms import Form, ReadField, refusals, render
from models.consents import DocumentKind

blueprint = Blueprint("legal_settings", __name__, url_prefix="/settings/legal")

LONGEST_DOCUMENT = 60_000


class CompanyForm(SettingsForm):
    company_name = ReadField(_l("Company name"), tidy, optional=True, default="")
    licence = ReadField(_l("Licence"), tidy, optional=True, default="")
    risk_warning = LongTextField(_l("Risk warning"), tidy, default="")
    retention_years = whole_number(_l("Years to keep a closed customer's data"), 1, 50)


class DocumentForm(Form):
    version_seen = IntegerField(validators=[InputRequired()], widget=HiddenInput())
    text = TextAreaField(_l("Text of the document"), [DataRequired(), Length(max=LONGEST_DOCUMENT)])


@blueprint.route("", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def company() -> ResponseReturnValue:
    form = CompanyForm(policy())
    if form.saved_by(lambda edit: saving.save(Section.POLICY, edit)):
        return redirect(url_for(".company"))
    return render("admin/settings/legal.html", form=form)


@blueprint.route("/<any(terms, privacy):kind>", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
@body_limit(256 * 1024)
def publish(kind: str) -> ResponseReturnValue:
    last = consent.document(DocumentKind(kind))
    form = DocumentForm(text=last.text if last else "", version_seen=last.version if last else 0)
    if form.validate_on_submit():
        with refusals(form):
            consent.publish(DocumentKind(kind), str(form.text.data), form.version_seen.data or 0, me())
            flash_result(_("The new version is published."))
            return redirect(url_for(".company"))
    return render("admin/settings/document.html", form=form, kind=kind)
