"""Bank Indonesia's reference rate, in rupiah per US dollar."""

from datetime import date, timedelta
from decimal import Decimal
from http import HTTPStatus
from io import BytesIO
from urllib.parse import urlencode

from defusedxml.ElementTree import ParseError, fromstring

from cashier.gateways.fields import MALFORMED, decimal_amount
from cashier.gateways.provider import ProviderError
from cashier.gateways.transport import Transport

JISDOR_URL = "https://www.bi.go.id/biwebservice/wskursbi.asmx/getSubKursJisdor3"
LOOK_BACK = timedelta(days=14)  # longer than the Lebaran break
MAX_REPLY_BYTES = 1024 * 1024


class RateSourceError(Exception):
    """The source did not answer, or not with rates."""


def latest_rate(url: str, today: date) -> tuple[date, Decimal] | None:
    """Return the day and value of the newest rate, or None if none was published lately. `url` is like JISDOR_URL."""
    form = urlencode({"mts": "USD", "startDate": today - LOOK_BACK, "endDate": today})
    headers, content = {"Content-Type": "application/x-www-form-urlencoded"}, BytesIO()
    try:
        status = Transport().send("POST", url, content, headers, form, MAX_REPLY_BYTES).status_code
    except ProviderError as error:
        raise RateSourceError(str(error)) from None
    if status != HTTPStatus.OK:
        raise RateSourceError(f"JISDOR answered HTTP {status}")
    try:
        return max((rate for rate in _read_rates(content.getvalue()) if rate[0] <= today), default=None)
    except (ParseError, *MALFORMED):
        raise RateSourceError("JISDOR's reply cannot be read") from None


def _read_rates(content: bytes) -> list[tuple[date, Decimal]]:
    document = fromstring(content)
    if not document.tag.endswith("DataSet"):
        raise ValueError("some other page")
    rates = []
    for table in document.iterfind(".//{*}Table"):
        if table.findtext("{*}mts_subkursasing", "USD").strip() != "USD":
            continue
        units = decimal_amount(table.findtext("{*}nil_subkursasing", "1").strip())
        rate = decimal_amount(table.findtext("{*}jual_subkursasing", "").strip()) / units
        if rate <= 0:
            raise ValueError("not a rate")
        rates.append((date.fromisoformat(table.findtext("{*}tgl_subkursasing", "").strip()[:10]), rate))
    return rates
