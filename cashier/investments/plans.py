"""Creating and editing plans. An edit never changes an investment that has been made."""

import re
from dataclasses import asdict, dataclass
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import lock, lock_customers, transaction
from cashier.parsing.text import tidy
from models.audit import Event
from models.base import db
from models.investments import Plan, Terms
from models.users import User

LONGEST_DAYS = 3650
MOST_DURATIONS = 12


@dataclass(frozen=True)
class Draft:
    name: str
    denomination: str
    minimum: Decimal
    maximum: Decimal
    durations_days: list[int]
    terms: str
    cancel_days: int
    grace_days: int
    enabled: bool


def read_durations(text: str) -> list[int]:
    """Parse a list such as `30, 90, 180`.

    Commas, semicolons, slashes or spaces may separate the numbers, with or without the word for days.
    """
    parts = re.split(r"[,;/ ]+", re.sub(r"days?|hari", " ", tidy(text).lower()).strip(",;/ "))
    if not all(re.fullmatch("[1-9][0-9]{0,3}", part) and int(part) <= LONGEST_DAYS for part in parts):
        message = _("List whole numbers of days from 1 to %(most)s, such as 30, 90, 180.", most=LONGEST_DAYS)
        raise Refused(message, "durations")
    durations = sorted({int(part) for part in parts})
    if len(durations) > MOST_DURATIONS:
        raise Refused(_("A plan has at most %(most)s durations.", most=MOST_DURATIONS), "durations")
    return durations


def save(plan_id: int | None, draft: Draft, by: User) -> Plan:
    with transaction():
        lock_customers([None])  # two plans must not take one name at once
        plan = lock(Plan, plan_id) if plan_id else Plan(denomination=draft.denomination)
        _check(plan, draft)
        plan.name, plan.minimum, plan.maximum = draft.name, draft.minimum, draft.maximum
        plan.durations_days, plan.enabled = draft.durations_days, draft.enabled
        text = "\n".join(draft.terms.splitlines())
        terms = Terms(
            version=len(plan.versions) + 1, text=text, cancel_days=draft.cancel_days, grace_days=draft.grace_days
        )
        if not plan.versions or _substance(plan.terms) != _substance(terms):
            plan.versions.append(terms)
        db.session.add(plan)
        details = asdict(draft)
        details["terms"] = plan.terms.version
        audit.record(Event.SETTINGS_CHANGED, by, section="plan", **details)
    return plan


def _substance(terms: Terms) -> tuple[str, int, int]:
    return terms.text, terms.cancel_days, terms.grace_days


def _check(plan: Plan, draft: Draft) -> None:
    if db.session.scalar(select(Plan).where(Plan.name == draft.name)) not in (None, plan):
        raise Refused(_("Another plan has this name."), "name", status=409)
    if draft.denomination != plan.denomination:
        raise Refused(_("A plan keeps its denomination. Create another plan instead."), "denomination")
    if draft.enabled and not denomination(draft.denomination).enabled:
        raise Refused(_("%(denomination)s is not on offer.", denomination=draft.denomination), "denomination")
    if draft.maximum < draft.minimum:
        raise Refused(_("The maximum cannot be below the minimum."), "maximum")
