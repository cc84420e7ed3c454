"""The customer's statement."""

from flask import Blueprint, Response, request

from cashier.exports import statement
from cashier.web.access import customer_only, me
from cashier.web.downloads import PeriodForm, download
from cashier.web.forms import render
from cashier.web.rate_limits import limiter

blueprint = Blueprint("statement", __name__)


@blueprint.get("/forex/statement")
@customer_only
@limiter.limit("10/minute", exempt_when=lambda: "download" not in request.args)
def show() -> Response:
    form = PeriodForm()
    if not form.validate():
        return render("statement/show.html", form=form)
    if "download" in request.args:
        return download(statement.statement(me().id, form.period()), "statement", form)
    summaries = statement.summaries(me().id, form.period())
    return render("statement/show.html", form=form, period=form.period(), summaries=summaries)
