"""The details of an audit entry, a proposal or an alarm, as one line in the reader's language."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from flask import get_template_attribute
from flask_babel import gettext as _

from admin.detail_labels import DETAILS, SUBJECTS, VALUES
from admin.settings.forms import field_labels
from admin.staff import ROLE_NAMES
from cashier.bank import labels as bank_labels
from cashier.configuration import pause_scopes
from cashier.controls import pauses, review_labels
from cashier.deposits.labels import method_label
from cashier.exports.catalogue import EXPORTS
from cashier.history.labels import readable
from cashier.monitoring import alarm_labels
from cashier.web.filters import NOTHING, money, number, rupiah, wib, wib_date
from models.alarms import AlarmKind
from models.reviews import ReviewKind

# Details are stored as JSON, so only a value's name says what type it is.
AMOUNTS = {
    *("amount", "announced", "principal", "result", "moved", "net_transfers", "minimum", "maximum"),
    *("opening_balance", "ledger_balance", "mt5_balance", "demo_balance", "daily_cap", "monthly_cap"),
    *("minimum_withdrawal", "withdrawal_fee", "second_approval_above", "automatic_approval_up_to"),
}
COUNTS = {"added", "rows", "count", "clients", "known", "invited", "logins", "in_stock", "waiting", "rotated"}
UNSHOWN = {
    "request",
    "asked",
    "digest",
    "version",
    "row",
    "batch_reference",
}  # these only catch a double click, or find a row again


def describe(details: Mapping[str, Any]) -> str:
    return " · ".join(lines(details))


def lines(details: Mapping[str, Any], currency: str | None = None) -> Iterator[str]:
    currency = details.get("currency") or details.get("denomination") or currency
    for name, value in details.items():
        if value in (None, "", [], {}) or _is_said_elsewhere(name, details):
            continue
        if name == "changes":
            yield from (_change(field, old, new, currency) for field, (old, new) in value.items())
        elif name == "new" and isinstance(value, dict):
            yield from (_change(field, details["old"].get(field), new, currency) for field, new in value.items())
        elif isinstance(value, dict):
            yield from lines(value, currency)
        else:
            yield f"{_label(name)}: {_value(name, value, currency)}"


def _is_said_elsewhere(name: str, details: Mapping[str, Any]) -> bool:
    match name:
        case "old":
            return isinstance(details[name], dict)
        case "destination_id":
            return "destination" in details
        case "section":
            return "subject" in details
        case "currency":
            return bool(AMOUNTS & details.keys()) or "subject" in details
    return name in UNSHOWN


def _change(name: str, old: object, new: object, currency: str | None) -> str:
    return f"{_label(name)}: {_value(name, old, currency)} → {_value(name, new, currency)}"


def _label(name: str) -> str:
    for labels in (DETAILS, field_labels()):
        if name in labels:
            return str(labels[name])
    return method_label(name) if name in pause_scopes.provider_methods() else readable(name)


def _value(name: str, value: Any, currency: str | None) -> str:
    if value in (None, "", []):
        return NOTHING
    if isinstance(value, bool):
        return str(_("Yes") if value else _("No"))
    if isinstance(value, list):
        return ", ".join(_value(name, each, currency) for each in value)
    # An entry is never rewritten, so a value that no longer fits its label is shown as it was stored.
    with suppress(ArithmeticError, LookupError, TypeError, ValueError):
        return _figure(name, value, currency) or _words(name, value)
    return str(value)


def _figure(name: str, value: Any, currency: str | None) -> str | None:
    if name in AMOUNTS:
        return money(Decimal(value), currency) if currency else number(value).replace("-", "−")
    if name.endswith(("_idr", "_rate", "_rates")) or name == "rate":
        return rupiah(value)
    if name.endswith("percent"):
        return f"{number(value)}%"
    if name in ("until", "closed_at", "cut_over", "held_at", "received_at"):
        return wib(value)
    if name in ("first_day", "last_day", "start_day"):
        return wib_date(value)
    return number(value) if name in COUNTS and isinstance(value, int) else None


def _words(name: str, value: Any) -> str:
    match name:
        case "kind" if value in set(ReviewKind):
            return review_labels.title(ReviewKind(value))
        case "kind" if value in set(AlarmKind):
            return alarm_labels.title(value)
        case "provider":
            return alarm_labels.provider_label(value)
        case "house_class":
            return bank_labels.house_class(value)
        case "action":
            return bank_labels.action(value)[0]
        case "role" | "previous_role":
            return str(ROLE_NAMES[value])
        case "export":
            return str(EXPORTS[value].label)
        case "scope":  # the entry names its customer, whom `describe` would load again
            return str(_("Customer")) if pauses.customer_in(value) else pause_scopes.describe(value)
        case "subject":
            kind, _space, its_name = value.partition(" ")
            return str(SUBJECTS.get(value) or f"{SUBJECTS[kind]} {its_name}")
        case "features":
            return str(get_template_attribute("verification/parts.html", "feature_name")(value))
        case "resolution":
            return str(get_template_attribute("admin/review/parts.html", "resolution")({"resolution": value}))
    return str(VALUES.get(name, {}).get(value, value))
