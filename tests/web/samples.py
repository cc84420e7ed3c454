"""Sample pages, served only in these tests."""

from flask import Blueprint, request
from sqlalchemy import select
from wtforms import (
    BooleanField,
    FileField,
    IntegerField,
    RadioField,
    SelectChoice,
    SelectField,
    StringField,
    TextAreaField,
)
from wtforms.validators import DataRequired, Optional

from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.db.transactions import NoSuchRow
from cashier.parsing.amounts import read_rupiah
from cashier.web.access import body_limit, customer_only, machine, public, signed_in, staff_only
from cashier.web.forms import FilterForm, MoneyForm, ReasonForm, refusals, render
from cashier.web.headers import allow_frames
from cashier.web.paging import paginate
from models.users import User

blueprint = Blueprint("samples", __name__, url_prefix="/samples", template_folder="templates")


class SampleForm(MoneyForm):
    amount = StringField("Amount", [DataRequired()], description="From Rp 10.000")
    method = RadioField("Method", choices=[SelectChoice("qris", "QRIS"), SelectChoice("va-bca", "BCA")], default="qris")
    count = IntegerField("Count", [Optional()])
    note = TextAreaField("Note")
    proof = FileField("Proof")
    agreed = BooleanField("I agree")


class SampleFilters(FilterForm):
    q = StringField("Search")
    state = SelectField("State", choices=[SelectChoice("", "Any"), SelectChoice("paid", "Paid")], default="")


@blueprint.route("/components", methods=["GET", "POST"])
@signed_in
def components():
    form = SampleForm()
    if form.validate_on_submit():
        with refusals(form, "amount"):
            if form.note.data == "pause":
                raise Refused("Deposits are paused.", "no_such_field", 409)
            return {"amount": read_rupiah(form.amount.data), "note": form.note.data, "token": form.token.data}
    users = paginate(select(User), User.id, size=3)
    return render("components.html", form=form, filters=SampleFilters(), users=users)


@blueprint.post("/reject")
@signed_in
def reject():
    form = ReasonForm()
    form.require_valid()
    raise Refused(f"Too late to say {form.reason.data}", status=409)


@blueprint.get("/unmarked")
def unmarked():
    return "secret"


@blueprint.get("/customer/<int:number>")
@customer_only
def customer(number):
    if not number:
        raise NoSuchRow
    allow_frames("https://terminal.example.com/terminal?login=1")
    return {"number": number}


for permission in Permission:
    blueprint.get(f"/{permission}", endpoint=permission)(staff_only(permission)(lambda: "allowed"))


@blueprint.post("/upload")
@public
@body_limit(1024 * 1024)
def upload():
    return {"size": len(request.files["file"].read())}


@blueprint.post("/hook")
@machine
def hook():
    return {"size": len(request.get_data())}


@blueprint.get("/broken")
@public
def broken():
    raise RuntimeError("a secret detail")
