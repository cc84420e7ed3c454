"""Checking the bank's side of the gap after a restore: from the feed at once, and from files when they are uploaded."""

from decimal import Decimal
from operator import itemgetter

from sqlalchemy import select

from cashier.bank import booking, feed, overdue, stray_credits
from cashier.db.transactions import transaction
from cashier.gateways.mt5 import Deal
from cashier.operation_runner.deal_search import BALANCE_ACTION
from cashier.reconciliation import restore_deals, runs
from models.base import db
from models.payments import Payment, PaymentState
from models.providers import BANK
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


def restore_late_deposits() -> None:
    """Match the lines of an uploaded statement to the deals that the check after a restore could not explain."""
    with transaction():
        strays, found = stray_credits.find(), []
        waiting = select(Payment).join(ReviewItem, ReviewItem.payment_id == Payment.id)
        waiting = waiting.where(
            Payment.state == PaymentState.SUSPENSE,
            Payment.provider.startswith(f"{BANK}-"),
            ReviewItem.resolved_at.is_(None),
            ~ReviewItem.evidence.has_key("ticket"),
        )
        for payment in db.session.scalars(waiting) if strays else ():
            if item := stray_credits.of(payment, strays):
                ticket, login, amount, comment = itemgetter("ticket", "login", "amount", "comment")(item.evidence)
                deal = Deal(int(ticket), login, BALANCE_ACTION, Decimal(amount), comment, time=0)
                found.append((int(item.cause.partition(":")[0]), deal, payment.id))
    for server_id, deal, payment_id in found:
        with transaction():
            restore_deals.restore_deposit(server_id, deal, payment_id)
