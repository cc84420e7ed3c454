"""One page for each customer, and one for each reference."""

from flask import Blueprint, Response, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import joinedload
from wtforms import TextAreaField
from wtforms.validators import DataRequired

from admin import details
from admin.notices import flash_result
from cashier.controls import pauses, review_labels
from cashier.controls.permissions import Permission
from cashier.controls.policy import level_of
from cashier.deposits import debts
from cashier.deposits.labels import bank_label, method_label
from cashier.history import labels, movements, notes, provider_refresh, timelines
from cashier.monitoring.alarm_labels import provider_label
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, refusals_as_notices, render
from cashier.web.paging import paginate
from cashier.web.rate_limits import limiter
from models.audit import AuditEntry

blueprint = Blueprint("timelines", __name__)

ROWS_ON_A_PAGE = 10

blueprint.add_app_template_global(
    {
        **{name: getattr(labels, name) for name in ("table", "state", "flow", "book", "event")},
        "details": details.describe,
        "review": review_labels.title,
        "provider": provider_label,
        "method": method_label,
        "bank": bank_label,
    },  # type: ignore[arg-type]
    "words_for",
)


class NoteForm(Form):
    text = TextAreaField(_l("New note"), [DataRequired()])


@blueprint.get("/customers/<int:customer_id>")
@staff_only(Permission.VIEW)
def customer(customer_id: int, form: NoteForm | None = None) -> Response:
    person = timelines.customer_by_id(customer_id)
    page = paginate(*movements.listing(person.id), size=ROWS_ON_A_PAGE, prefix="movements_")
    trail = select(AuditEntry).where(AuditEntry.customer_id == person.id).options(joinedload(AuditEntry.actor))
    return render(
        "admin/records/customer.html",
        customer=person,
        level=level_of(person),
        is_paused=bool(pauses.paused_among(pauses.of_customer(person.id))),
        debts=debts.open_debts(person.id),
        holdings=timelines.holdings_of(person),
        movements_page=page,
        movements=movements.describe(page.rows),
        trail=paginate(trail, AuditEntry.id, size=ROWS_ON_A_PAGE),
        form=form or NoteForm(),
    )


@blueprint.post("/customers/<int:customer_id>")
@staff_only(Permission.OPERATE)
def note_on_customer(customer_id: int) -> ResponseReturnValue:
    form = NoteForm()
    if not form.validate_on_submit():
        return customer(customer_id, form)
    notes.add(str(form.text.data), me(), timelines.customer_by_id(customer_id).id)
    flash_result(_("The note is saved."))
    return redirect(url_for(".customer", customer_id=customer_id))


@blueprint.get("/movements/<path:reference>")
@staff_only(Permission.VIEW)
def movement(reference: str, form: NoteForm | None = None) -> Response:
    story = timelines.story_of(reference)
    return render(
        "admin/records/movement.html",
        story=story,
        can_ask=provider_refresh.can_ask(story.subject.row),
        form=form or NoteForm(),
    )


@blueprint.post("/movements/<path:reference>")
@staff_only(Permission.OPERATE)
def note_on_movement(reference: str) -> ResponseReturnValue:
    form = NoteForm()
    if not form.validate_on_submit():
        return movement(reference, form)
    notes.add(str(form.text.data), me(), timelines.subject_of(reference).row.customer_id, reference)
    flash_result(_("The note is saved."))
    return redirect(url_for(".movement", reference=reference))


@blueprint.post("/ask-provider/<path:reference>")
@staff_only(Permission.OPERATE)
@limiter.limit("20/minute")  # the provider's rate limit is shared with the credits
def ask_provider(reference: str) -> ResponseReturnValue:
    with refusals_as_notices():
        flash(provider_refresh.ask_again(reference, me()), "info")
    return redirect(url_for(".movement", reference=reference))
