"""The checklist for a new installation."""

from flask import Blueprint, render_template

from cashier import first_run
from cashier.staff import Permission
from cashier.web.access import staff_only

blueprint = Blueprint("first_run", __name__)


@blueprint.get("/setup")
@staff_only(Permission.ADMINISTER)
def checklist() -> str:
    return render_template("admin/setup.html", steps=first_run.steps())
