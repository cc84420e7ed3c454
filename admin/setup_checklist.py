"""The checklist for a new installation."""

from flask import Blueprint, render_template

from cashier.configuration import setup_checklist
from cashier.controls.permissions import Permission
from cashier.web.access import staff_only

blueprint = Blueprint("setup_checklist", __name__)


@blueprint.get("/setup")
@staff_only(Permission.ADMINISTER)
def checklist() -> str:
    return render_template("admin/setup.html", steps=setup_checklist.steps())
