"""The alarms of the bank accounts: a feed that has stopped, and a book that differs from its statement."""

from cashier.bank import accounts, coverage, feed, labels
from cashier.bank.comparing import FEED_IS_LIVE_FOR
from cashier.controls import alarms
from cashier.core.times import now
from cashier.db.transactions import transaction
from models.alarms import AlarmKind


def check() -> None:
    with transaction():
        for account in accounts.all_accounts():
            about = (labels.account_name(account), f"/admin/bank/{account.id}")
            has_stopped = (
                feed.is_fed(account) and now() - (account.feed_read_at or account.created_at) > FEED_IS_LIVE_FOR
            )
            alarms.raise_while(has_stopped, AlarmKind.BANK_FEED_FAILING, *about, error=account.feed_error)
            differs = bool(coverage.book_and_statement(account).difference or coverage.missing_days(account))
            alarms.raise_while(differs, AlarmKind.BANK_BOOK_DIFFERS, *about)
