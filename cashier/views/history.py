"""The customer's paged history."""

from flask import Blueprint, Response, request
from sqlalchemy import select

from cashier import movements
from cashier.web.access import customer_only, me
from cashier.web.forms import render
from cashier.web.paging import paginate

blueprint = Blueprint("history", __name__)


@blueprint.get("/forex/history")
@customer_only
def show() -> Response:
    kind = request.args.get("kind")
    index = movements.index_of(me().id, kind)
    page = paginate(select(index.c.kind, index.c.row_id), index.c.created_at, index.c.position)
    return render("movements/history.html", page=page, movements=movements.describe(page.rows), kind=kind)
