"""The customer's statement."""

from flask import Blueprint, Response, request
from flask_babel import lazy_gettext as _l
from wtforms import SelectChoice, SelectField

from cashier.accounts import balances
from cashier.controls.policy import policy
from cashier.core.periods import today
from cashier.exports import statement
from cashier.web.access import customer_only, me, open_to_links
from cashier.web.downloads import FILE_TYPES, PeriodForm, attachment, download, file_name
from cashier.web.forms import refusals, render
from cashier.web.rate_limits import limiter

blueprint = Blueprint("statement", __name__)


class StatementForm(PeriodForm):
    format = SelectField(_l("File type"), choices=[SelectChoice("pdf", "PDF"), *FILE_TYPES], default="xlsx")


@blueprint.get("/forex/statement")
@customer_only
@open_to_links("GET")
@limiter.limit("10/minute", exempt_when=lambda: "download" not in request.args)
def show() -> Response:
    form = StatementForm()
    if not form.validate():
        return render("statement/show.html", form=form)
    period, is_download = form.period(), "download" in request.args
    if period.last_day >= today():
        balances.refresh_live_account(me().id, wait=is_download)
    if is_download and form.format.data != "pdf":
        return download(statement.statement(me().id, period), "statement", form)
    if is_download:
        from cashier.exports import statement_pdf  # ReportLab would add 4 MB to every process

        with refusals(form):
            pdf = statement_pdf.write(me(), period, policy().brand_name)
            return attachment(Response(pdf, mimetype="application/pdf"), f"{file_name('statement', period)}.pdf")
    return render("statement/show.html", form=form, period=period, summaries=statement.summaries(me().id, period))
