"""The fields and small schemas that every resource shares."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from flask_babel import gettext as _
from marshmallow import Schema, ValidationError, fields, validate

from cashier.core import money
from cashier.core.errors import Refused
from cashier.web.request_checks import BIGINT_MAX

DECIMAL = r"^-?[0-9]{1,18}(\.[0-9]{1,8})?$"
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def about(description: str, **metadata: Any) -> dict[str, Any]:
    """Return the arguments for a field that is always present, with its description."""
    return {"required": True, "metadata": {"description": description, **metadata}}


def optional(description: str, **metadata: Any) -> dict[str, Any]:
    return {**about(description, **metadata), "required": False}


def nullable(description: str, **metadata: Any) -> dict[str, Any]:
    """Return the arguments for a field that is always present, and may be null."""
    return {**about(description, **metadata), "allow_none": True}


def _require_printable(text: str) -> None:
    if not text.isprintable():
        raise ValidationError(_("This holds a character that cannot be printed."))


def text(longest: int, **options: Any) -> fields.String:
    """Return a field for one line of text from the caller."""
    return fields.String(validate=[validate.Length(1, longest), _require_printable], **options)


class _WholeNumber(fields.Integer):
    def _validated(self, value: Any) -> int:
        if isinstance(value, float):  # int() would drop its fraction, and so name another row
            raise self.make_error("invalid", input=value)
        return super()._validated(value)


def row_id(**options: Any) -> fields.Integer:
    return _WholeNumber(validate=validate.Range(1, BIGINT_MAX), **options)


def choice(values: Iterable[str], **options: Any) -> fields.String:
    return fields.String(validate=validate.OneOf([str(value) for value in values]), **options)


class Parsed(fields.String):
    """Text that goes through the same reader as a form's field or a sheet's cell."""

    def __init__(self, read: Callable[[str], Any], **options: Any) -> None:
        super().__init__(**options)
        self.read = read

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.read(super()._deserialize(value, *args, **kwargs))
        except Refused as refusal:
            raise ValidationError(str(refusal.message)) from None


class Time(fields.AwareDateTime):
    """RFC 3339. It is written in UTC, and read with any offset."""

    def _serialize(self, value: datetime | None, *args: Any, **kwargs: Any) -> str | None:
        return value.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z") if value else None

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> datetime:
        # An unescaped "+07:00" in a query string arrives as " 07:00".
        is_mangled = isinstance(value, str) and "T" in value and value[-6:-5] == " "
        time = super()._deserialize(f"{value[:-6]}+{value[-5:]}" if is_mangled else value, *args, **kwargs)
        if not EARLIEST <= time <= LATEST:
            raise self.make_error("invalid", input=value, obj_type=self.OBJ_TYPE)
        return time


class Number(fields.String):
    """An exact decimal, as a string. A JSON number is refused, since the sender may have rounded it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            validate=validate.Regexp(DECIMAL, error='Write a decimal string, such as "150.25".'), **options
        )

    def _serialize(self, value: Any, *args: Any, **kwargs: Any) -> str | None:
        return None if value is None else f"{Decimal(value).normalize():f}"

    def deserialize(self, *args: Any, **kwargs: Any) -> Any:
        value = super().deserialize(*args, **kwargs)
        return Decimal(value) if isinstance(value, str) else value


class Money(Schema):
    """Written from a `money.Money`."""

    amount = fields.Function(money.as_decimal_text, **about("An exact decimal.", type="string", pattern=DECIMAL))
    currency = fields.String(**about("Such as IDR, USD or USDT."))


class GivenMoney(Schema):
    amount = Number(**about("An exact decimal, as a string.", examples=["500000"]))
    currency = text(10, **about("Such as IDR, USD or USDT.", examples=["IDR"]))


class FieldError(Schema):
    field = fields.String(**about("The field's path, such as `credits.3.amount`."))
    detail = fields.String(**about("What is wrong with it."))


class Problem(Schema):
    status = fields.Integer(**about("The HTTP status."))
    title = fields.String(**about("The status in words."))
    code = fields.String(**about("A stable name for the cause. Programs should read this."))
    detail = fields.String(**about("The cause, for a person. The wording may change."))
    errors = fields.List(fields.Nested(FieldError), **about("The fields at fault, if any."))
    request_id = fields.String(**about("Finds this request in Kasir's log."))
