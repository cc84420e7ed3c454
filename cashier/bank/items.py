"""The review items about a statement line that is not a payment in suspense."""

from collections.abc import Sequence

from sqlalchemy import select

from cashier.controls import review_items
from cashier.core.times import now
from models.bank import StatementLine
from models.base import db
from models.providers import BANK
from models.reviews import LINE_KINDS, ReviewItem, ReviewKind
from models.users import User


def open_for(kind: ReviewKind, line: StatementLine, occasion: str = "") -> None:
    cause = f"{line.reference}#{line.postings}{occasion}"
    review_items.open_item(kind, cause, reference=line.reference, line_id=line.id, amount_idr=abs(line.amount))


def open_once(kind: ReviewKind, line: StatementLine) -> None:
    """Open an item unless one of this kind is open, whatever items the line has had before."""
    if all(item.kind is not kind for item in open_about(line)):
        open_for(kind, line, occasion=now().isoformat())


def close(
    line: StatementLine,
    resolution: str,
    by: User | None = None,
    reason: str | None = None,
    kinds: Sequence[ReviewKind] = LINE_KINDS,
) -> None:
    about_it = (ReviewItem.reference == line.reference, ReviewItem.kind.in_(kinds))
    review_items.close(*about_it, resolution=resolution, by=by, reason=reason)


def line_of(item: ReviewItem) -> StatementLine | None:
    if item.payment and item.payment.provider.startswith(BANK):
        return db.session.scalar(select(StatementLine).filter_by(payment_id=item.payment_id))
    return db.session.get(StatementLine, item.evidence["line_id"]) if "line_id" in item.evidence else None


def open_about(line: StatementLine) -> Sequence[ReviewItem]:
    about_it = ReviewItem.reference == line.reference
    if line.payment_id:
        about_it |= ReviewItem.payment_id == line.payment_id
    return db.session.scalars(select(ReviewItem).where(about_it, ReviewItem.resolved_at.is_(None))).all()
