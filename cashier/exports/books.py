"""What the ledger says of a period: its fees and its trial balance, in each currency."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby

from flask_babel import gettext as _
from flask_babel import pgettext
from sqlalchemy import func, select, text

from cashier.accounting.labels import source
from cashier.core.periods import Period
from cashier.exports.batches import in_batches, read
from cashier.exports.files import Cell, Sheet
from cashier.history import labels
from models.ledger import DATED_AT, Book, Entry
from models.monitoring import IS_FEE

ZERO = Decimal(0)
FEE_BOOKS = (Book.FEES, Book.PROVIDER_FEES, Book.VAT)

Rows = Iterator[Sequence[Cell]]


def fees(period: Period) -> Sheet:
    columns = (
        DATED_AT.label("dated_at"),
        Entry.cause,
        Entry.provider,
        Entry.debit,
        Entry.credit,
        Entry.amount,
        Entry.currency,
    )
    query = select(*columns).where(text(IS_FEE), period.holds(DATED_AT))
    names = {book: labels.book(book) for book in FEE_BOOKS}

    def rows() -> Rows:
        for at, cause, provider, debit, credit, amount, currency in in_batches(query, DATED_AT, Entry.id):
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
    """Return the opening balance, debits and credits by currency, book and provider.

    They are read in one statement, so that they balance.
    """
    is_before = (period.start > DATED_AT).label("is_before")
    groups = (Entry.currency, Entry.debit, Entry.credit, Entry.provider, is_before)
    query = select(*groups, func.sum(Entry.amount)).where(period.end > DATED_AT).group_by(*groups)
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
                yield currency, labels.book(book), source(provider), *amounts
            yield currency, _("Total"), None, *totals

    sides = pgettext("ledger", "Debit"), pgettext("ledger", "Credit")
    stages = _("Opening balance"), _("In the period"), _("Closing balance")
    header = [_("Currency"), _("Book"), _("Provider"), *(f"{stage}: {side}" for stage in stages for side in sides)]
    return Sheet(_("Trial balance"), header, rows())
