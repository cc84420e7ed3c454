"""The base of every form, and showing a refusal on it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flask import Response, flash, make_response, render_template, request
from flask_babel import get_translations
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_wtf import FlaskForm
from werkzeug.datastructures import MultiDict
from wtforms import (
    Field,
    FileField,
    HiddenField,
    IntegerField,
    PasswordField,
    StringField,
    TextAreaField,
    ValidationError,
)
from wtforms.form import BaseForm
from wtforms.validators import DataRequired, Length, StopValidation

from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.web.request_checks import BIGINT_MAX

LONGEST_LINE, LONGEST_TEXT = 300, 2000
TOKEN = re.compile(r"[\w-]{16,64}", re.ASCII)


def _at_most(limit: int) -> Callable[[BaseForm, Field], None]:
    def check(form: BaseForm, field: Field) -> None:
        if isinstance(field.data, str) and len(field.data) > limit:
            raise StopValidation(_("This is too long. Use at most %(limit)s characters.", limit=limit))

    return check


def _fits_a_column(form: BaseForm, field: Field) -> None:
    if field.data is not None and abs(field.data) > BIGINT_MAX:
        raise StopValidation(_("This number is too large."))


def _is_a_token(form: BaseForm, field: Field) -> None:
    # Check the raw value, because the default would give each copy of a tokenless request a token of its own.
    if not (field.raw_data and TOKEN.fullmatch(field.raw_data[0])):
        field.data = new_token()
        raise StopValidation(_("This form was incomplete. Check it and send it again."))


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


class Form(FlaskForm):  # type: ignore[misc]
    """Strips text, and bounds every text field that has no `Length(max=...)` of its own."""

    refused_with: int | None = None

    class Meta:
        def get_translations(self, form: BaseForm) -> Any:
            return get_translations()  # WTForms has no Indonesian of its own

        def bind_field(self, form: BaseForm, unbound_field: Any, options: dict[str, Any]) -> Field:
            field: Field = unbound_field.bind(form=form, **options)
            if isinstance(field, IntegerField):
                field.validators = [_fits_a_column, *field.validators]
            if isinstance(field, StringField):
                if not isinstance(field, PasswordField):
                    field.filters = [_stripped, *field.filters]
                if not any(isinstance(check, Length) and check.max != -1 for check in field.validators):
                    limit = LONGEST_TEXT if isinstance(field, TextAreaField) else LONGEST_LINE
                    field.validators = [_at_most(limit), *field.validators]
            return field

        def wrap_formdata(self, form: BaseForm, formdata: Any) -> Any:
            data = FlaskForm.Meta.wrap_formdata(self, form, formdata)
            if not data:
                return data
            # A file sent under a text field's name, or text under a file's, would otherwise become that field's value.
            uploads = {field.name for field in form if isinstance(field, FileField)}
            pairs = data.items(multi=True)
            return MultiDict([(name, value) for name, value in pairs if isinstance(value, str) != (name in uploads)])

    def require_valid(self) -> None:
        """Refuse an invalid form. This is for a one-button form, which has no page of its own to show errors on."""
        if not self.validate_on_submit():
            problems = [f"{field.label.text}: {error}" for field in self for error in field.errors]
            raise Refused(" ".join([*map(str, self.form_errors), *problems]))


class FilterForm(Form):
    """A filter bar. It reads the query string."""

    class Meta:
        csrf = False

    def __init__(self, **options: Any) -> None:
        super().__init__(formdata=request.args, **options)


class MoneyForm(Form):
    """A form that moves money. Its token identifies one request, however often the form is sent."""

    token = HiddenField(_l("Form"), [_is_a_token, Length(max=64)], default=new_token)


class ReasonForm(Form):
    reason = StringField(_l("Reason"), [DataRequired(), Length(max=500)])


@contextmanager
def refusals(form: Form, field: str | None = None) -> Iterator[None]:
    """Catch a `Refused` and show it on the field that it names, else on `field`, else above the form."""
    try:
        yield
    except Refused as refusal:
        name = refusal.field or field
        if name in form:
            form[name].errors = [*form[name].errors, refusal.message]
        else:
            form.form_errors.append(refusal.message)
        form.refused_with = refusal.status


@contextmanager
def refusals_as_notices() -> Iterator[None]:
    """Catch a `Refused` and flash it on the next page. This is for a button with no form of its own."""
    try:
        yield
    except Refused as refusal:
        flash(refusal.message, "danger")


def render(template: str, **context: Any) -> Response:
    """Render a template. If a form in the context was refused or is invalid, the response gets that error status."""
    failed = [form for form in context.values() if isinstance(form, FlaskForm) and form.errors]
    status = (getattr(failed[0], "refused_with", None) or 422) if failed else 200
    return make_response(render_template(template, **context), status)


class ReadField(StringField):
    """A text field with a parser.

    `data` stays as typed, and `value` is the result, or None for an empty optional field.
    """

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
