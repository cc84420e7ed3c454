"""Deposits on MT5 that a restore made Kasir forget, and whose statement line has yet to be uploaded again."""

from sqlalchemy import select

from cashier.accounts.operations import DIGEST_LENGTH, comment_for
from models.base import db
from models.operations import Flow
from models.payments import Payment
from models.reviews import ReviewItem, ReviewKind

Strays = dict[str, ReviewItem]


def find() -> Strays:
    """Return those deals' review items, by the digest in the deal's comment.

    An item that was closed as explained counts too, because its money stayed on the login.
    """
    strays = select(ReviewItem).where(
        ReviewItem.kind == ReviewKind.STRAY_DEAL,
        ReviewItem.operation_id.is_(None),
        ReviewItem.evidence["comment"].astext.startswith(f"{Flow.DEPOSIT}:"),
        ReviewItem.resolved_at.is_(None) | (ReviewItem.resolution == "explained"),
    )
    return {item.evidence["comment"][-DIGEST_LENGTH:]: item for item in db.session.scalars(strays)}


def of(payment: Payment, strays: Strays) -> ReviewItem | None:
    return strays.get(comment_for(Flow.DEPOSIT, "", payment.cause)[-DIGEST_LENGTH:]) if strays else None
