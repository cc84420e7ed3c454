"""What the ledger says of a period: its fees, its trial balance, and the client money owed at its end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby

from flask_babel import gettext as _
from flask_babel import pgettext
from sqlalchemy import case, func, select, text, true

from cashier.core.periods import Period
from cashier.core.times import now
from cashier.exports.batches import in_batches, read
from cashier.exports.files import Cell, Sheet
from cashier.history import labels
from cashier.monitoring.alarm_labels import provider_label
from models.accounts import Account, Keeper
from models.desk import IS_FEE
from models.ledger import Book, Entry
from models.users import User

ZERO = Decimal(0)
FEE_BOOKS = (Book.FEES, Book.PROVIDER_FEES, Book.VAT)
OWED_OUTSIDE_ACCOUNTS = (Book.TRANSIT, Book.INVESTED, Book.SUSPENSE, Book.DEBT)
CHANGE_OF_BALANCE = case((Entry.credit == Book.CUSTOMER, Entry.amount), else_=-Entry.amount)

Rows = Iterator[Sequence[Cell]]


def fees(period: Period) -> Sheet:
    columns = (Entry.created_at, Entry.cause, Entry.provider, Entry.debit, Entry.credit, Entry.amount, Entry.currency)
    query = select(*columns).where(text(IS_FEE), period.holds(Entry.created_at))
    names = {book: labels.book(book) for book in FEE_BOOKS}

    def rows() -> Rows:
        for at, cause, provider, debit, credit, amount, currency in in_batches(query, Entry.created_at, Entry.id):
            for book, earned in ((credit, amount), (debit, -amount)):
                if book in names:
                    yield at, cause, names[book], provider, earned, currency

    header = [
        _("Time (WIB)"),
        _("Reference"),
        _("Kind"),
        _("Provider"),
        _("Earned (a cost is negative)"),
        _("Currency"),
    ]
    return Sheet(_("Fees"), header, rows())


def _sums(period: Period) -> dict[tuple[str, Book, str], list[Decimal]]:
    """Opening balance, debits and credits by currency, book and provider. One statement, so that they balance."""
    is_before = (Entry.created_at < period.start).label("is_before")
    groups = (Entry.currency, Entry.debit, Entry.credit, Entry.provider, is_before)
    query = select(*groups, func.sum(Entry.amount)).where(Entry.created_at < period.end).group_by(*groups)
    sums: dict[tuple[str, Book, str], list[Decimal]] = defaultdict(lambda: [ZERO] * 3)
    for currency, debit, credit, provider, before, amount in read(query):
        for book, sign, place in ((debit, 1, 1), (credit, -1, 2)):
            line = sums[currency, book, provider if book is Book.PROVIDER else ""]
            line[0 if before else place] += sign * amount if before else amount
    return sums


def trial_balance(period: Period) -> Sheet:
    def rows() -> Rows:
        for currency, lines in groupby(sorted(_sums(period).items()), key=lambda line: line[0][0]):
            totals = [ZERO] * 6
            for (_currency, book, provider), (opening, debits, credits) in lines:
                closing = opening + debits - credits
                amounts = [
                    max(ZERO, opening),
                    max(ZERO, -opening),
                    debits,
                    credits,
                    max(ZERO, closing),
                    max(ZERO, -closing),
                ]
                totals = [total + amount for total, amount in zip(totals, amounts, strict=True)]
                yield currency, labels.book(book), provider_label(provider), *amounts
            yield currency, _("Total"), None, *totals

    sides = pgettext("ledger", "Debit"), pgettext("ledger", "Credit")
    stages = _("Opening balance"), _("In the period"), _("Closing balance")
    header = [_("Currency"), _("Book"), _("Provider"), *(f"{stage}: {side}" for stage in stages for side in sides)]
    return Sheet(_("Trial balance"), header, rows())


def client_money(period: Period) -> Sheet:
    """For an account that MT5 keeps, the ledger knows only net transfers, so MT5's last reading stands beside it."""
    balance = func.sum(CHANGE_OF_BALANCE)
    its_entries = (Entry.account_id == Account.id, Entry.created_at < min(period.end, now()))
    held = select(Entry.currency, balance.label("balance")).where(*its_entries).group_by(Entry.currency).lateral()
    columns = (
        Account.keeper,
        User.legal_name,
        User.email,
        Account.type,
        Account.login,
        held.c.currency,
        held.c.balance,
    )
    query = (
        select(*columns, Account.mt5_balance, Account.mt5_read_at)
        .select_from(Account)
        .join(Account.customer)
        .join(held, true())
    )
    kinds = {Keeper.KASIR: _("Balance kept by Kasir"), Keeper.MT5: _("Net transfers to MT5")}

    def rows() -> Rows:
        totals: dict[str, Decimal] = defaultdict(Decimal)
        for keeper, *whose, currency, amount, mt5_balance, read_at in in_batches(query, Account.id, held.c.currency):
            totals[currency] += amount
            if amount or mt5_balance:
                yield kinds[keeper], *whose, currency, amount, mt5_balance, read_at
        for (currency, book, _provider), (opening, debits, credits) in sorted(_sums(period).items()):
            if book in OWED_OUTSIDE_ACCOUNTS and (owed := credits - debits - opening):
                totals[currency] += owed
                yield labels.book(book), None, None, None, None, currency, owed, None, None
        for currency, total in sorted(totals.items()):
            yield _("Total"), None, None, None, None, currency, total, None, None

    header = [_("Kind"), _("Customer"), _("Email"), _("Account"), _("Login"), _("Currency")]
    header += [_("Owed in the ledger"), _("Latest balance in MT5"), _("Read from MT5 (WIB)")]
    return Sheet(_("Client money owed"), header, rows())
