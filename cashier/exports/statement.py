"""A customer's statement: for each account and wallet, its opening balance, its entries and its closing balance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import func, select

from cashier.core.periods import Period
from cashier.core.times import now
from cashier.exports.batches import in_batches, read
from cashier.exports.books import CHANGE_OF_BALANCE
from cashier.exports.files import Cell, Sheet
from cashier.history import labels
from cashier.wallets.labels import name_of
from models.accounts import Account, Keeper
from models.ledger import Entry


@dataclass(frozen=True)
class Summary:
    account_id: int
    name: str
    is_on_mt5: bool
    currency: str
    opening: Decimal
    money_in: Decimal
    money_out: Decimal

    @property
    def closing(self) -> Decimal:
        return self.opening + self.money_in - self.money_out


def summaries(customer_id: int, period: Period) -> list[Summary]:
    """Of every account that had held money by the period's end, deleted ones too."""
    is_before = Entry.created_at < period.start
    parts = (is_before, ~is_before & (CHANGE_OF_BALANCE > 0), ~is_before & (CHANGE_OF_BALANCE < 0))
    sums = (func.coalesce(func.sum(CHANGE_OF_BALANCE).filter(part), 0) for part in parts)
    query = (
        select(Account.id, Account.type, Account.login, Account.denomination, Account.keeper, Entry.currency, *sums)
        .join(Entry, Entry.account_id == Account.id)
        .where(Account.customer_id == customer_id, Entry.created_at < period.end)
        .group_by(Account.id, Entry.currency)
        .order_by(Account.id, Entry.currency)
    )
    found = []
    for account_id, its_type, login, denomination, keeper, currency, opening, gained, lost in read(query):
        name = name_of(Account(type=its_type, login=login, denomination=denomination))
        found.append(Summary(account_id, name, keeper is Keeper.MT5, currency, opening, gained, abs(lost)))
    return found


def statement(customer_id: int, period: Period) -> Sheet:
    def rows() -> Iterator[Sequence[Cell]]:
        for summary in summaries(customer_id, period):
            name = (
                _("%(account)s (without trading results)", account=summary.name) if summary.is_on_mt5 else summary.name
            )
            balance, currency = summary.opening, summary.currency
            yield name, period.start, _("Opening balance"), None, None, balance, currency
            entries = select(Entry.created_at, Entry.step, Entry.cause, CHANGE_OF_BALANCE).where(
                Entry.account_id == summary.account_id, Entry.currency == currency, period.holds(Entry.created_at)
            )
            for at, step, reference, change in in_batches(entries, Entry.id):
                balance += change
                yield name, at, labels.flow(step), reference, change, balance, currency
            yield (
                name,
                min(period.end - timedelta(seconds=1), now()),
                _("Closing balance"),
                None,
                None,
                balance,
                currency,
            )

    header = [_("Account"), _("Time (WIB)"), _("Description"), _("Reference"), _("Amount"), _("Balance"), _("Currency")]
    return Sheet(_("Statement"), header, rows())
