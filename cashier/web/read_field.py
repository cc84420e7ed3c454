"""A text field that one of cashier.reading's functions reads, so that every mistake in a form shows at once."""

from collections.abc import Callable
from typing import Any

from wtforms import StringField, ValidationError
from wtforms.form import BaseForm
from wtforms.validators import DataRequired

from cashier.refusal import Refused


class ReadField(StringField):
    """`data` stays as it was typed. `value` is what it means, and None for an optional field left empty."""

    value: Any = None

    def __init__(self, label: str, read: Callable[[str], Any], *, optional: bool = False, **options: Any) -> None:
        super().__init__(label, [] if optional else [DataRequired()], **options)
        self.read = read

    def post_validate(self, form: BaseForm, validation_stopped: bool) -> None:
        if self.data and not validation_stopped:
            try:
                self.value = self.read(self.data)
            except Refused as refusal:
                raise ValidationError(refusal.message) from None
