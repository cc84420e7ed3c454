"""Opening and closing review items, inside the caller's transaction."""

from typing import Any

from sqlalchemy import ColumnElement, update
from sqlalchemy.dialects.postgresql import insert

from cashier.controls import two_person
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import as_json
from models.audit import Event
from models.base import db
from models.operations import Operation
from models.payments import Payment
from models.proposals import ProposalKind
from models.reviews import ReviewItem, ReviewKind
from models.users import User

GONE = "gone"  # the resolution of an item that closed itself
UNDONE = "undone"  # the resolution of an item whose remedy proved wrong


def open_item(
    kind: ReviewKind,
    cause: str,
    *,
    customer_id: int | None = None,
    reference: str | None = None,
    payment_id: int | None = None,
    operation_id: int | None = None,
    **evidence: Any,
) -> bool:
    """Open a review item. Return False if there has already been one with this kind and cause."""
    statement = insert(ReviewItem).values(
        kind=kind,
        cause=cause,
        customer_id=customer_id,
        reference=reference,
        payment_id=payment_id,
        operation_id=operation_id,
        evidence=as_json(evidence),
    )
    is_new = db.session.scalar(statement.on_conflict_do_nothing().returning(ReviewItem.id)) is not None
    if is_new:
        enqueue("alerts")
    return is_new


def reopen(kind: ReviewKind, cause: str, evidence: dict[str, Any]) -> int | None:
    """Open an item again because its cause is back, and return its id.

    Return None if the item is already open, or if staff closed it.
    """
    its_item = update(ReviewItem).filter_by(kind=kind, cause=cause).where(ReviewItem.resolution.in_((GONE, UNDONE)))
    cleared = dict.fromkeys(("resolved_at", "resolved_by_id", "resolution", "reason", "notified_at"))
    return db.session.scalar(its_item.values(evidence=as_json(evidence), **cleared).returning(ReviewItem.id))


def open_for_payment(kind: ReviewKind, payment: Payment, **evidence: Any) -> bool:
    db.session.flush()
    about = {"customer_id": payment.customer_id, "reference": payment.reference, "payment_id": payment.id}
    return open_item(kind, payment.cause, **about, **evidence)  # type: ignore[arg-type]


def open_for_operation(kind: ReviewKind, operation: Operation, occasion: object, **evidence: Any) -> bool:
    """Open a review item about an operation.

    `occasion`, an attempt number or a ticket, tells this item from the operation's other items of the same kind.
    """
    return open_item(
        kind,
        f"{operation.comment}#{occasion}",
        customer_id=operation.customer_id,
        reference=operation.reference,
        operation_id=operation.id,
        **evidence,
    )


def close(*where: ColumnElement[bool], resolution: str, by: User | None = None, reason: str | None = None) -> None:
    statement = update(ReviewItem).where(ReviewItem.resolved_at.is_(None), *where)
    statement = statement.values(resolved_at=now(), resolved_by_id=by and by.id, resolution=resolution, reason=reason)
    for item in db.session.scalars(statement.returning(ReviewItem)).all():
        two_person.drop(ProposalKind.REMEDY, item.id)
        audit.record(
            Event.REVIEW_RESOLVED,
            by,
            customer_id=item.customer_id,
            reference=item.reference,
            kind=item.kind,
            resolution=resolution,
            reason=reason,
        )
