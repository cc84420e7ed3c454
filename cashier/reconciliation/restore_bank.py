"""Covering the gap after a restore against a bank account's feed. Accounts without one wait for their next file."""

from sqlalchemy import select

from cashier.bank import booking, feed, overdue
from cashier.db.transactions import transaction
from cashier.reconciliation import runs
from models.base import db
from models.reconciliation import Run, RunKind
from models.reviews import ReviewItem, ReviewKind


def parts() -> list[tuple[RunKind, str]]:
    return [(RunKind.BANK, account.number) for account in feed.fed_accounts()]


def step(run: Run) -> bool:
    """Record and book the lines of the gap. A debit that nothing explains may be a payout that Kasir has forgotten."""
    with transaction():
        account_ids = [account.id for account in feed.fed_accounts() if account.number == run.subject]
    new = sum(feed.read(account_id) for account_id in account_ids)
    while booking.book_due():
        pass
    overdue.check()
    with transaction():
        unexplained = (ReviewItem.kind == ReviewKind.UNEXPLAINED_DEBIT, ReviewItem.resolved_at.is_(None))
        for item_id in db.session.scalars(
            select(ReviewItem.id).where(*unexplained, ReviewItem.created_at >= run.since)
        ).all():
            runs.list_finding(run, item_id, is_new=True)
        runs.note(run, checked=new, repaired=new)
    return True
