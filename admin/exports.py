"""Files for the accountant."""

from flask import Blueprint, Response, request
from flask_babel import lazy_gettext as _l
from wtforms import RadioField, SelectChoice

from cashier.controls.permissions import Permission
from cashier.exports import catalogue
from cashier.web.access import me, staff_only
from cashier.web.downloads import PeriodForm, download
from cashier.web.forms import refusals, render
from cashier.web.rate_limits import limiter

blueprint = Blueprint("exports", __name__)


class ExportForm(PeriodForm):
    export = RadioField(
        _l("What to export"),
        choices=[SelectChoice(name, export.label) for name, export in catalogue.EXPORTS.items()],
        default="deposits",
    )


@blueprint.get("/exports")
@staff_only(Permission.MOVE_MONEY)
@limiter.limit("20/minute", exempt_when=lambda: "export" not in request.args)
def choose() -> Response:
    form = ExportForm()
    if "export" in request.args and form.validate():
        with refusals(form):
            return download(catalogue.start(form.export.data, form.period(), me()), form.export.data, form)
    hints = {name: export.hint for name, export in catalogue.EXPORTS.items()}
    return render("admin/records/exports.html", form=form, hints=hints)
