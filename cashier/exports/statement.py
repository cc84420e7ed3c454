"""A customer's statement: for each account and wallet, its opening balance, its movements and its closing balance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from heapq import merge
from operator import itemgetter
from typing import NamedTuple

from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import ColumnElement, func, select, true

from cashier.accounting import trading
from cashier.accounting.trading import CHANGE_OF_BALANCE, Kind
from cashier.accounts.binding import denomination_of
from cashier.core.periods import Period
from cashier.core.times import WIB, now
from cashier.db.transactions import transaction
from cashier.exports.batches import in_batches
from cashier.exports.files import Cell, Sheet
from cashier.history import labels
from cashier.wallets.labels import name_of
from models.accounts import Account, AccountType, Keeper
from models.base import db
from models.ledger import Entry
from models.policy import currency_of

ZERO = Decimal(0)
DESCRIPTIONS = {
    Kind.TRADING: _l("Trading result"),
    Kind.ADJUSTMENT: _l("Adjustment by the broker"),
    Kind.BROUGHT_FORWARD: _l("Earlier balance and trading on MT5"),
    Kind.UNEXPLAINED: _l("Other change on MT5"),
    Kind.SINCE_CLOSE: _l("Trading and other changes on MT5, not yet itemised"),
}


@dataclass(frozen=True)
class Summary:
    account_id: int
    name: str
    is_on_mt5: bool
    currency: str
    opening: Decimal
    money_in: Decimal
    money_out: Decimal
    on_mt5: Sequence[trading.Change]  # in the period
    read_at: datetime | None  # when the balance was last read from MT5 before the period's end

    @property
    def closing(self) -> Decimal:
        return self.opening + self.money_in - self.money_out + sum(change.amount for change in self.on_mt5)

    @property
    def other_totals(self) -> dict[str, Decimal]:
        """Return the totals of the changes on MT5, by description. Once MT5 has been read, trading is always listed."""
        totals = {Kind.TRADING: ZERO} if self.read_at else {}
        for change in self.on_mt5:
            totals[change.kind] = totals.get(change.kind, ZERO) + change.amount
        return {str(DESCRIPTIONS[kind]): totals[kind] for kind in Kind if kind in totals}

    @property
    def note(self) -> str | None:
        if not self.is_on_mt5:
            return None
        if self.read_at is None:
            return str(_("Kasir has no balance from MT5 for this period, so these figures leave out trading."))
        time = f"{self.read_at.astimezone(WIB):%d-%m-%Y %H:%M}"
        note = _(
            "Trading is counted up to %(time)s WIB. Open positions and credit are not part of the balance.", time=time
        )
        return str(note)


class Line(NamedTuple):
    at: datetime
    description: str
    reference: str | None
    amount: Decimal | None
    balance: Decimal


def _entries_of(account_id: int, is_on_mt5: bool) -> tuple[ColumnElement[bool], ...]:
    return Entry.account_id == account_id, trading.MOVED_ON_MT5 if is_on_mt5 else true()


def summaries(customer_id: int, period: Period) -> list[Summary]:
    """Return a summary of every account that had held money by the period's end, including deleted accounts."""
    its_accounts = select(Account).where(Account.customer_id == customer_id, Account.type != AccountType.DEMO)
    with transaction():
        accounts = db.session.scalars(its_accounts.order_by(Account.id)).all()
        return [summary for account in accounts for summary in _summaries_of(account, period)]


def _summaries_of(account: Account, period: Period) -> Iterator[Summary]:
    """Yield a summary for each currency that the account has had."""
    is_on_mt5, is_before = account.keeper is Keeper.MT5, Entry.created_at < period.start
    parts = (is_before, ~is_before & (CHANGE_OF_BALANCE > 0), ~is_before & (CHANGE_OF_BALANCE < 0))
    sums = select(Entry.currency, *(func.coalesce(func.sum(CHANGE_OF_BALANCE).filter(part), 0) for part in parts))
    query = sums.where(*_entries_of(account.id, is_on_mt5), Entry.created_at < period.end).group_by(Entry.currency)
    moved = {currency: amounts for currency, *amounts in db.session.execute(query)}
    for currency in sorted({*moved, *([currency_of(denomination_of(account))] if is_on_mt5 else [])}):
        changes, read_times = trading.changes(account, currency) if is_on_mt5 else ([], [])
        changes = [change for change in changes if change.at < period.end]
        if currency in moved or changes:
            opening, gained, lost = moved.get(currency, (ZERO, ZERO, ZERO))
            opening += sum(change.amount for change in changes if change.at < period.start)
            in_period = [change for change in changes if change.at >= period.start]
            read_at = max((at for at in read_times if at < period.end), default=None)
            yield Summary(
                account.id, name_of(account), is_on_mt5, currency, opening, gained, abs(lost), in_period, read_at
            )


def lines(summary: Summary, period: Period) -> Iterator[Line]:
    query = select(Entry.created_at, Entry.step, Entry.cause, CHANGE_OF_BALANCE).where(
        *_entries_of(summary.account_id, summary.is_on_mt5),
        Entry.currency == summary.currency,
        period.holds(Entry.created_at),
    )
    in_kasir = (
        (at, labels.flow(step), reference, amount) for at, step, reference, amount in in_batches(query, Entry.id)
    )
    on_mt5 = ((c.at, str(DESCRIPTIONS[c.kind]), f"#{c.ticket}" if c.ticket else None, c.amount) for c in summary.on_mt5)
    balance = summary.opening
    yield Line(period.start, _("Opening balance"), None, None, balance)
    for at, description, reference, amount in merge(in_kasir, on_mt5, key=itemgetter(0)):
        balance += amount
        yield Line(at, description, reference, amount, balance)
    yield Line(min(period.end - timedelta(seconds=1), now()), _("Closing balance"), None, None, balance)


def statement(customer_id: int, period: Period) -> Sheet:
    def rows() -> Iterator[Sequence[Cell]]:
        for summary in summaries(customer_id, period):
            lacks_trading = summary.is_on_mt5 and summary.read_at is None
            name = _("%(account)s (without trading results)", account=summary.name) if lacks_trading else summary.name
            yield from ((name, *line, summary.currency) for line in lines(summary, period))

    header = [_("Account"), _("Time (WIB)"), _("Description"), _("Reference"), _("Amount"), _("Balance"), _("Currency")]
    return Sheet(_("Statement"), header, rows())
