"""Values in providers' JSON. Each reader raises one of MALFORMED instead of guessing."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from hmac import compare_digest
from typing import Any, NoReturn

from cashier.gateways.provider import ForgedWebhook, ProviderError, UnreadableWebhook

WIB = timezone(timedelta(hours=7))
MALFORMED = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)
MAX_WEBHOOK_BYTES = 64 * 1024
MAX_WEBHOOK_DEPTH = 16
MAX_ID_LENGTH = 255
PLAIN_AMOUNT = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,20})?")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_refuse_constant)


def parse_json(content: bytes) -> Any:
    try:
        return _DECODER.decode(content.decode())
    except (RecursionError, ArithmeticError):
        raise ValueError("nested too deeply, or a number out of range") from None


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@contextmanager
def reading_reply(label: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise ProviderError(f"{label} sent a reply that cannot be read ({type(error).__name__})") from None


def identifier(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_ID_LENGTH or not value.isprintable():
        raise ValueError("not an id")
    return value


def optional_identifier(value: object) -> str | None:
    return None if value is None or value == "" else identifier(value)


def decimal_amount(value: object) -> Decimal:
    if not PLAIN_AMOUNT.fullmatch(str(value)):
        raise ValueError("not an amount")
    return Decimal(str(value))


def whole_rupiah(value: object) -> int:
    amount = decimal_amount(value)
    if amount <= 0 or amount % 1:
        raise ValueError("not a positive amount of whole rupiah")
    return int(amount)


def moment(value: str, zone_if_absent: tzinfo = UTC) -> datetime:
    parsed = datetime.fromisoformat(value)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=zone_if_absent)


def name_words(name: str) -> list[str]:
    """Split a name into words of the plain letters that banks accept: `Ma'ruf, S.É.` gives Maruf, S, E."""
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.findall("[A-Za-z]+", unaccented.replace("'", ""))


def header(headers: Mapping[str, str], name: str) -> str | None:
    """Return a header's value, whatever the case of its name. `name` must be in lower case."""
    return headers.get(name) or next((value for key, value in headers.items() if key.lower() == name), None)


def require_secret(given: object, expected: str) -> None:
    if not isinstance(given, str) or not given or not compare_digest(given.encode(errors="replace"), expected.encode()):
        raise ForgedWebhook


def webhook_object(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_WEBHOOK_BYTES:
        raise UnreadableWebhook(f"the body is over {MAX_WEBHOOK_BYTES} bytes")
    try:
        content = parse_json(body)
    except ValueError:
        raise UnreadableWebhook("the body is not JSON") from None
    if not isinstance(content, dict):
        raise UnreadableWebhook("the body is not a JSON object")
    # Count the brackets first, so that an ordinary body need not be walked.
    if body.count(b"{") + body.count(b"[") > MAX_WEBHOOK_DEPTH and _is_too_deep(content, MAX_WEBHOOK_DEPTH):
        raise UnreadableWebhook(f"the body is nested more than {MAX_WEBHOOK_DEPTH} deep")
    return content


def webhook_text(content: Mapping[str, Any], key: str) -> str | None:
    try:
        return optional_identifier(content.get(key))
    except ValueError:
        raise UnreadableWebhook(f"{key} is not printable text of at most {MAX_ID_LENGTH} characters") from None


def _is_too_deep(value: object, levels_left: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels_left == 0 or any(_is_too_deep(child, levels_left - 1) for child in children)
