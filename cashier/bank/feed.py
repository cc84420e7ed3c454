"""Reading an account's balance and statement from its bank. What the bank's API says is trusted."""

import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from typing import cast

from flask import current_app
from sqlalchemy import func, select

from cashier.bank import accounts, recording, twins
from cashier.core.periods import today
from cashier.core.times import now
from cashier.db.transactions import lock, transaction
from cashier.gateways.bank.bca import DAYS_KEPT, BcaFeed, DaysTooLong
from cashier.gateways.bank.statement import BankStatement
from cashier.gateways.provider import ProviderError
from models.bank import BankAccount, BankDay
from models.base import db

log = logging.getLogger(__name__)

MOST_TRIES = 5


def gateway() -> BcaFeed | None:
    """Return this process's feed, which keeps its token, or None without credentials."""
    if "bank_feed" not in current_app.extensions:
        current_app.extensions["bank_feed"] = BcaFeed.from_environment()
    return cast(BcaFeed | None, current_app.extensions["bank_feed"])


def is_fed(account: BankAccount) -> bool:
    feed = gateway()
    return feed is not None and feed.reads(account.bank, account.number)


def fed_accounts() -> list[BankAccount]:
    return list(filter(is_fed, accounts.all_accounts()))


def read_all() -> None:
    with transaction():
        account_ids = [account.id for account in fed_accounts()]
    for account_id in account_ids:
        try:
            read(account_id)
        except ProviderError as error:
            log.warning("the bank feed failed: %s", error)


def read(account_id: int) -> int:
    """Record what is new, and return the number of new lines. A ProviderError is stored for staff, and raised."""
    feed = cast(BcaFeed, gateway())
    with transaction():
        account = db.session.get_one(BankAccount, account_id)
        number, first_day = account.number, _first_day_to_read(account)
    try:
        new = _record_statements(account_id, lambda: feed.statements(number, first_day, today()))
        balance = feed.balance(number)
    except ProviderError as error:
        with transaction():
            lock(BankAccount, account_id).feed_error = str(error)
        raise
    with transaction():
        account = lock(BankAccount, account_id)
        account.feed_read_at, account.feed_error = now(), None
        recording.record_balance(account, balance, now())
    return new


def _record_statements(account_id: int, ask: Callable[[], Iterable[BankStatement]]) -> int:
    """Record the bank's statements.

    If lines were recorded while the bank answered, ask again: the older answer would make them seem to vanish.
    """
    new = 0
    for _ in range(MOST_TRIES):
        with transaction():
            version = recording.version()
        try:
            for statement in ask():
                with transaction():
                    recording.lock_lines()
                    if recording.version() != version:
                        break
                    new += recording.record(db.session.get_one(BankAccount, account_id), statement, None)
                    version = recording.version()
            else:
                return new
        except DaysTooLong as error:
            if not _are_whole(account_id, error.days):
                raise
            return new
    raise ProviderError("other statements kept being recorded while the bank answered")


def _are_whole(account_id: int, days: Sequence[date]) -> bool:
    with transaction():
        known = [db.session.get(BankDay, (account_id, day)) for day in days]
        return all(day and day.is_whole for day in known)


def _first_day_to_read(account: BankAccount) -> date:
    """Return the first day to read.

    It covers the days on which a line can still move, and any outage that the bank still has lines for.
    """
    if account.start_day is None:
        return today()
    its_whole_days = (BankDay.bank_account_id == account.id, BankDay.is_from_feed, BankDay.is_whole)
    read_through = db.session.scalar(select(func.max(BankDay.day)).where(*its_whole_days)) or account.start_day
    oldest_kept = today() - timedelta(days=DAYS_KEPT - 1)
    return min(max(read_through - twins.NEARBY, account.start_day, oldest_kept), today())
