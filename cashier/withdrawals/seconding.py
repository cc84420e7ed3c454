"""A refund on a person's word, for a payout that may have been paid. The first of two words waits in review."""

from sqlalchemy import select

from cashier import audit, reviews
from cashier.references import new_token
from cashier.withdrawals import approval, outcomes
from models.audit import Event
from models.base import db
from models.providers import BANK
from models.reviews import ReviewItem, ReviewKind
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState


def agree_not_paid(withdrawal: Withdrawal, reason: str, by: User) -> bool:
    """Inside the caller's transaction. True when enough people have now said so; else this word is kept."""
    if not _takes_two(withdrawal, by):
        return True
    is_open = (outcomes.is_doubt_about(withdrawal), ReviewItem.resolved_at.is_(None))
    items = db.session.scalars(select(ReviewItem).where(*is_open)).all()
    if said_by := {item.evidence["not_paid_by"] for item in items if "not_paid_by" in item.evidence}:
        return said_by != {by.id}
    word = {"not_paid_by": by.id, "reason": reason}
    for item in items:
        item.evidence = {**item.evidence, **word}
    if not items:  # a new cause each time, because a word that was overruled can be given again
        reviews.open_item(
            ReviewKind.PAYOUT_IN_DOUBT,
            f"{withdrawal.reference}#{new_token()}",
            customer_id=withdrawal.customer_id,
            reference=withdrawal.reference,
            why="by_hand",
            not_paid_by=by.id,
            reason=reason,
        )
    about = {"verdict": WithdrawalState.FAILED, "reason": reason}
    audit.record(
        Event.FIRST_APPROVAL, by, customer_id=withdrawal.customer_id, reference=withdrawal.reference, terms=about
    )
    return False


def _takes_two(withdrawal: Withdrawal, by: User) -> bool:
    """No provider vouches for a payout by hand: only its taker knows that the transfer was never made."""
    is_own_and_unmade = withdrawal.state is WithdrawalState.SENDING and withdrawal.taken_by_id == by.id
    return approval.needs_two(withdrawal) or (withdrawal.provider == BANK and not is_own_and_unmade)
