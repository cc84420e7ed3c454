"""Withdrawals that staff may have paid by hand after the backup from which the database was restored.

No provider can vouch for a transfer from the broker's own bank. So each such withdrawal gets a review item, and is
neither paid nor refunded while that is open. restore_clearing.py is how staff close it.
"""

from collections.abc import Iterable

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, select

from cashier.controls import review_items, two_person
from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.db.queries import any_row
from cashier.db.transactions import is_in, lock, transaction
from models.base import db
from models.proposals import ProposalKind
from models.providers import BANK
from models.reviews import ReviewItem, ReviewKind
from models.users import User
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal

PAGE = "/admin/restored-withdrawals"
IS_OPEN_HOLD = (ReviewItem.kind == ReviewKind.MAYBE_PAID_BY_HAND) & ReviewItem.resolved_at.is_(None)


def hold_all() -> None:
    """Hold every withdrawal that staff could have paid by hand. Call it once each payout's status has been read."""
    with transaction():
        is_open = Withdrawal.state.in_((*UNSENT, *IN_FLIGHT))
        withdrawal_ids = db.session.scalars(select(Withdrawal.id).where(is_open).order_by(Withdrawal.id)).all()
    for withdrawal_id in withdrawal_ids:
        with transaction():
            withdrawal = lock(Withdrawal, withdrawal_id)
            if not _could_be_paid_by_hand(withdrawal):
                continue
            # What was proposed before the backup says nothing about the time after it.
            release(withdrawal, "restored_again", None)
            review_items.open_item(
                ReviewKind.MAYBE_PAID_BY_HAND,
                f"{withdrawal.reference}#{new_token()}",
                customer_id=withdrawal.customer_id,
                reference=withdrawal.reference,
            )


def _could_be_paid_by_hand(withdrawal: Withdrawal) -> bool:
    if withdrawal.wallet_id or withdrawal.finished_at:
        return False
    if withdrawal.state in UNSENT or withdrawal.provider == BANK:
        return True
    # A payout that failed for lack of funds left it approved again. Only one known to be on its way rules that out.
    return withdrawal.payout_id is None or withdrawal.failure_seen_at is not None


def is_held(withdrawal: Withdrawal) -> bool:
    """Return True if staff have yet to check whether the withdrawal was paid by hand before a restore."""
    return any_row(_is_its_hold(withdrawal))


def held_among(withdrawals: Iterable[Withdrawal]) -> set[str | None]:
    """Return the references of those that are held."""
    are_these = is_in(ReviewItem.reference, [withdrawal.reference for withdrawal in withdrawals])
    return set(db.session.scalars(select(ReviewItem.reference).where(IS_OPEN_HOLD, are_these)))


def require_cleared(withdrawal: Withdrawal) -> None:
    """Refuse to pay or refund a withdrawal that staff have yet to check after a restore."""
    if is_held(withdrawal):
        raise Refused(_("Staff must first check that this withdrawal has not been paid already."), status=409)


def release(withdrawal: Withdrawal, resolution: str, by: User | None, reason: str | None = None) -> None:
    """Close the withdrawal's hold, if it has one, inside the caller's transaction."""
    if is_held(withdrawal):
        review_items.close(_is_its_hold(withdrawal), resolution=resolution, by=by, reason=reason)
        two_person.drop(ProposalKind.RESTORED_WITHDRAWAL, withdrawal.id)


def _is_its_hold(withdrawal: Withdrawal) -> ColumnElement[bool]:
    return IS_OPEN_HOLD & (ReviewItem.reference == withdrawal.reference)
