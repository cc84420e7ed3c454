"""Running an import: at once for the command, and on a worker for the page.

It stores every row or none, and is safe to repeat.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from datetime import datetime
from typing import Any

from flask_babel import force_locale
from flask_babel import gettext as _
from sqlalchemy import delete

from cashier.account_admin import uploads
from cashier.client_import import early_payments, invitations, listing, planning, rows, storing
from cashier.client_import.planning import Plan
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, try_to_acquire
from cashier.db.queries import insert_rows, refusing_duplicates
from cashier.db.transactions import each_alone, lock, take_due, transaction
from cashier.deposits import cut_over
from models.accounts import StagedFile
from models.audit import Event
from models.base import db
from models.clients import ClientImport, Remark
from models.clients import ImportState as State
from models.users import User

JOB = "client_imports"
SAMPLE_CLIENTS = 20


def _new(file_name: str, cut_over_at: datetime, **columns: Any) -> ClientImport:
    record = ClientImport(file_name="".join(filter(str.isprintable, file_name))[-120:], cut_over=cut_over_at, **columns)
    db.session.add(record)
    db.session.flush()
    return record


def load(sheet: rows.Sheet, file_name: str, cut_over_at: datetime, *, invite: bool) -> tuple[Plan, ClientImport | None]:
    """Import a sheet at once, for the command. If the plan has faults, nothing is stored and the record is None."""
    with _loading():
        plan = _locked_plan(sheet, cut_over_at)
        if plan.faults.found:
            return plan, None
        record = _new(file_name, cut_over_at, state=State.LOADING, invite=invite)
        _store(record, plan)
    return plan, record


def upload(content: bytes, file_name: str, cut_over_at: datetime, by: User) -> ClientImport:
    staged_id = uploads.stage(content, by)
    with transaction():
        enqueue(JOB)
        return _new(file_name, cut_over_at, state=State.READING, staged_id=staged_id, by_id=by.id, due_at=now())


def whole_listing(record: ClientImport) -> bytes:
    """Return every line of a previewed plan, as UTF-8."""
    by = db.session.get_one(User, record.by_id)
    return zlib.decompress(uploads.fetch(record.listing_id or 0, by).getvalue())


def work() -> bool:
    due = take_due(ClientImport, limit=1)
    each_alone(_work_on, due)
    return bool(due)


def _work_on(seen: ClientImport) -> None:
    by = db.session.get_one(User, seen.by_id)
    with force_locale(by.language):
        try:
            file = uploads.fetch(seen.staged_id or 0, by)
            sheet = rows.read(file)
            with _loading():
                record = lock(ClientImport, seen.id)
                if record.state is not seen.state:
                    return  # the lease ran out, and another worker finished the job
                (_load_as_previewed if seen.state is State.LOADING else _preview)(record, file.getvalue(), sheet)
        except Refused as refusal:
            with transaction():
                record = lock(ClientImport, seen.id)
                if record.state is not seen.state:
                    return
                record.state, record.report, record.due_at = State.FAILED, {"error": refusal.message}, None
    if record.state is not State.PREVIEWED:
        for staged_id in record.staged_ids:
            uploads.discard(staged_id)


def _preview(record: ClientImport, content: bytes, sheet: rows.Sheet) -> None:
    plan = planning.make(sheet, record.cut_over)
    _keep_report(record, plan, State.FAILED if plan.faults.found else State.PREVIEWED)
    if record.state is State.PREVIEWED:
        whole = StagedFile(user_id=record.by_id, content=zlib.compress("\n".join(listing.lines(plan)).encode(), 1))
        db.session.add(whole)
        db.session.flush()
        record.listing_id = whole.id
        record.report = record.report | {"fingerprint": listing.fingerprint(content, plan)}


def _load_as_previewed(record: ClientImport, content: bytes, sheet: rows.Sheet) -> None:
    plan = _locked_plan(sheet, record.cut_over)
    if plan.faults.found:
        _keep_report(record, plan, State.FAILED)
        return
    # An import that was confirmed before previews had fingerprints has none to compare.
    if (previewed := record.report.get("fingerprint")) and previewed != listing.fingerprint(content, plan):
        raise Refused(
            _(
                "Nothing was imported, because the import would no longer do what its preview showed. "
                "Upload the file again."
            )
        )
    _store(record, plan)


@contextmanager
def _loading() -> Iterator[None]:
    message = _("An address or login in the file was taken a moment ago, so nothing was imported. Try again.")
    with refusing_duplicates(message), transaction():
        yield


def _locked_plan(sheet: rows.Sheet, cut_over_at: datetime) -> Plan:
    if not try_to_acquire(Lock.CLIENT_IMPORT):
        raise Refused(_("Another customer import is running. Try again when it has finished."), status=409)
    plan = planning.make(sheet, cut_over_at)
    return planning.make(sheet, cut_over_at) if not plan.faults.found and storing.lock_what_changes(plan) else plan


def _store(record: ClientImport, plan: Plan) -> None:
    if plan.counts["vas"] or cut_over.first() is None:
        early_payments.poll_from(plan.cut_over)
    by = record.by
    customer_ids = storing.store(plan, record)
    if record.invite:
        plan.counts["invited"] = invitations.ask_for(customer_ids.values(), by)
    audit.record(Event.CLIENTS_IMPORTED, by, import_id=record.id, cut_over=plan.cut_over, **plan.counts)  # type: ignore[arg-type]
    _keep_report(record, plan, State.DONE)
    record.finished_at = now()
    enqueue("early_payments")


def _keep_report(record: ClientImport, plan: Plan, state: State) -> None:
    record.state, record.due_at = state, None
    record.report = {
        "counts": {**plan.counts, "remarks": len(plan.remarks)},
        "faults": [astuple(fault) for fault in plan.faults.found],
        "columns": plan.sheet.file_columns,
        "unlisted_rates": plan.unlisted_rates,
        "sample": [listing.describe(each) for each in plan.additions[:SAMPLE_CLIENTS]]
        if state is State.PREVIEWED
        else [],
    }
    db.session.execute(delete(Remark).filter_by(import_id=record.id))
    insert_rows(Remark, [{"import_id": record.id, **remark._asdict()} for remark in plan.remarks])
