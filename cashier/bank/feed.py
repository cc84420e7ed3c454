"""Reading an account's balance and statement from its bank. What the bank's API says is trusted."""

import logging
from datetime import date, timedelta
from typing import cast

from flask import current_app
from sqlalchemy import func, select

from cashier.bank import accounts, recording
from cashier.core.periods import today
from cashier.core.times import now
from cashier.db.transactions import lock, transaction
from cashier.gateways.bank.bca import DAYS_KEPT, BcaFeed
from cashier.gateways.provider import ProviderError
from models.bank import BankAccount, BankDay
from models.base import db

log = logging.getLogger(__name__)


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
    feed, new = cast(BcaFeed, gateway()), 0
    with transaction():
        account = db.session.get_one(BankAccount, account_id)
        number, first_day = account.number, _first_day_to_read(account)
    try:
        for statement in feed.statements(number, first_day, today()):
            with transaction():
                new += recording.record(db.session.get_one(BankAccount, account_id), statement, None)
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


def _first_day_to_read(account: BankAccount) -> date:
    """Go back over the days on which a line can still move, and over any outage that the bank still remembers."""
    if account.start_day is None:
        return today()
    its_whole_days = (BankDay.bank_account_id == account.id, BankDay.is_from_feed, BankDay.is_whole)
    read_through = db.session.scalar(select(func.max(BankDay.day)).where(*its_whole_days)) or account.start_day
    oldest_kept = today() - timedelta(days=DAYS_KEPT - 1)
    return min(max(read_through - recording.NEARBY, account.start_day, oldest_kept), today())
