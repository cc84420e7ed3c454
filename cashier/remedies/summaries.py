"""A proposed remedy, as the second person reads it."""

from decimal import Decimal

from cashier.controls import review_labels
from cashier.controls.two_person import Summary
from cashier.core.money import Money, rupiah
from models.base import db
from models.proposals import Proposal
from models.reviews import ReviewItem


def describe(proposal: Proposal) -> Summary:
    item, effect = db.session.get_one(ReviewItem, proposal.subject_id), proposal.terms.get("effect", {})
    details = {"remedy": proposal.terms["remedy"], "reference": item.reference, "rate": proposal.terms.get("rate")}
    if "amount" in effect and "currency" in effect:
        worth: Money | None = Money(Decimal(effect["amount"]), effect["currency"])
    else:
        worth = _worth(item)
    return Summary(review_labels.title(item.kind), f"/admin/review/{item.id}", details | effect, worth)


def _worth(item: ReviewItem) -> Money | None:
    if item.payment:
        return rupiah(item.payment.remaining_idr)
    if item.operation:
        return Money(item.operation.amount, item.operation.currency)
    amount_idr = item.evidence.get("amount_idr") or item.evidence.get("expected_idr")
    return rupiah(Decimal(amount_idr)) if amount_idr else None
