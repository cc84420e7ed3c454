"""Stamping orders that have ended by the clock alone, so that a reader of the changes learns of it."""

from datetime import timedelta
from typing import Any

from sqlalchemy import func, select, text, update

from cashier.db.transactions import is_in, run, transaction
from models.bank_transfers import BankTransfer
from models.base import EXPIRY_UNSTAMPED, db
from models.deposits import LONGEST_ISSUING, Deposit, DepositState

BATCH = 500
MARGIN = timedelta(seconds=5)  # a web process whose clock is behind must not read the stamped order as still waiting


def stamp() -> bool:
    """Stamp one batch of expired orders, and of deposits abandoned while issuing. Return True if more may remain."""
    a_moment_ago = func.now() - MARGIN
    counts = [
        _stamp(order, text(EXPIRY_UNSTAMPED), order.expires_at < a_moment_ago) for order in (Deposit, BankTransfer)
    ]
    abandoned_at = Deposit.created_at + LONGEST_ISSUING
    is_unstamped = (Deposit.state == DepositState.ISSUING, Deposit.updated_at < abandoned_at)
    return BATCH in (*counts, _stamp(Deposit, *is_unstamped, abandoned_at < a_moment_ago))


def _stamp(model: Any, *where: Any) -> int:
    """Skip a locked row, so that this never holds up a payment and needs no customer's lock."""
    with transaction():
        ended = select(model.id).where(*where).limit(BATCH).with_for_update(skip_locked=True, key_share=True)
        if ids := db.session.scalars(ended).all():
            run(update(model).where(is_in(model.id, ids)).values(updated_at=func.clock_timestamp()))
    return len(ids)
