"""Advisory locks on things that have no row.

They last until commit. Customers' locks are in cashier.db.transactions.
"""

from enum import IntEnum, unique

from sqlalchemy import func, select

from models.base import db


@unique
class Lock(IntEnum):
    """The first half of a two-part advisory key. A customer's key has one part, so it cannot clash with these."""

    EMAIL = 1
    TEAM = 2
    SERVERS = 3
    CLIENT_IMPORT = 4
    ALERTS = 5
    RECONCILIATION = 6
    LONE_APPROVER = 7
    BANK_LINES = 15
    TRANSFER_CODES = 16
    MONTH_END = 20  # the trigger that dates ledger entries takes it too, by this number
    CLOSE = 21
    API_KEYS = 30
    EXTERNAL_ID = 41
    CREDIT_BATCH = 42
    EVENTS = 31
    EVENT_ENDPOINTS = 32


def acquire(lock: Lock, name: str = "") -> None:
    db.session.execute(select(func.pg_advisory_xact_lock(lock.value, func.hashtext(name))))


def try_to_acquire(lock: Lock) -> bool:
    """Acquire the lock without waiting. Return False if another transaction has it."""
    return db.session.scalars(select(func.pg_try_advisory_xact_lock(lock.value, func.hashtext("")))).one() is True
