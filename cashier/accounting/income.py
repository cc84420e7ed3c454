"""What the broker earned and spent in a period, in rupiah. It is the journal's totals, so the two always agree."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from cashier.accounting import journal, valuation
from cashier.core.periods import Period
from cashier.db.transactions import transaction
from models.ledger import Book

OF_THE_CASHIER = (journal.SPREAD, Book.FEES, Book.PROVIDER_FEES, Book.VAT, journal.REALISED, journal.UNREALISED)
OTHER_RESULTS = (
    Book.INVESTMENT_RESULTS,
    Book.ADJUSTMENTS,
    Book.WRITE_OFFS,
    Book.BANK_CHARGES,
    Book.BANK_INTEREST,
    Book.BANK_TAX,
)


@dataclass(frozen=True)
class Income:
    """A period's income, by account of the journal. A cost is negative."""

    cashier_idr: dict[str, Decimal]
    other_idr: dict[str, Decimal]
    without_a_rate: dict[tuple[str, str], Decimal]  # by account and currency

    @property
    def total_idr(self) -> Decimal:
        return sum(self.cashier_idr.values(), Decimal(0))


def of(period: Period) -> Income:
    valuation.refresh()
    with transaction():
        postings = journal.postings(period)
    earned: dict[str, Decimal] = defaultdict(Decimal)
    without_a_rate: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for posting in postings:
        for account, sign in ((posting.credit, 1), (posting.debit, -1)):
            if posting.amount_idr is not None:
                earned[account] += sign * posting.amount_idr
            elif account in (*OF_THE_CASHIER, *OTHER_RESULTS):
                without_a_rate[account, posting.currency] += sign * (posting.amount or 0)
    cashier_idr = {str(account): earned[account] for account in OF_THE_CASHIER}
    return Income(cashier_idr, {a: earned[a] for a in OTHER_RESULTS if earned[a]}, dict(without_a_rate))
