"""The journal and the income statement, in rupiah."""

from collections.abc import Iterator, Sequence

from flask_babel import gettext as _
from flask_babel import pgettext

from cashier.accounting import chart_of_accounts, income, journal, valuation
from cashier.core.money import IDR
from cashier.core.periods import Period
from cashier.db.transactions import transaction
from cashier.exports.files import Cell, Sheet


def journal_lines(period: Period) -> Sheet:
    """Return the journal, with two rows for each posting under one number."""
    valuation.refresh()
    with transaction():
        postings, accounts = journal.postings(period), chart_of_accounts.accounts()

    def rows() -> Iterator[Sequence[Cell]]:
        day, number = None, 0
        for posting in postings:
            day, number = posting.day, number + 1 if posting.day == day else 1
            start = day.isoformat(), f"K{day:%Y%m%d}-{number:03}"
            late_from = posting.late_from.isoformat() if posting.late_from else None
            end = _describe(posting), posting.currency, posting.amount, late_from
            debited, credited = accounts[posting.debit], accounts[posting.credit]
            yield *start, debited.code, debited.name, posting.amount_idr, None, *end
            yield *start, credited.code, credited.name, None, posting.amount_idr, *end

    sides = (f"{side} (IDR)" for side in (pgettext("ledger", "Debit"), pgettext("ledger", "Credit")))
    header = [_("Date"), _("Journal number"), _("Account code"), _("Account name"), *sides, _("Description")]
    return Sheet(_("Journal"), [*header, _("Currency"), _("Amount"), _("Late, from the day")], rows())


def _describe(posting: journal.Posting) -> str:
    if posting.amount_idr is None:
        return str(_("No rupiah rate: value this by hand"))
    if posting.amount is not None:
        return str(_("The day's entries"))
    for result in (journal.SPREAD, journal.REALISED):
        if result in (posting.debit, posting.credit):
            return chart_of_accounts.name_of(result)
    return str(_("Revaluation at the day's last rate"))


def income_lines(period: Period) -> Sheet:
    earned, name_of = income.of(period), chart_of_accounts.name_of
    rows: list[Sequence[Cell]] = [(name_of(account), amount, IDR) for account, amount in earned.cashier_idr.items()]
    rows.append((_("Net income of the cashier"), earned.total_idr, IDR))
    rows += [(name_of(account), amount, IDR) for account, amount in earned.other_idr.items()]
    rows += [(name_of(account), amount, currency) for (account, currency), amount in earned.without_a_rate.items()]
    return Sheet(_("Income"), [_("Kind"), _("Earned (a cost is negative)"), _("Currency")], rows)
