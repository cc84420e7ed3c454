"""Reading a provider's recent payments, so that a lost webhook or a silent reversal costs a minute."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import exists

from cashier import reviews
from cashier.database import transaction
from cashier.gateways.provider import PaymentReport, ProviderRefused
from cashier.payments.recording import record
from cashier.providers import gateways, set_status
from cashier.reconciliation import runs
from models.base import db
from models.payments import Payment
from models.providers import ProviderStatus
from models.reconciliation import Run, RunKind, RunState
from models.reviews import ReviewItem, ReviewKind

OVERLAP = timedelta(minutes=5)  # for a list that lags, and for drift between clocks


def start_if_idle(provider: str) -> None:
    with transaction():
        runs.take_turn(f"sweep {provider}")
        if not runs.latest(RunKind.SWEEP, provider, Run.state == RunState.RUNNING):
            run = start(provider)
            runs.change(run, due_at=run.until)


def start(provider: str) -> Run:
    status = db.session.get(ProviderStatus, provider)
    swept_until = status.swept_until if status else None
    return runs.start(RunKind.SWEEP, provider, (swept_until or runs.first_movement_at()) - OVERLAP)


def step(run: Run) -> bool:
    """One page. The cursor is stored, so a long gap survives rate limits and restarts."""
    try:
        page = gateways()[run.subject].list_payments(run.since, run.until, run.progress.get("cursor"))
    except ProviderRefused:
        with transaction():
            runs.note(run, cursor=None)  # it may have expired
        raise
    record_all(run, page.payments)
    with transaction():
        for row in page.unreadable:
            runs.report(run, ReviewKind.UNEXPLAINED_LINE, f"{run.subject}:{row}", {"provider": run.subject, "row": row})
        runs.note(run, checked=len(page.payments), cursor=page.cursor)
        if page.cursor is None:
            set_status(run.subject, swept_until=run.until)
            close_recorded()
    return page.cursor is None


def record_all(run: Run, reports: Sequence[PaymentReport]) -> None:
    """One that cannot be recorded becomes an item, and holds up no other."""
    recorded = record(run.subject, reports)
    if not recorded.news:
        return
    with transaction():
        for report in recorded.failed:
            report_missing(run, report.payment_id, report.reference, report.amount_idr, reversed=report.reversed)
        runs.note(run, repaired=len(recorded.news) - len(recorded.failed))


def report_missing(run: Run, payment_id: str, reference: str, amount_idr: object, **evidence: object) -> None:
    cause = f"{run.subject}:{payment_id}{'#reversed' if evidence.get('reversed') else ''}"
    evidence |= {"provider": run.subject, "payment_id": payment_id, "amount_idr": amount_idr}
    runs.report(run, ReviewKind.MISSING_IN_KASIR, cause, evidence, reference=reference or None)


def close_recorded() -> None:
    evidence = ReviewItem.evidence
    is_recorded = exists().where(
        Payment.provider == evidence["provider"].astext,
        Payment.payment_id == evidence["payment_id"].astext,
        (Payment.state == "reversed") | ~ReviewItem.cause.endswith("#reversed"),
    )
    reviews.close(ReviewItem.kind == ReviewKind.MISSING_IN_KASIR, is_recorded, resolution=runs.GONE)
