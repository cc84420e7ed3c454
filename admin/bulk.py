"""Deciding on the rows that staff have ticked in a list."""

from collections.abc import Callable

from flask import flash, request
from flask_babel import gettext as _
from sqlalchemy import select

from admin.notices import Outcome, checked
from cashier.core.errors import Refused
from cashier.web.paging import PAGE_SIZE
from models.base import db
from models.proposals import Proposal
from models.withdrawals import Withdrawal

Decision = Callable[[int], Outcome]


def selected(model: type[Proposal | Withdrawal]) -> dict[int, str]:
    """Return the references that the form names, by the id of their row."""
    named = request.form.getlist("references")
    if len(named) > PAGE_SIZE:
        raise Refused(_("Select at most %(most)s rows at a time.", most=PAGE_SIZE))
    rows = db.session.execute(select(model.id, model.reference).where(model.reference.in_(named))).all()
    if not rows:
        raise Refused(_("Select at least one row."))
    return {row.id: row.reference for row in rows}


def decide_each(references: dict[int, str], decide: Decision) -> None:
    """Decide on each row by itself, oldest first, so that one refusal stops no other, and flash the outcomes."""
    by_outcome: dict[Outcome, list[str]] = {}  # grouped, because the notices are stored in a cookie
    for row_id, reference in sorted(references.items()):
        try:
            outcome = checked(*decide(row_id))
        except Refused as refusal:
            outcome = refusal.message, "danger"
        by_outcome.setdefault(outcome, []).append(reference)
    for (message, tone), its_references in by_outcome.items():
        flash(f"{', '.join(its_references)}: {message}", tone)
