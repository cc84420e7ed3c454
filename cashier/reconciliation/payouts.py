"""Comparing a provider's payouts with Kasir's withdrawals and their attempts."""

from collections.abc import Sequence
from itertools import islice

from sqlalchemy import exists, select

from cashier.controls import review_items
from cashier.core.times import now
from cashier.db.transactions import is_in, transaction
from cashier.gateways.provider import PayoutStatus, ProviderPayout, UnreadablePayout
from cashier.providers.routing import gateways
from cashier.reconciliation import runs
from cashier.withdrawals import payout_attempts, payout_restore
from models.base import db
from models.payout_attempts import EndedAttempt, split_attempt_reference
from models.reconciliation import Run
from models.reviews import ReviewItem, ReviewKind
from models.withdrawals import IN_FLIGHT, Withdrawal

BATCH = 100
UNREADABLE = "unreadable"
_MOVED_NOTHING = (PayoutStatus.UNRELEASED, PayoutStatus.FAILED, PayoutStatus.UNFUNDED)
_HOLDERS = (Withdrawal, EndedAttempt)  # they store the payout id of the current attempt, and of an earlier one


def step(run: Run) -> bool:
    listed = gateways()[run.subject].list_payouts(run.since)
    while batch := list(islice(listed, BATCH)):
        with transaction():
            known = _known_among(run.subject, [answer.payout_id for _, answer in batch])
            runs.note(run, checked=len(batch))
        for reference, answer in batch:
            if answer.payout_id not in known:
                _explain(run, reference, answer)
    if run.is_restoring:
        payout_restore.read_every_attempt(gateways()[run.subject])
    with transaction():
        for holder in _HOLDERS:
            is_known = exists().where(
                holder.provider == ReviewItem.evidence["provider"].astext,
                holder.payout_id == ReviewItem.evidence["payout_id"].astext,
            )
            if holder is EndedAttempt:  # keep an item that says that an ended attempt was paid after all
                is_known = is_known.where(ReviewItem.evidence["why"].astext.is_distinct_from(EndedAttempt.payout_id))
            review_items.close(ReviewItem.kind == ReviewKind.UNKNOWN_PAYOUT, is_known, resolution=review_items.GONE)
    return True


def _known_among(provider: str, payout_ids: Sequence[str]) -> set[str | None]:
    queries = (select(h.payout_id).where(h.provider == provider, is_in(h.payout_id, payout_ids)) for h in _HOLDERS)
    return {payout_id for query in queries for payout_id in db.session.scalars(query)}


def _explain(run: Run, reference: str, answer: ProviderPayout | UnreadablePayout) -> None:
    if isinstance(answer, UnreadablePayout):
        with transaction():
            _open_unknown_item(run, reference, answer.payout_id, why=UNREADABLE)
    elif run.is_restoring and payout_restore.adopt(run.subject, reference, answer):
        with transaction():
            runs.note(run, repaired=1)
    elif answer.status not in _MOVED_NOTHING:
        with transaction():
            open_item_if_unknown(run, reference, answer.payout_id, answer.amount_idr)


def is_followed(run: Run, payout_reference: str, payout_id: str) -> bool:
    """Return True if the payout is an attempt of some withdrawal. An ended attempt is also made due for a new read."""
    if ended := payout_attempts.find_ended(run.subject, payout_id):
        ended.due_at = now()
        return True
    reference, number = split_attempt_reference(payout_reference)
    awaits_its_id = Withdrawal.payout_id.is_(None) & Withdrawal.state.in_(IN_FLIGHT) & (Withdrawal.attempt == number)
    its_id = (Withdrawal.payout_id == payout_id) | awaits_its_id
    is_its = exists().where(Withdrawal.reference == reference, Withdrawal.provider == run.subject, its_id)
    return bool(db.session.scalar(select(is_its)))


def open_item_if_unknown(run: Run, reference: str, payout_id: str, amount_idr: object, row: int | None = None) -> None:
    if not is_followed(run, reference, payout_id):
        _open_unknown_item(run, reference, payout_id, amount_idr=amount_idr, **({"row": row} if row else {}))


def _open_unknown_item(run: Run, payout_reference: str, payout_id: str, **evidence: object) -> None:
    reference, _ = split_attempt_reference(payout_reference)
    withdrawal = db.session.scalar(select(Withdrawal).filter_by(reference=reference))
    # For a withdrawal's reference, use the cause that following its payout would use, so there is only one item.
    cause = f"{reference}#{payout_id}" if withdrawal else f"{run.subject}:{payout_id}"
    has_its_item = exists().where(ReviewItem.kind == ReviewKind.PAID_AFTER_REFUND, ReviewItem.cause == cause)
    if not db.session.scalar(select(has_its_item)):
        evidence = {"provider": run.subject, "payout_id": payout_id, **evidence}
        about = {"reference": reference or None, "customer_id": withdrawal.customer_id if withdrawal else None}
        runs.open_item(run, ReviewKind.UNKNOWN_PAYOUT, cause, evidence, **about)
