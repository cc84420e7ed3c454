"""The endpoints that events go to, and their deliveries."""

import json

from flask import Blueprint, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import lazy_pgettext
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from wtforms import BooleanField, SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired, Length

from admin.notices import flash_result
from cashier.configuration.parsing import read_name
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.db.queries import count_up_to
from cashier.events import delivery as deliveries
from cashier.events import endpoints
from cashier.gateways.event_receiver import Failure
from cashier.web.access import me, staff_only
from cashier.web.forms import FilterForm, MoneyForm, ReadField, refusals, refusals_as_notices, render
from cashier.web.paging import paginate
from models.base import db
from models.events import Delivery, DeliveryState, EventEndpoint, OutgoingEvent
from models.proposals import Proposal

blueprint = Blueprint("admin_events", __name__, url_prefix="/events")

MOST_COUNTED = 1000
STATES = {
    DeliveryState.WAITING: (lazy_pgettext("delivery", "Waiting"), "warning"),
    DeliveryState.DELIVERED: (lazy_pgettext("delivery", "Delivered"), "success"),
    DeliveryState.FAILED: (lazy_pgettext("delivery", "Given up"), "danger"),
}
FAILURES = {
    Failure.ADDRESS_REFUSED: _l("Not sent: the address is not public"),
    Failure.UNKNOWN_HOST: _l("The host name was not found"),
    Failure.NO_CONNECTION: _l("The connection failed"),
    Failure.CERTIFICATE: _l("The certificate is not trusted"),
    Failure.TIMEOUT: _l("No answer in time"),
    Failure.BAD_REPLY: _l("The answer was not HTTP"),
}


class EndpointForm(MoneyForm):
    name = ReadField(_l("Endpoint name"), read_name)
    url = StringField(_l("Endpoint address"), [DataRequired(), Length(max=500)])
    replaces_secret = BooleanField(_l("Replace the signing secret"))


class DeliveryFilters(FilterForm):
    state = SelectField(
        _l("Status"),
        choices=[
            SelectChoice("", _l("All")),
            *(SelectChoice(state, label) for state, (label, _tone) in STATES.items()),
        ],
        default="",
    )
    reference = StringField(_l("Reference"))


@blueprint.context_processor
def labels() -> dict[str, object]:
    return {"states": STATES, "failures": FAILURES}


def _count(endpoint: EventEndpoint, state: DeliveryState) -> str:
    count = count_up_to(MOST_COUNTED, select(Delivery.id).filter_by(endpoint_id=endpoint.id, state=state))
    return f"{count - 1}+" if count == MOST_COUNTED else str(count)


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    rows = db.session.scalars(select(EventEndpoint).order_by(~EventEndpoint.active, EventEndpoint.name)).all()
    proposed = db.session.scalars(select(Proposal).where(Proposal.kind == endpoints.KIND, two_person.IS_OPEN)).all()
    return render("admin/events/index.html", endpoints=rows, proposed=proposed, count=_count)


@blueprint.route("/new", methods=["GET", "POST"])
@blueprint.route("/<int:endpoint_id>/edit", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def edit(endpoint_id: int | None = None) -> ResponseReturnValue:
    endpoint = None if endpoint_id is None else db.get_or_404(EventEndpoint, endpoint_id)
    form = EndpointForm(obj=endpoint)
    if form.validate_on_submit():
        with refusals(form):
            draft, token = endpoints.Draft(form.name.value, form.url.data or ""), form.token.data or ""
            saved = endpoints.save(endpoint_id, draft, token, me(), replaces_secret=form.replaces_secret.data)
            if saved.proposal:
                flash(_("Proposed. Nothing changes until a second person confirms it."), "info")
            else:
                flash_result(_("The endpoint is saved."))
            if saved.secret:
                return render("admin/events/secret.html", draft=draft, secret=saved.secret)
            return redirect(url_for(".index"))
    return render("admin/events/edit.html", form=form, endpoint=endpoint)


@blueprint.get("/<int:endpoint_id>")
@staff_only(Permission.VIEW)
def show(endpoint_id: int) -> ResponseReturnValue:
    endpoint, filters = db.get_or_404(EventEndpoint, endpoint_id), DeliveryFilters()
    query = select(Delivery).filter_by(endpoint_id=endpoint_id).options(selectinload(Delivery.event))
    if filters.validate():
        if filters.state.data:
            query = query.where(Delivery.state == filters.state.data)
        if reference := filters.reference.data:
            is_about_it = (OutgoingEvent.reference == reference.upper(), OutgoingEvent.position.is_not(None))
            event_ids = db.session.scalars(select(OutgoingEvent.id).where(*is_about_it)).all()
            query = query.where(Delivery.event_id.in_(event_ids))
    return render("admin/events/show.html", endpoint=endpoint, filters=filters, page=paginate(query, Delivery.id))


@blueprint.post("/<int:endpoint_id>/switch-off")
@staff_only(Permission.OPERATE)
def switch_off(endpoint_id: int) -> ResponseReturnValue:
    endpoints.switch_off(endpoint_id, me())
    return redirect(url_for(".show", endpoint_id=endpoint_id))


@blueprint.post("/<int:endpoint_id>/replay")
@staff_only(Permission.OPERATE)
def replay_undelivered(endpoint_id: int) -> ResponseReturnValue:
    with refusals_as_notices():
        count = deliveries.replay_undelivered(db.get_or_404(EventEndpoint, endpoint_id), me())
        flash(_("Events queued to be sent again: %(count)s.", count=count), "success" if count else "info")
    return redirect(url_for(".show", endpoint_id=endpoint_id))


@blueprint.get("/deliveries/<int:delivery_id>")
@staff_only(Permission.VIEW)
def delivery(delivery_id: int) -> ResponseReturnValue:
    found = db.get_or_404(Delivery, delivery_id)
    body = json.dumps(json.loads(found.event.body or "{}"), indent=2, ensure_ascii=False)
    return render("admin/events/delivery.html", delivery=found, body=body)


@blueprint.post("/deliveries/<int:delivery_id>/replay")
@staff_only(Permission.OPERATE)
def replay(delivery_id: int) -> ResponseReturnValue:
    with refusals_as_notices():
        deliveries.replay(db.get_or_404(Delivery, delivery_id), me())
        flash_result(_("The event is queued to be sent again."))
    return redirect(url_for(".delivery", delivery_id=delivery_id))
