"""The second person for an uploaded settlement report.

Its fees, top-ups and sweeps rest on the file alone, and change what the close expects a provider to hold. So a false
one could hide missing money. The file is compared at once, and those entries wait until a colleague confirms it.
"""

from decimal import Decimal
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls import two_person
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import transaction
from cashier.reconciliation import runs
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.reconciliation import Run, RunKind
from models.users import User

KIND = ProposalKind.SETTLEMENT_REPORT
PAGE = "/admin/reconciliation"


def propose(run: Run, waiting_idr: dict[str, Decimal], by: User) -> None:
    proposal = two_person.propose(KIND, run.id, None, by, "", provider=run.subject, file=run.file_name, **waiting_idr)
    db.session.flush()
    runs.note(run, proposal_id=proposal.id)


def proposal_of(run: Run) -> Proposal | None:
    return db.session.get(Proposal, run.progress["proposal_id"]) if run.awaited_a_second_person else None


def describe(proposal: Proposal) -> two_person.Summary:
    title = _("Book the fees, top-ups and sweeps in a settlement report")
    return two_person.Summary(title, f"{PAGE}/{proposal.subject_id}", proposal.terms)


def confirm(proposal_id: int, by: User) -> None:
    """Import the same file again, in a run that may book."""
    with transaction():
        if (proposal := two_person.accept(KIND, proposal_id, by)) is None:
            return
        upload = db.session.get_one(Run, proposal.subject_id)
        if (file := db.session.scalar(select(Run.gzipped_file).filter_by(id=upload.id))) is None:
            raise two_person.Lapsed
        same_file: dict[str, Any] = {"file_name": upload.file_name, "gzipped_file": file, "started_by_id": by.id}
        runs.start(RunKind.UPLOAD, upload.subject, now(), due_at=now(), progress={"is_confirmed": True}, **same_file)
        runs.change(upload, gzipped_file=None)
        enqueue(runs.JOB)


def decline(proposal_id: int, by: User) -> None:
    with transaction():
        if two_person.turn_down(KIND, proposal_id, by):
            upload_id = db.session.get_one(Proposal, proposal_id).subject_id
            runs.change(db.session.get_one(Run, upload_id), gzipped_file=None)
