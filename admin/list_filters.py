"""The filter bar over the lists of deposits, withdrawals and bank transfers."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from flask import request
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import pgettext
from sqlalchemy import ColumnElement, false, select
from wtforms import SelectChoice, SelectField

from cashier.history.days import created_between
from cashier.providers.routing import gateways
from cashier.web.downloads import DayField, not_before_first_day
from cashier.web.forms import FilterForm
from models.bank import BankAccount
from models.base import Row, db
from models.providers import BANK

Options = Mapping[str, tuple[str, ColumnElement[bool]]]  # by the value in the query string: a label and its rows


class ListFilters(FilterForm):
    first_day = DayField(_l("First day"))
    last_day = DayField(_l("Last day"), [not_before_first_day])
    method = SelectField(_l("Method"), default="")
    provider = SelectField(_l("Provider"), default="")

    def __init__(self, model: type[Row], methods: Options, providers: Options | None = None) -> None:
        super().__init__()
        self._model, self._options = model, {"method": methods}
        if providers:
            self._options["provider"] = providers
        else:
            del self.provider
        for name, options in self._options.items():
            choices = [SelectChoice(value, label) for value, (label, _rows) in options.items()]
            self[name].choices = [SelectChoice("", pgettext("filter", "All")), *choices]

    def conditions(self) -> list[ColumnElement[bool]]:
        """Return the SQL conditions.

        Invalid filters match nothing, so that an unfiltered list is never taken for their result.
        """
        if not self.validate():
            return [false()]
        chosen = [options[self[name].data][1] for name, options in self._options.items() if self[name].data]
        return [*chosen, *created_between(self._model, self.first_day.data, self.last_day.data)]

    def tabs(self, name: str, labels: Mapping[str, str], shown: str) -> list[tuple[str, str, bool]]:
        """Return tabs that set this query value, and keep the filters."""
        kept = {field.name: request.args[field.name] for field in self if request.args.get(field.name)}
        return [
            (label, f"{request.path}?{urlencode(kept | {name: key})}", key == shown) for key, label in labels.items()
        ]


def providers_of(column: Any) -> Options:
    """Return the options of the provider filter.

    Money through one of the broker's bank accounts has the provider `bank`, or `bank-` and that account.
    """
    at_the_bank = column.in_([BANK, *(account.provider for account in db.session.scalars(select(BankAccount)))])
    return {name: (gateway.label, column == name) for name, gateway in gateways().items()} | {
        BANK: (_("Bank"), at_the_bank)
    }
