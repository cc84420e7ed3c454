"""A form that edits stored values, and remembers the values that it showed."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import cache, partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask_babel import gettext as _
from wtforms import BooleanField, Field, HiddenField, PasswordField
from wtforms.fields.core import UnboundField
from wtforms.validators import Length
from wtforms.widgets import TextArea

from admin.notices import flash_done_or_proposed
from cashier.configuration.edits import ChangedMeanwhile, Edit, fingerprint
from cashier.configuration.parsing import read_whole
from cashier.core.money import IDR
from cashier.parsing.amounts import read_amount
from cashier.web.access import me
from cashier.web.filters import NOTHING, for_typing, number
from cashier.web.forms import LONGEST_TEXT, Form, ReadField, refusals
from models.proposals import Proposal


class AmountField(ReadField):
    def __init__(self, label: str, *, allow_zero: bool = False, **options: Any) -> None:
        super().__init__(label, self._read, **options)
        self.currency, self.places, self.allow_zero = IDR, 0, allow_zero

    def _read(self, text: str) -> Decimal | int:
        amount = read_amount(text, self.currency, self.places, allow_zero=self.allow_zero)
        return int(amount) if self.name.endswith("_idr") else amount


class LongTextField(ReadField):
    widget = TextArea()

    def __init__(self, label: str, read: Callable[[str], str], longest: int = LONGEST_TEXT, **options: Any) -> None:
        super().__init__(label, read, optional=True, **options)
        self.validators = [Length(max=longest)]


def whole_number(label: str, least: int, most: int, **options: Any) -> ReadField:
    read = partial(read_whole, least=least, most=most)
    return ReadField(label, read, render_kw={"inputmode": "numeric"}, **options)


class SettingsForm(Form):
    """A form whose fields are named after the values that they edit. A password is never shown, so it is kept apart."""

    seen = HiddenField(validators=[Length(max=4000)])

    def __init__(self, row: object) -> None:
        """Fill the form from `row`, which is a model or a mapping of values."""
        super().__init__()
        self.prepare(row)
        if not self.is_submitted():
            read = row.get if isinstance(row, Mapping) else partial(getattr, row)
            current = {field.name: read(field.name) for field in self._edited()}
            for name, value in current.items():
                self[name].data = self.shown(self[name], value)
            self._remember(current)

    def prepare(self, row: Any) -> None:
        """Fit the fields to the row."""

    def shown(self, field: Field, value: Any) -> Any:
        if isinstance(field, AmountField) and field.currency == IDR and value is not None:
            return number(value)
        return for_typing(Decimal(value)) if type(value) in (Decimal, int) else value

    def meant(self, field: Field) -> Any:
        if isinstance(field, ReadField):
            return field.default if field.value is None else field.value
        return field.data

    def saved_by(self, save: Callable[[Edit], Proposal | None]) -> bool:
        """Save a posted form with `save`.

        Return True if it was saved or proposed; otherwise the form has the errors.
        """
        if self.validate_on_submit():
            with refusals(self):
                try:
                    values = {field.name: self.meant(field) for field in self._edited()}
                    password = next((field.data for field in self if isinstance(field, PasswordField)), None)
                    proposal = save(Edit(me(), values, self._seen(), password or None))
                except ChangedMeanwhile as clash:
                    self._show(clash)
                    raise
                flash_done_or_proposed(proposal, _("The settings are saved."))
                return True
        if self.errors and not self.form_errors:
            self.form_errors.append(_("Nothing was saved. Correct what is marked below."))
        return False

    def _edited(self) -> Iterator[Field]:
        return (field for field in self if not isinstance(field, HiddenField | PasswordField))

    def _seen(self) -> dict[str, str]:
        return dict(parse_qsl(self.seen.data or ""))

    def _remember(self, values: Mapping[str, Any]) -> None:
        self.seen.data = urlencode(self._seen() | {name: fingerprint(value) for name, value in values.items()})

    def _show(self, clash: ChangedMeanwhile) -> None:
        self._remember(clash.current)
        for name, value in clash.current.items():
            shown = self.shown(self[name], value)
            if isinstance(self[name], BooleanField):
                shown = _("ticked") if value else _("not ticked")
            elif isinstance(shown, list):
                shown = ", ".join(shown)
            self[name].errors = [_("It is now: %(value)s", value=shown or NOTHING)]


@cache
def field_labels() -> dict[str, Any]:
    """Return the label that the settings pages give each stored value."""
    fields = (pair for form in SettingsForm.__subclasses__() for pair in vars(form).items())
    return {name: field.args[0] for name, field in fields if isinstance(field, UnboundField)}
