"""A provider's payouts against Kasir's withdrawals."""

from itertools import islice

from sqlalchemy import exists, select

from cashier.controls import review_items
from cashier.db.transactions import is_in, transaction
from cashier.gateways.provider import PayoutStatus
from cashier.providers.routing import gateways
from cashier.reconciliation import runs
from cashier.withdrawals import payout_restore
from models.base import db
from models.reconciliation import Run
from models.reviews import ReviewItem, ReviewKind
from models.withdrawals import IN_FLIGHT, Withdrawal

BATCH = 100


def step(run: Run) -> bool:
    listed = gateways()[run.subject].list_payouts(run.since)
    while batch := list(islice(listed, BATCH)):
        with transaction():
            these = is_in(Withdrawal.payout_id, [report.payout_id for _, report in batch])
            known = set(db.session.scalars(select(Withdrawal.payout_id).filter_by(provider=run.subject).where(these)))
            runs.note(run, checked=len(batch))
        for reference, report in batch:
            if report.payout_id in known:
                continue  # Kasir follows it already
            if run.is_restoring and payout_restore.adopt(run.subject, reference, report):
                with transaction():
                    runs.note(run, repaired=1)
            elif report.status not in (PayoutStatus.UNRELEASED, PayoutStatus.FAILED):  # those moved no money
                with transaction():
                    report_if_unknown(run, reference, report.payout_id, report.amount_idr)
    with transaction():
        is_known = exists().where(
            Withdrawal.provider == ReviewItem.evidence["provider"].astext,
            Withdrawal.payout_id == ReviewItem.evidence["payout_id"].astext,
        )
        review_items.close(ReviewItem.kind == ReviewKind.UNKNOWN_PAYOUT, is_known, resolution=runs.GONE)
    return True


def is_followed(run: Run, reference: str, payout_id: str) -> bool:
    its_id = (Withdrawal.payout_id == payout_id) | (Withdrawal.payout_id.is_(None) & Withdrawal.state.in_(IN_FLIGHT))
    is_its = exists().where(Withdrawal.reference == reference, Withdrawal.provider == run.subject, its_id)
    return bool(db.session.scalar(select(is_its)))


def report_if_unknown(run: Run, reference: str, payout_id: str, amount_idr: object, row: int | None = None) -> None:
    has_its_item = exists().where(
        ReviewItem.kind == ReviewKind.PAID_AFTER_REFUND, ReviewItem.cause == f"{reference}#{payout_id}"
    )
    if is_followed(run, reference, payout_id) or db.session.scalar(select(has_its_item)):
        return
    withdrawal = db.session.scalar(select(Withdrawal).filter_by(reference=reference))
    evidence = {"provider": run.subject, "payout_id": payout_id, "amount_idr": amount_idr} | (
        {"row": row} if row else {}
    )
    # Under a withdrawal's reference, the cause is the one that following its payout would give.
    cause = f"{reference}#{payout_id}" if withdrawal else f"{run.subject}:{payout_id}"
    about = {"reference": reference or None, "customer_id": withdrawal.customer_id if withdrawal else None}
    runs.report(run, ReviewKind.UNKNOWN_PAYOUT, cause, evidence, **about)
