"""The review step of a form that moves money.

The review is a GET, so that the browser's Back button never has to send a form again. Its address holds the form's
values, signed for this customer, so nobody else can write one.
"""

from typing import Any, TypeVar
from urllib.parse import urlencode

from flask import abort, current_app, flash, redirect, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from itsdangerous import BadData, URLSafeSerializer
from werkzeug.datastructures import MultiDict
from wtforms import PasswordField

from cashier.db.one_use_tokens import is_used
from cashier.web.access import me
from cashier.web.forms import MoneyForm, render
from models.base import Row

F = TypeVar("F", bound=MoneyForm)

REVIEW, CHANGE = "review", "change"


def _serializer() -> URLSafeSerializer:
    return URLSafeSerializer(str(current_app.secret_key), salt=f"draft {me().id} {request.path}")


def open_form(form_class: type[F], model: type[Row], purpose: str, **defaults: Any) -> F:
    """Return the posted form, the draft in the address, or a new form. `model` and `purpose` identify its token."""
    signed = request.args.get(REVIEW) or request.args.get(CHANGE)
    if request.method == "POST" or not signed:
        return form_class(**defaults)
    try:
        values = _serializer().loads(signed)
    except BadData:
        abort(redirect(_address()))
    if is_used(model, purpose, me(), values["token"]):
        flash(
            _("You have already confirmed that request, and it is in your history. This form makes a new one."), "info"
        )
        abort(redirect(_address()))
    return form_class(formdata=MultiDict(values))


def is_complete(form: MoneyForm) -> bool:
    """Return True if the form was posted and is valid, or is being reviewed."""
    return bool(form.validate() if request.method == "POST" else request.args.get(REVIEW))


def review(template: str, form: MoneyForm, **context: Any) -> ResponseReturnValue:
    """Show the review page, after a redirect to its own address if the form has just been posted."""
    if request.method == "POST" and not form.errors:
        return redirect(_address(REVIEW, form), 303)
    return render(template, form=form, change_url=_address(CHANGE, form), **context)


def _address(step: str | None = None, form: MoneyForm | None = None) -> str:
    query = {name: value for name, value in request.args.items() if name not in (REVIEW, CHANGE)}
    query |= {name: request.form[name] for name in ("account", "wallet") if name in request.form}
    if step and form:
        kept = (field for field in form if field.name != "csrf_token" and not isinstance(field, PasswordField))
        query[step] = _serializer().dumps({field.name: field.raw_data[0] for field in kept if field.raw_data})
    return f"{request.path}?{urlencode(query)}".removesuffix("?")
