"""What staff are told after an action.

Use cases are safe to repeat, so they return quietly when a colleague or an earlier click came first. Every change
that staff make is audited, so a request that wrote no audit entry is never reported as a success.
"""

from flask import flash
from flask_babel import gettext as _

from cashier.db import audit
from models.proposals import Proposal

Outcome = tuple[str, str]  # a message and its tone


def checked(message: str, tone: str = "success") -> Outcome:
    """Return the outcome of the action that has just run, or a correction if it claims a change and made none."""
    if audit.take_has_acted() or tone != "success":
        return message, tone
    return _("Nothing was changed. This had been done already, perhaps by a colleague."), "info"


def flash_result(message: str, tone: str = "success") -> None:
    flash(*checked(message, tone))


def flash_done_or_proposed(proposal: Proposal | None, done: str) -> None:
    if proposal:
        flash(_("Nothing has changed yet. A second person must confirm this under Proposals."), "info")
    else:
        flash_result(done)
