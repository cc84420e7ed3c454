"""Settling a payout on people's word. Where that takes two, the first word is a proposal on its review item."""

from sqlalchemy import func, select

from cashier import proposals, reviews
from cashier.references import new_token
from cashier.withdrawals import approval, outcomes
from models.base import db
from models.proposals import ProposalKind
from models.providers import BANK
from models.reviews import ReviewItem, ReviewKind
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState


def takes_two(withdrawal: Withdrawal, by: User, *, was_paid: bool) -> bool:
    if was_paid:  # if that is wrong, the customer is out of pocket and no later check says so
        return withdrawal.state is not WithdrawalState.PAID and withdrawal.provider != BANK
    # No provider vouches for a payout by hand: only its taker knows that the transfer was never made.
    is_own_and_unmade = withdrawal.state is WithdrawalState.SENDING and withdrawal.taken_by_id == by.id
    return approval.needs_two(withdrawal) or (withdrawal.provider == BANK and not is_own_and_unmade)


def agree(withdrawal: Withdrawal, reason: str, by: User, *, was_paid: bool) -> bool:
    """Inside the caller's transaction. True when enough people have now said so; else this word is kept."""
    terms = {"remedy": "paid" if was_paid else "not_paid"}
    item_id = _open_item_id(withdrawal)
    waiting = proposals.open_proposal(ProposalKind.REMEDY, item_id)
    seconds_it = waiting is not None and waiting.terms == terms
    if not seconds_it and not takes_two(withdrawal, by, was_paid=was_paid):
        return True
    if not item_id:  # a new cause each time, because a word that was overruled can be given again
        reviews.open_item(
            ReviewKind.PAYOUT_IN_DOUBT,
            f"{withdrawal.reference}#{new_token()}",
            customer_id=withdrawal.customer_id,
            reference=withdrawal.reference,
            why="by_hand",
            reason=reason,
        )
        item_id = _open_item_id(withdrawal)
    return proposals.agree(ProposalKind.REMEDY, item_id, withdrawal.customer_id, by, reason, **terms)


def _open_item_id(withdrawal: Withdrawal) -> int:
    """Of the oldest doubt about it, so that two people meet on one proposal. Zero when there is none."""
    return db.session.scalar(select(func.min(ReviewItem.id)).where(outcomes.is_open_doubt(withdrawal))) or 0
