"""The tick box with which a customer accepts the documents in force."""

from typing import Any

from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import BooleanField, Field, HiddenField, ValidationError

from cashier.core.errors import Refused
from cashier.customers import consent


class ConsentFields:
    """A mixin that adds the tick box to a form. It asks nothing while no document is published."""

    documents = HiddenField(default=lambda: consent.as_text(consent.in_force()))
    accepts = BooleanField(_l("I have read and accept the documents above."))

    def validate_accepts(self: Any, field: Field) -> None:
        try:
            self.accepted_versions = consent.require_in_force((self.documents.raw_data or [""])[0])
        except Refused as refusal:
            self.documents.data, field.data, field.raw_data = consent.as_text(consent.in_force()), False, []
            raise ValidationError(refusal.message) from None
        if self.accepted_versions and not field.data:
            raise ValidationError(_("Tick this box to continue."))
