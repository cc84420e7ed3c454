"""What staff are told after an action that may have needed a second person."""

from flask import flash
from flask_babel import gettext as _

from models.proposals import Proposal


def flash_done_or_proposed(proposal: Proposal | None, done: str) -> None:
    if proposal:
        flash(_("Nothing has changed yet. A second person must confirm this under Proposals."), "info")
    else:
        flash(done, "success")
