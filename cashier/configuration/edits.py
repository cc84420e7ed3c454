"""Saving a settings form.

Only the fields that its sender changed are stored, never over a colleague's change. Every change is audited.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, select

from cashier.core.errors import Refused
from cashier.core.references import digest
from cashier.db import audit
from cashier.db.transactions import NoSuchRow
from cashier.parsing.amounts import spell_amount
from models.audit import Event
from models.base import Base, db
from models.users import User

T = TypeVar("T", bound=Base)


@dataclass(frozen=True)
class Edit:
    by: User
    values: Mapping[str, Any]
    seen: Mapping[str, str] = field(default_factory=dict)  # the fingerprint of each value as the form first showed it
    password: str | None = field(default=None, repr=False)  # a new password, which is never shown or audited


@dataclass(frozen=True)
class Change:
    """The values that an edit changed on one row, before and after."""

    subject: str
    old: dict[str, Any]
    new: dict[str, Any]


class ChangedMeanwhile(Refused):
    def __init__(self, current: Mapping[str, Any]) -> None:
        message = _(
            "Nothing was saved: a colleague changed this while you were editing. Save again to use your values."
        )
        super().__init__(message, status=409)
        self.current = current


def plain(value: Any) -> Any:
    """Return an amount as text that does not depend on its trailing zeros. Other values are returned as they are."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    return spell_amount(Decimal(value)) if type(value) in (Decimal, int) else value


def fingerprint(value: Any) -> str:
    return digest(repr(plain(value)), length=10)


def changes_in(edit: Edit, current: Mapping[str, Any]) -> dict[str, Any]:
    touched = {name: value for name, value in edit.values.items() if fingerprint(value) != edit.seen.get(name)}
    changes = {name: value for name, value in touched.items() if value != current[name]}
    if clashes := {name: current[name] for name in changes if fingerprint(current[name]) != edit.seen.get(name)}:
        raise ChangedMeanwhile(clashes)
    return changes


def record(subject: str, by: User, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    if names := [*new] or [*old]:
        old, new = ({name: plain(side.get(name)) for name in names} for side in (old, new))
        audit.record(Event.SETTINGS_CHANGED, by, subject=subject, old=old, new=new)


def apply(row: Base, edit: Edit, subject: str) -> Change:
    """Apply the edit to a locked or new row. The caller checks the result before anything flushes it."""
    is_new = row not in db.session
    current = {name: getattr(row, name) for name in edit.values}
    changes = dict(edit.values) if is_new else changes_in(edit, current)
    for name, value in changes.items():
        setattr(row, name, value)
    if changes:
        record(subject, edit.by, current, changes)
    return Change(subject, {name: current[name] for name in changes}, changes)


def locked(model: type[T], where: ColumnElement[bool]) -> T:
    """Return the row under the strongest row lock, so that no new row can refer to it until commit."""
    row = db.session.scalar(select(model).where(where).with_for_update().execution_options(populate_existing=True))
    if row is None:
        raise NoSuchRow(model.__name__)
    return row
