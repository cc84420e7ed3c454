"""The customer's history, and the page of a movement that has no page in its own flow."""

from datetime import date

from flask import Blueprint, abort, redirect, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import DateField, SearchField, ValidationError
from wtforms.validators import Length, Optional

from cashier.core.periods import end_of, start_of
from cashier.history import movement_labels, movements
from cashier.history.movement_types import Kind, Movement
from cashier.web.access import customer_only, me, open_to_links
from cashier.web.forms import FilterForm, render
from cashier.web.paging import paginate

blueprint = Blueprint("history", __name__)
blueprint.add_app_template_global(movement_labels, "movement_words")  # type: ignore[arg-type]

YEARS = range(2000, 3000)
TABS = {
    "deposit": (
        *(Kind.DEPOSIT, Kind.BANK_TRANSFER, Kind.CRYPTO_DEPOSIT),
        *(Kind.PAYMENT, Kind.PAYMENT_REFUND, Kind.REVERSAL, Kind.PARTIAL_REFUND),
    ),
    "withdrawal": (Kind.WITHDRAWAL, Kind.WITHDRAWAL_REFUND),
    "transfer": (Kind.TO_WALLET, Kind.FROM_WALLET),
    "investment": (Kind.INVESTMENT, Kind.INVESTMENT_RETURN),
    "adjustment": (Kind.ADJUSTMENT, Kind.CORRECTION),
}


def _is_plausible(form: FilterForm, field: DateField) -> None:
    day: date | None = field.data
    if day and day.year not in YEARS:
        raise ValidationError(_("Check the year of this date."))


class HistoryFilter(FilterForm):
    q = SearchField(_l("Reference or amount"), [Length(max=64)])
    first_day = DateField(_l("From date"), [Optional(), _is_plausible])
    last_day = DateField(_l("To date"), [Optional(), _is_plausible])

    def validate_last_day(self, field: DateField) -> None:
        if field.data and self.first_day.data and field.data < self.first_day.data:
            raise ValidationError(_("This date is before the first one."))


@blueprint.get("/forex/history")
@customer_only
@open_to_links("GET")
def show() -> ResponseReturnValue:
    tab, filters = request.args["kind"] if request.args.get("kind") in TABS else None, HistoryFilter()
    if not filters.validate():
        return render("movements/history.html", filters=filters, kind=tab, page=None, movements=[])
    first_day, last_day = filters.first_day.data, filters.last_day.data
    period = start_of(first_day) if first_day else None, end_of(last_day) if last_day else None
    page = paginate(*movements.listing(me().id, TABS.get(tab or "", ()), filters.q.data or "", *period))
    return render(
        "movements/history.html", filters=filters, kind=tab, page=page, movements=movements.describe(page.rows)
    )


@blueprint.get("/forex/history/<movement_id>")
@customer_only
@open_to_links("GET")
def movement(movement_id: str) -> ResponseReturnValue:
    found: Movement = movements.find(movement_id, me().id) or abort(404)
    if found.url != request.path:
        return redirect(found.url)
    related = movements.under_reference(me().id, found.related_reference or found.reference)
    return render("movements/show.html", movement=found, related=[each for each in related if each.id != found.id])
