"""Asking for a period, and answering with a file that is written while it is sent."""

from datetime import date
from typing import Any

from flask import Response, stream_with_context
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import DateField, SelectChoice, SelectField
from wtforms.validators import ValidationError

from cashier.core.periods import Period, today
from cashier.exports.files import FORMATS, Sheet
from cashier.web.forms import FilterForm

YEARS = range(2000, 2100)
FILE_TYPES = [SelectChoice("xlsx", "Excel (xlsx)"), SelectChoice("csv", "CSV")]


class DayField(DateField):
    """A date field that takes the year first, as a browser sends it, or the day first, as people type it."""

    def __init__(self, label: str, validators: Any = None, **options: Any) -> None:
        super().__init__(label, validators, format=["%Y-%m-%d", "%d-%m-%Y", "%d/%m/%Y", "%d.%m.%Y"], **options)

    def process_formdata(self, valuelist: list[Any]) -> None:
        if typed := "".join(valuelist[:1]).strip():
            problem = ValueError(_("Enter a date from the year 2000 on, such as 31-01-2026."))
            try:
                super().process_formdata([typed])
            except ValueError:
                raise problem from None
            if self.data and self.data.year not in YEARS:
                raise problem


def not_before_first_day(form: Any, field: DayField) -> None:
    if form.first_day.data and field.data and field.data < form.first_day.data:
        raise ValidationError(_("The last day cannot be before the first."))


def _first_of_the_month() -> date:
    return today().replace(day=1)


class PeriodForm(FilterForm):
    first_day = DayField(_l("First day"), default=_first_of_the_month)
    last_day = DayField(_l("Last day"), [not_before_first_day], default=today)
    format = SelectField(_l("File type"), choices=FILE_TYPES, default="xlsx")

    def period(self) -> Period:
        return Period(self.first_day.data or _first_of_the_month(), self.last_day.data or today())


def download(sheet: Sheet, name: str, form: PeriodForm) -> Response:
    return send_sheet(sheet, file_name(name, form.period()), form.format.data)


def file_name(name: str, period: Period) -> str:
    return f"{name}_{period.first_day}_{period.last_day}"


def send_sheet(sheet: Sheet, name: str, file_type: str) -> Response:
    media_type, write = FORMATS[file_type]
    return attachment(Response(stream_with_context(write(sheet)), content_type=media_type), f"{name}.{file_type}")


def attachment(response: Response, filename: str) -> Response:
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response
