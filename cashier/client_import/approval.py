"""Who may start an import by page: two people, or one administrator who is still setting up alone."""

from datetime import timedelta

from flask_babel import gettext as _

from cashier.account_admin import uploads
from cashier.client_import.importing import JOB
from cashier.controls import first_setup, two_person
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, try_to_acquire
from cashier.db.transactions import lock, transaction
from models.base import db
from models.clients import ClientImport
from models.clients import ImportState as State
from models.proposals import Proposal, ProposalKind
from models.users import User

WAITS_FOR = timedelta(hours=24)  # the file has NIKs and passwords, so it is not kept for long
COUNTS_SHOWN = ("clients", "known", "logins", "banks", "vas", "remarks")


def may_start(record: ClientImport, by: User) -> bool:
    return record.state is State.PREVIEWED and record.by_id == by.id and now() - record.created_at < uploads.KEPT_FOR


def start(import_id: int, by: User, *, invite: bool) -> Proposal | None:
    """Import a previewed file, or return the proposal that a second person must confirm first."""
    with transaction():
        record = lock(ClientImport, import_id)
        if record.state in (State.PROPOSED, State.LOADING, State.DONE):  # a double tap
            return two_person.open_proposal(ProposalKind.CLIENT_IMPORT, import_id)
        if not may_start(record, by) or "fingerprint" not in record.report:
            raise Refused(_("This preview has been imported or has expired. Upload the file again."), status=409)
        record.invite = invite
        uploads.keep_until(record.staged_ids, now() + WAITS_FOR + uploads.KEPT_FOR)
        # The lock keeps two imports that start together from both counting as the first.
        if try_to_acquire(Lock.CLIENT_IMPORT) and first_setup.may_act_alone(by):
            _queue(record)
            return None
        record.state = State.PROPOSED
        terms = {"import_id": record.id, "fingerprint": record.report["fingerprint"]}
        return two_person.propose(ProposalKind.CLIENT_IMPORT, record.id, None, by, record.file_name, **terms)


def confirm(proposal_id: int, by: User) -> None:
    """Confirm the proposal and queue the import. The worker plans it again, and stops if the plan has changed."""
    with transaction():
        record = lock(ClientImport, db.session.get_one(Proposal, proposal_id).subject_id)
        if not (proposal := two_person.accept(ProposalKind.CLIENT_IMPORT, proposal_id, by)):
            return
        if has_expired(proposal):
            raise two_person.Lapsed(_("This import has waited for more than a day. Upload the file again."))
        record.confirmed_by_id = by.id
        _queue(record)


def has_expired(proposal: Proposal) -> bool:
    return now() - proposal.created_at > WAITS_FOR


def describe(proposal: Proposal) -> two_person.Summary:
    record = db.session.get_one(ClientImport, proposal.subject_id)
    counts = record.report.get("counts", {})
    details = {"cut_over": record.cut_over.isoformat()} | {
        name: counts[name] for name in COUNTS_SHOWN if counts.get(name)
    }
    if rates := record.report.get("unlisted_rates"):
        details["unlisted_rates"] = [rate for rate, _logins in rates]
    link = f"/admin/clients/import/{record.id}"
    return two_person.Summary(_("Customer import %(number)s", number=record.id), link, details)


def _queue(record: ClientImport) -> None:
    record.state, record.due_at = State.LOADING, now()
    enqueue(JOB)
