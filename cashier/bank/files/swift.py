"""Reading an MT940 statement. The library accepts wrong totals and cut-off files, so those are checked here."""

import io
import re
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import mt940
from flask_babel import gettext as _
from mt940.options import Options

from cashier.bank.files.cells import EARLIEST_DAY, LARGEST_IDR
from cashier.bank.files.contents import StatementFile, only_number, require_rupiah
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.core.periods import today
from cashier.gateways.bank.statement import FURTHEST_AHEAD, BankLine, BankStatement

LAYOUT = "MT940"
DETAILS_WIDTH = 65
ONE_DAY = timedelta(days=1)
_PAGE_START = re.compile(r"^(?=:20:)", re.MULTILINE)
_ENVELOPE = re.compile(r"^(?:\{1:.*\{4:|-\}.*|-$)", re.MULTILINE)


class _Page(NamedTuple):
    number: str
    opened_on: date
    opening: Decimal
    closed_on: date
    closing: Decimal
    starts_a_day: bool
    ends_a_day: bool
    lines: list[BankLine]


def is_mt940(head: bytes) -> bool:
    return bool(re.search(rb"[\r\n]:25:", head) and re.search(rb"[\r\n]:60[FM]:", head))


def read(text: str) -> StatementFile:
    """Read an MT940 file. Its lines have no party yet, because the file does not say which bank wrote it."""
    pages = list(_pages(_ENVELOPE.sub("", "\n".join(text.splitlines()))))
    if not pages:
        raise unreadable()
    number = only_number({page.number for page in pages} - {""})
    if not pages[0].starts_a_day:
        raise Refused(_("This MT940 file starts in the middle of a statement. Upload it with its first page."))
    balance = pages[0].opening
    for page in pages:
        _require_equal(page.opening, balance, page.opened_on)
        balance += sum(line.amount for line in page.lines)
        _require_equal(page.closing, balance, page.closed_on)
    lines = sorted((line for page in pages for line in page.lines if line.amount), key=lambda line: line.day)
    # The opening balance is dated on the day before the statement, or on its first day.
    days = [min(pages[0].opened_on + ONE_DAY, pages[0].closed_on), pages[-1].closed_on, *(line.day for line in lines)]
    if min(days) < EARLIEST_DAY or max(days) > today() + FURTHEST_AHEAD:
        raise unreadable()
    whole_through = min(pages[-1].closed_on - (timedelta(0) if pages[-1].ends_a_day else ONE_DAY), today() - ONE_DAY)
    statement = BankStatement(min(days), max(days), whole_through, pages[0].opening, lines)
    return StatementFile(LAYOUT, None, number, statement)


def _pages(text: str) -> Iterator[_Page]:
    """Parse one page at a time, because the library's objects are large."""
    for block in _PAGE_START.split(text)[1:]:
        try:
            (parsed,) = mt940.parse_statements(io.StringIO(block), options=Options.all())
            page = _page(parsed)
        except (LookupError, ValueError, ArithmeticError, RuntimeError, AttributeError, TypeError):
            raise unreadable() from None
        yield page


def _page(parsed: Any) -> _Page:
    data = parsed.data
    opening = data.get("final_opening_balance") or data["intermediate_opening_balance"]
    closing = data.get("final_closing_balance") or data["intermediate_closing_balance"]
    require_rupiah(opening.amount.currency)
    return _Page(
        number=max(re.findall("[0-9]+", data["account_identification"]), key=len, default=""),
        opened_on=_plain(opening.date),
        opening=_checked(opening.amount.amount),
        closed_on=_plain(closing.date),
        closing=_checked(closing.amount.amount),
        starts_a_day="final_opening_balance" in data,
        ends_a_day="final_closing_balance" in data,
        lines=[_line(transaction.data) for transaction in parsed],
    )


def _line(data: dict[str, Any]) -> BankLine:
    rows = (data.get("transaction_details") or "").splitlines()
    # A full row was wrapped in the middle of a word. A shorter one ends a field.
    description = "".join(row if len(row) >= DETAILS_WIDTH else f"{row}\n" for row in rows).strip()
    return BankLine(_plain(data.get("entry_date") or data["date"]), _checked(data["amount"].amount), None, description)


def _plain(day: date) -> date:
    return date(day.year, day.month, day.day)


def _checked(amount: Decimal) -> Decimal:
    if abs(amount) >= LARGEST_IDR or amount != round(amount, 2):
        raise ValueError("not an amount of rupiah")
    return amount


def _require_equal(shown: Decimal, expected: Decimal, day: date) -> None:
    if shown != expected:
        raise Refused(
            _(
                "The balance on %(day)s is shown as %(shown)s, but the lines before it add up to %(expected)s. "
                "A line or a page is missing or has been changed.",
                day=day.strftime("%d/%m/%Y"),
                shown=rupiah(shown),
                expected=rupiah(expected),
            )
        )


def unreadable() -> Refused:
    return Refused(_("This MT940 file is cut off, or has a balance, date or amount that cannot be read."))
