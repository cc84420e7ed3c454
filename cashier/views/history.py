"""The customer's paged history."""

from flask import Blueprint, Response, request

from cashier.history import movements
from cashier.web.access import customer_only, me
from cashier.web.forms import render
from cashier.web.paging import paginate

blueprint = Blueprint("history", __name__)


@blueprint.get("/forex/history")
@customer_only
def show() -> Response:
    kind = request.args["kind"] if request.args.get("kind") in movements.FILTERS else None
    page = paginate(*movements.listing(me().id, kind))
    return render("movements/history.html", page=page, movements=movements.describe(page.rows), kind=kind)
