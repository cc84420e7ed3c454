"""The state of each payment provider, and which is asked first."""

from itertools import permutations
from typing import Any

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from sqlalchemy import select
from wtforms import Field, SelectChoice, SelectField

from admin.settings.forms import SettingsForm
from cashier.configuration import policy
from cashier.controls import pauses
from cashier.controls.permissions import Permission
from cashier.core.times import now
from cashier.deposits.labels import method_label
from cashier.gateways.registry import PROVIDERS
from cashier.providers.routing import PAYOUT, gateways
from cashier.web.access import staff_only
from cashier.web.forms import render
from models.base import db
from models.providers import ProviderStatus

blueprint = Blueprint("provider_settings", __name__, url_prefix="/settings/providers")


class OrderForm(SettingsForm):
    def shown(self, field: Field, value: Any) -> str:
        return ",".join(value)

    def meant(self, field: Field) -> list[str]:
        return str(field.data).split(",")


def _order_field(purpose: str, names: list[str]) -> SelectField:
    choices = [
        SelectChoice(",".join(order), " → ".join(gateways()[name].label for name in order))
        for order in permutations(sorted(names))
    ]
    return SelectField(_("All payouts") if purpose == PAYOUT else method_label(purpose), choices=choices)


@blueprint.route("", methods=["GET", "POST"])
@staff_only(Permission.ADMINISTER)
def show() -> ResponseReturnValue:
    orders = policy.provider_orders()
    fields = {purpose: _order_field(purpose, names) for purpose, names in orders.items() if names}
    form = type("OrderForm", (OrderForm,), fields)(orders)
    if form.saved_by(policy.save_provider_orders):
        return redirect(url_for(".show"))
    return render(
        "admin/settings/providers.html",
        form=form,
        purposes=list(fields),
        names=list(PROVIDERS),
        gateways=gateways(),
        paused=[name for name in gateways() if pauses.paused_among(pauses.of_provider(name))],
        failing={
            row.name: row
            for row in db.session.scalars(select(ProviderStatus).where(ProviderStatus.failing_until > now()))
        },
    )
