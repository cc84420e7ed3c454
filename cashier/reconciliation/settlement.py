"""Importing a provider's settlement report, whether fetched, uploaded or named on the command line."""

import gzip
import io
import shutil
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from tempfile import TemporaryFile
from typing import IO, Any

from flask_babel import force_locale
from flask_babel import gettext as _
from sqlalchemy import select

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import lock, transaction
from cashier.gateways.provider import ProviderBusy, ProviderRefused, SettlementLine
from cashier.providers.routing import gateways
from cashier.reconciliation import charges, comparing, confirming, differences, report_files, runs
from models.audit import Event
from models.base import db
from models.reconciliation import Question, Run, RunKind
from models.users import User

MOST_UPLOAD_BYTES = 50_000_000
MOST_PACKED_BYTES = 20_000_000  # a worker holds it in memory; a CSV report packs to far less
PIECE_BYTES = 1_000_000  # the driver holds three copies of what it sends, so a web process sends a piece at a time
MOST_QUESTIONS = 10_000  # each costs a call to the provider
PREPARING_SECONDS = 5


class _DryRun(Exception):
    """Rolls the transaction back."""


def upload(file: IO[bytes], file_name: str, by: User) -> Run:
    """Store an uploaded report for a worker to read. It goes in the database, which every process can reach."""
    size_bytes = file.seek(0, io.SEEK_END)
    if not size_bytes:
        raise Refused(_("The file is empty."))
    if size_bytes > MOST_UPLOAD_BYTES:
        raise Refused(
            _("The file is larger than %(limit)s MB. Split it.", limit=MOST_UPLOAD_BYTES // 10**6), status=413
        )
    file.seek(0)
    with TemporaryFile() as packed:
        _pack(file, packed)
        columns: dict[str, Any] = {"file_name": _printable(file_name), "gzipped_file": b"", "started_by_id": by.id}
        with transaction():
            enqueue(runs.JOB)
            run = runs.start(RunKind.UPLOAD, "", now(), due_at=now(), **columns)
            while piece := packed.read(PIECE_BYTES):
                runs.change(run, gzipped_file=Run.gzipped_file.concat(piece))
    return run


def _pack(file: IO[bytes], packed: IO[bytes]) -> None:
    with gzip.GzipFile(filename="", fileobj=packed, mode="wb", compresslevel=1) as packer:
        while block := file.read(1_000_000):
            packer.write(block)
            if packed.tell() > MOST_PACKED_BYTES:
                limit = MOST_PACKED_BYTES // 10**6
                raise Refused(_("The file is larger than %(limit)s MB. Split it.", limit=limit), status=413)
    packed.seek(0)


def import_file(file: IO[bytes], file_name: str) -> Run:
    """Book a report and return its run. The provider has not been asked about the differences yet."""
    provider, lines = report_files.read(file)
    with transaction():
        run = runs.start(RunKind.UPLOAD, provider, now(), file_name=_printable(file_name))
        _book(run, lines, None)
    return run


def rehearse(file: IO[bytes]) -> tuple[str, dict[str, Any]]:
    """Return the report's provider, and the totals that importing it would give. Nothing is stored."""
    provider, lines = report_files.read(file)
    with suppress(_DryRun), transaction():
        report_files.stage(lines)
        totals = comparing.compare(runs.start(RunKind.UPLOAD, provider, now()))
        raise _DryRun
    return provider, totals


def step(run: Run) -> bool:
    if "lines" in run.progress:
        return differences.step(run)
    with TemporaryFile() as file:
        if run.kind is RunKind.UPLOAD:
            _unpack(run, file)
        elif not _fetch(run, file):
            return True
        with transaction():
            stored = lock(Run, run.id)  # no other worker takes a locked run, however long this takes
            if "lines" in stored.progress or stored.finished_at:
                run.progress = stored.progress
                return bool(stored.finished_at)
            with force_locale(stored.started_by.language if stored.started_by else "en"):
                run.subject, lines = report_files.read(file)
                _book(run, lines, stored.started_by)
    return False


def correct_doubles(run: Run) -> bool:
    """Fetch a report only for the ids of its rows, and take back the fees that are booked under two of them."""
    with TemporaryFile() as file:
        if run.subject not in gateways():
            raise Refused(_("%(provider)s is not set up here, so Kasir cannot ask it.", provider=run.subject.title()))
        if _fetch(run, file):
            with transaction():
                report_files.stage(report_files.read(file)[1])
                doubled_idr = Decimal(run.progress.get("doubled_idr", 0)) + charges.correct_doubles(run.subject)
                runs.note(run, doubled_idr=doubled_idr)
    return True


def _unpack(run: Run, into: IO[bytes]) -> None:
    with transaction():
        packed = db.session.scalar(select(Run.gzipped_file).filter_by(id=run.id))
    with gzip.GzipFile(fileobj=io.BytesIO(packed or b"")) as unpacker:
        shutil.copyfileobj(unpacker, into)


def _fetch(run: Run, into: IO[bytes]) -> bool:
    """Order and download the run's report. Return False if this provider's reports can only be uploaded."""
    gateway = gateways()[run.subject]
    try:
        if not run.progress.get("report_id"):
            report_id = gateway.request_report(run.since, run.until)
            if report_id is None:
                return False
            with transaction():
                runs.note(run, report_id=report_id)
        if not gateway.download_report(run.progress["report_id"], into):
            raise ProviderBusy(PREPARING_SECONDS)
    except ProviderRefused as error:
        raise Refused(str(error)) from None
    return True


def _book(run: Run, lines: Iterator[SettlementLine], by: User | None) -> None:
    if run.subject not in gateways():
        raise Refused(_("This is a report from %(provider)s, which is not set up here.", provider=run.subject))
    report_files.stage(lines)
    totals = comparing.compare(run)
    if sum(totals["differences"].get(question, 0) for question in (Question.PAYMENT, Question.PAYOUT)) > MOST_QUESTIONS:
        message = _(
            "More than %(limit)s rows are unknown to Kasir, so nothing was booked. "
            "Check that the report is from this merchant account, and from after Kasir took over.",
            limit=MOST_QUESTIONS,
        )
        raise Refused(message)
    runs.change(run, subject=run.subject)
    if (waiting_idr := totals.pop("waiting_idr")) and by:
        confirming.propose(run, waiting_idr, by)
    else:
        runs.change(run, gzipped_file=None)
    runs.note(run, checked=sum(total["count"] for total in totals["lines"].values()), **totals)
    charged = {name: totals[name] for name in ("fee_idr", "vat_idr")}
    audit.record(Event.SETTLEMENT_IMPORTED, by, provider=run.subject, run=run.id, file=run.file_name, **charged)


def _printable(file_name: str) -> str:
    return "".join(filter(str.isprintable, file_name))[-120:]
