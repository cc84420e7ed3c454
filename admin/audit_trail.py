"""The audit trail."""

from flask import Blueprint, Response
from flask_babel import lazy_gettext as _l
from flask_babel import pgettext
from wtforms import SelectChoice, SelectField, StringField

from cashier.controls.permissions import Permission
from cashier.history import audit_trail, labels
from cashier.history.by_reference import users_by_id
from cashier.web.access import staff_only
from cashier.web.downloads import DayField, not_before_first_day
from cashier.web.forms import FilterForm, refusals, render
from cashier.web.paging import Page, paginate
from models.audit import AuditEntry

blueprint = Blueprint("audit_trail", __name__)


def _event_choices() -> list[SelectChoice]:
    events = sorted((labels.event(name), name) for name in labels.all_events())
    return [SelectChoice("", pgettext("filter", "All")), *(SelectChoice(name, label) for label, name in events)]


class AuditFilter(FilterForm):
    event = SelectField(_l("Event"), default="")
    actor = StringField(_l("Done by (email)"))
    about = StringField(_l("Customer email or reference"))
    first_day = DayField(_l("First day"))
    last_day = DayField(_l("Last day"), [not_before_first_day])


@blueprint.get("/audit")
@staff_only(Permission.VIEW)
def show() -> Response:
    filters, page = AuditFilter(), Page([], None, None)
    filters.event.choices = _event_choices()
    if filters.validate():
        with refusals(filters):
            page = paginate(audit_trail.matching(**filters.data), AuditEntry.id)
    customers = users_by_id(entry.customer_id for entry in page)
    return render("admin/records/audit.html", filters=filters, page=page, customers=customers)
