"""The bank accounts and their feed. Every call only reads, and nothing is recorded."""

from collections.abc import Iterator

from cashier.bank import accounts, coverage, labels
from cashier.core.periods import today
from cashier.doctor.findings import Finding, attempt, failed, ok, skipped, warning
from cashier.gateways.bank.bca import BcaFeed
from cashier.gateways.settings import GatewayMisconfigured
from models.bank import BankAccount

PAGE = "/admin/bank"


def check_accounts() -> Iterator[Finding]:
    try:
        feed = BcaFeed.from_environment()
    except GatewayMisconfigured:
        yield skipped("the BCA_* settings are wrong")
        return
    known = accounts.all_accounts()
    if not known:
        yield skipped(f"no bank account is set up; add the segregated account at {PAGE}")
    for account in known:
        name = labels.account_name(account)
        if feed and feed.reads(account.bank, account.number):
            fix = "Check the BCA_* settings, the public key and IP list that BCA holds, and this host's clock."
            yield from attempt(f"reading {name}", _read(feed, account), fix)
        else:
            yield skipped(f"{name} has no feed, so its statements are uploaded as files")
        if gaps := coverage.missing_days(account):
            yield warning(f"{name} lacks {gaps[0][0]} to {gaps[0][1]}", f"Upload those days at {PAGE}.")
        elif difference := coverage.book_and_statement(account).difference:
            yield failed(f"{name} differs from its statement by IDR {difference:,.2f}", f"See {PAGE}.")


def _read(feed: BcaFeed, account: BankAccount) -> Iterator[Finding]:
    balance = feed.balance(account.number)
    count = sum(len(statement.lines) for statement in feed.statements(account.number, today(), today()))
    yield ok(f"{labels.account_name(account)} holds IDR {balance:,.2f}; lines today: {count}")
