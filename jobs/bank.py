"""The jobs of the segregated bank accounts."""

from cashier.bank import booking, feed, health, overdue, recording
from cashier.core.settings import settings
from cashier.db.enqueue import PAYMENTS
from cashier.reconciliation import restore_bank
from jobs.registry import job


@job("bank_feed", every_seconds=lambda: settings().sweep_seconds)
def read_feeds() -> None:
    feed.read_all()


@job(recording.BOOKING_JOB, process=PAYMENTS)
def book_lines() -> bool:
    return booking.book_due()


@job("bank_overdue", every_seconds=lambda: settings().sweep_seconds)
def check_overdue() -> None:
    restore_bank.restore_late_deposits()
    overdue.check()


@job("bank_alarms", every_seconds=300)
def check_alarms() -> None:
    health.check()
