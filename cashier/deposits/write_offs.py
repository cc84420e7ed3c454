"""Undoing the write-off of a difference with a provider. Callers hold the transaction."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, select

from cashier.core.money import Money
from cashier.db import audit
from cashier.ledger import entries
from models.audit import Event
from models.base import db
from models.ledger import Entry
from models.payments import Payment
from models.proposals import Proposal, ProposalKind, ProposalState
from models.reviews import ReviewItem, ReviewKind
from models.users import User

# A review item that was settled by writing off a missing or different amount. One with a `why` is about a fee.
IS_WRITTEN_OFF = (
    ReviewItem.kind.in_((ReviewKind.MISSING_AT_PROVIDER, ReviewKind.AMOUNT_DIFFERS))
    & (ReviewItem.resolution == "written_off")
    & ~ReviewItem.evidence.has_key("why")
)
EXTRA_PAYOUT_KINDS = (ReviewKind.UNKNOWN_PAYOUT, ReviewKind.PAID_AFTER_REFUND)


def of_payment(payment: Payment) -> Sequence[ReviewItem]:
    """Return the review items that wrote off this payment as missing or different."""
    return db.session.scalars(select(ReviewItem).where(ReviewItem.payment_id == payment.id, IS_WRITTEN_OFF)).all()


def of_payout(reference: str, payout_id: str) -> Sequence[ReviewItem]:
    """Return the items that wrote off one of a withdrawal's payouts, as missing, different or paid by mistake."""
    is_extra = ReviewItem.kind.in_(EXTRA_PAYOUT_KINDS) & (ReviewItem.resolution == "written_off")
    return db.session.scalars(select(ReviewItem).where(is_about(reference, payout_id), IS_WRITTEN_OFF | is_extra)).all()


def is_about(reference: str, payout_id: str) -> ColumnElement[bool]:
    """Return the SQL condition for the review items about one payout of a withdrawal."""
    return (ReviewItem.reference == reference) & ReviewItem.evidence.contains({"payout_id": payout_id})


def undo(item: ReviewItem, by: User | None = None, reason: str | None = None) -> None:
    """Post the opposite of the item's write-off, and mark the item as undone."""
    proposals = select(Proposal.reference).filter_by(
        kind=ProposalKind.REMEDY, subject_id=item.id, state=ProposalState.CONFIRMED
    )
    cause = db.session.scalars(proposals.order_by(Proposal.id.desc()).limit(1)).one()
    entry = db.session.scalars(select(Entry).filter_by(cause=cause, step="written_off")).one()
    money = Money(entry.amount, entry.currency)
    entries.post(cause, "write_off_undone", money, entry.credit, entry.debit, provider=entry.provider)
    mark_undone(item, by, reason)


def mark_undone(item: ReviewItem, by: User | None, reason: str | None) -> None:
    """Change the item's resolution to `undone`, and audit it. No money moves."""
    item.resolution = "undone"
    about = {"kind": item.kind, "resolution": item.resolution, "reason": reason}
    audit.record(Event.REVIEW_RESOLVED, by, customer_id=item.customer_id, reference=item.reference, **about)
