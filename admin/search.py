"""The search box, and the list of customers."""

from flask import Blueprint, Response, redirect, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from cashier.controls.permissions import Permission
from cashier.controls.policy import level_of
from cashier.history import search
from cashier.web.access import staff_only
from cashier.web.forms import render
from cashier.web.paging import paginate
from models.users import User

blueprint = Blueprint("search", __name__)


@blueprint.get("/search")
@staff_only(Permission.VIEW)
def results() -> ResponseReturnValue:
    typed = request.args.get("q", "").strip()
    hits = search.find(typed)
    match hits.customer_ids, list(hits.references):
        case [customer_id], []:
            return redirect(url_for("timelines.customer", customer_id=customer_id))
        case [], [reference] if reference:
            return redirect(url_for("timelines.movement", reference=reference))
    return render("admin/records/search.html", typed=typed, hits=hits)


@blueprint.get("/customers")
@staff_only(Permission.VIEW)
def customers() -> Response:
    page = paginate(select(User).where(~User.roles.any()).options(joinedload(User.level)), User.id)
    return render("admin/records/customers.html", page=page, starting_level=level_of(User()))
