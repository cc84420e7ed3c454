"""The customer's bank accounts, e-wallets and addresses."""

from flask import Blueprint, Response, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from wtforms import SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired

from cashier.core.errors import Refused
from cashier.parsing.banks import BANKS, MOST_USED
from cashier.parsing.images import MAX_IMAGE_BYTES, read_image
from cashier.web.access import customer_only, me, upload_limit
from cashier.web.forms import Form, refusals, refusals_as_notices, render
from cashier.web.rate_limits import limiter
from cashier.withdrawals.destinations import saving
from models.base import db
from models.destinations import Destination, DestinationKind, DestinationState

blueprint = Blueprint("destinations", __name__)
blueprint.add_app_template_filter(saving.label_of, "bank_label")
blueprint.add_app_template_filter(saving.short_name, "destination_name")
blueprint.add_app_template_filter(saving.why_similar)

REJECTED_SHOWN = 3


class DestinationForm(Form):
    bank = SelectField(_l("Bank"), [DataRequired()], validate_choice=False)
    number = StringField(_l("Account number"), [DataRequired()])


@blueprint.route("/forex/destinations", methods=["GET", "POST"])
@customer_only
def index() -> ResponseReturnValue:
    """List the customer's destinations, and add one."""
    form = DestinationForm()
    if form.validate_on_submit():
        with refusals(form, "number"):
            saving.add(me(), form.bank.data, form.number.data or "")
            return redirect(url_for(".index"))
    return _page(form)


def _in_groups(offered: dict[str, DestinationKind]) -> list[SelectChoice]:
    """Put the banks that most people use first, and the rest in alphabetical groups."""
    banks = sorted((BANKS[key] for key in offered if key in BANKS), key=lambda bank: bank.label.casefold())
    others = [bank for bank in banks if not (bank.key in MOST_USED or bank.is_regional or bank.is_wallet)]
    groups = {
        _("Most used banks"): list(MOST_USED),
        _("Other banks"): [bank.key for bank in others],
        _("Regional banks"): [bank.key for bank in banks if bank.is_regional],
        _("E-wallets"): [bank.key for bank in banks if bank.is_wallet],
        _("Networks"): [key for key in offered if key not in BANKS],
    }
    return [SelectChoice(key, saving.label_of(key), optgroup=group) for group, keys in groups.items() for key in keys]


def _page(form: DestinationForm) -> Response:
    offered = saving.offered_to(me())
    form.bank.choices = [SelectChoice("", _("Choose…")), *_in_groups(offered)]
    active = saving.active_destinations(me())
    latest = select(Destination).filter_by(customer_id=me().id, state=DestinationState.REJECTED)
    rejected = db.session.scalars(latest.order_by(Destination.id.desc()).limit(REJECTED_SHOWN))
    added_again = {(each.bank, each.number) for each in active}
    return render(
        "destinations/index.html",
        form=form,
        destinations=[*reversed(active), *(each for each in rejected if (each.bank, each.number) not in added_again)],
        has_ewallets=DestinationKind.EWALLET in offered.values(),
        has_addresses=DestinationKind.ADDRESS in offered.values(),
    )


@blueprint.post("/forex/destinations/<int:destination_id>/proof")
@customer_only
@upload_limit(MAX_IMAGE_BYTES)
@limiter.limit("10/minute")
def attach_proof(destination_id: int) -> ResponseReturnValue:
    """Store a photo that shows who owns a destination."""
    db.first_or_404(select(Destination.id).filter_by(id=destination_id, customer_id=me().id))
    try:
        if not (upload := request.files.get("proof")):
            raise Refused(_("Choose a photo or screenshot to send."))
        saving.attach_proof(me(), destination_id, read_image(upload.stream))
    except Refused as refusal:
        flash(refusal.message, "danger")
        return _page(DestinationForm(formdata=None)), refusal.status
    return redirect(url_for(".index"))


@blueprint.post("/forex/destinations/<int:destination_id>/remove")
@customer_only
def remove(destination_id: int) -> ResponseReturnValue:
    """Remove one of the customer's destinations."""
    with refusals_as_notices():
        saving.remove(me(), destination_id)
    return redirect(url_for(".index"))
