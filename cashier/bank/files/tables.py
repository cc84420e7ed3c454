"""Reading a bank's CSV statement, or the same table saved as a workbook, and checking that it adds up."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from flask_babel import gettext as _

from cashier.bank.files.cells import PENDING, CellReader
from cashier.bank.files.contents import StatementFile, only_number, require_rupiah
from cashier.bank.files.layouts import LAYOUTS, Cells, Columns, Layout
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.core.periods import today
from cashier.gateways.bank.parties import party_in
from cashier.gateways.bank.statement import BankLine, BankStatement
from cashier.gateways.headers import HEAD_ROWS
from cashier.parsing.sheets import Row
from cashier.parsing.text import loose_key

# The titles and footers of BCA's two layouts: `Saldo Awal : 1,000.00` and `Starting Balance,=,1000.00`.
FACTS = {
    spelling: name
    for name, spellings in {
        "number": "norekening nomorrekening accountno accountnumber",
        "holder": "nama name",
        "period": "periode period",
        "currency": "kodematauang matauang currency currencycode",
        "opening": "saldoawal startingbalance openingbalance",
        "credits": "mutasikredit kredit credit totalcredit totalcredits",
        "debits": "mutasidebet debet debit totaldebit totaldebits",
        "closing": "saldoakhir endingbalance closingbalance",
    }.items()
    for spelling in spellings.split()
}
PERIOD = re.compile(r"(.+?)\s+(?:-|–|s/d)\s+(.+)")
ROUNDED_NUMBER = re.compile(r"[1-9](?:[.,][0-9]{1,15})?E\+?[0-9]{1,2}", re.IGNORECASE)
UNDATED = date.max


class _Row(NamedTuple):
    number: int
    line: BankLine
    balance_sen: int | None  # a small int, because a long file keeps every row until it has been checked


def read(rows: Iterator[Row]) -> StatementFile:
    cells, facts = CellReader(), dict[str, list[str]]()
    layout, columns = _read_to_header(rows, facts)
    period = _period(facts, cells)
    cells.period_end = period[1] if period else None
    numbers = {_number(facts["number"][0])} if "number" in facts else set()
    require_rupiah(facts.get("currency", [None])[0])
    table = _oldest_first(list(_read_rows(rows, layout, columns, cells, facts, numbers)))
    opening = _checked_opening(table)
    if layout.has_footer:
        opening = _check_footer([row.line for row in table], opening, facts, cells)
    lines = [row.line for row in table if row.line.day != UNDATED]
    pending = [row.line for row in table if row.line.day == UNDATED]
    first_day, last_day = _days(lines, period, has_pending=bool(pending))
    # A file does not say when it was downloaded, so the day of its last line may not have ended.
    whole_through = (lines[-1].day if lines else first_day) - timedelta(days=1)
    statement = BankStatement(first_day, last_day, whole_through, opening, lines)
    return StatementFile(layout.name, layout.bank, only_number(numbers - {""}), statement, pending)


def has_header(head: list[list[str]]) -> bool:
    return any(layout.columns(row) for row in head for layout in LAYOUTS)


def _read_to_header(rows: Iterator[Row], facts: dict[str, list[str]]) -> tuple[Layout, Columns]:
    for _count, (_number, row) in zip(range(HEAD_ROWS), rows, strict=False):
        for layout in LAYOUTS:
            if columns := layout.columns(row):
                return layout, columns
        _note_fact(row, facts)
    raise Refused(
        _(
            "This is not a statement that Kasir can read. It reads MT940, and the CSV files of %(layouts)s, "
            "with the bank's own header row.",
            layouts=", ".join(layout.name for layout in LAYOUTS),
        )
    )


def _note_fact(row: list[str], facts: dict[str, list[str]]) -> bool:
    """Store a title's or footer's values. Return True if the row was one of those."""
    label, _colon, value = row[0].partition(":")
    if name := FACTS.get(loose_key(label)):
        facts[name] = [cell for cell in (value.strip(), *row[1:]) if cell not in ("", "=", ":")] or [""]
    return name is not None


def _number(cell: str) -> str:
    """Return the account number, which a spreadsheet may have rounded to something like 1.23E+12."""
    if ROUNDED_NUMBER.fullmatch(cell):
        return cell.replace(",", ".")
    digits = re.sub(r"[ '.-]", "", cell.removesuffix(".0"))
    if digits and not digits.isdecimal():
        raise Refused(_("“%(text)s” is not an account number. Upload the file as the bank gave it.", text=cell[:40]))
    return digits


def _period(facts: dict[str, list[str]], cells: CellReader) -> tuple[date, date] | None:
    if "period" not in facts:
        return None
    text = facts["period"][0]
    try:
        first, last = map(cells.day, found.groups() if (found := PERIOD.fullmatch(text)) else ())
    except (ValueError, OverflowError):
        raise Refused(_("The statement's period, “%(text)s”, cannot be read.", text=text[:60])) from None
    return first, last


def _read_rows(
    rows: Iterator[Row],
    layout: Layout,
    columns: Columns,
    cells: CellReader,
    facts: dict[str, list[str]],
    numbers: set[str],
) -> Iterator[_Row]:
    last_day, follows_header, number_cells = date.min, False, set[str]()
    for number, row in rows:
        if row[0][:1].isalpha():
            if layout.columns(row):
                follows_header = True
                continue
            if layout.has_footer and _note_fact(row, facts):
                continue
        try:
            named = layout.cells(row, columns)
        except (ValueError, LookupError):
            raise Refused(
                _("Row %(row)s does not have the columns of a %(layout)s statement.", row=number, layout=layout.name)
            ) from None
        read_row = _read_row(number, named, layout, cells)
        # With no running balance, nothing else would show that two joined downloads overlap.
        if follows_header and read_row.balance_sen is None and read_row.line.day <= last_day:
            raise Refused(_("Another download starts at row %(row)s. Upload each file by itself.", row=number))
        last_day, follows_header = read_row.line.day, False
        number_cells.add(named.number)
        if read_row.line.amount:
            yield read_row
    numbers.update(map(_number, number_cells))


def _read_row(number: int, named: Cells, layout: Layout, cells: CellReader) -> _Row:
    require_rupiah(named.currency)
    try:
        day, at = (UNDATED, None) if named.date.strip("'").upper() in PENDING else cells.day_and_time(named.date)
    except (ValueError, OverflowError):
        message = _(
            "Row %(row)s: “%(text)s” is not a past date with the day before the month.",
            row=number,
            text=named.date[:40],
        )
        raise Refused(message) from None
    credit, debit = _amount(named.credit, number, cells), _amount(named.debit, number, cells)
    if (credit and debit) or credit < 0 or debit < 0 or not (credit or debit or (named.credit and named.debit)):
        raise Refused(_("Row %(row)s must have either a credit or a debit, with no minus sign.", row=number))
    amount = credit or -debit
    balance = _amount(named.balance, number, cells) if named.balance else None
    if named.balance_before and balance is not None:
        _require_balance(number, _amount(named.balance_before, number, cells) + amount, balance)
    words = named.description if named.bank_words is None else named.bank_words
    party = party_in(layout.bank, words, is_credit=amount > 0, ends_with_name=layout.note_comes_first)
    line = BankLine(day, amount, at, named.description, *party)
    return _Row(number, line, None if balance is None else int(balance * 100))


def _amount(cell: str, number: int, cells: CellReader) -> Decimal:
    try:
        return cells.amount(cell)
    except ValueError:
        raise Refused(_("Row %(row)s: “%(text)s” is not an amount.", row=number, text=cell[:40])) from None


def _oldest_first(table: list[_Row]) -> list[_Row]:
    """Reverse a file that runs newest first, because the place of equal lines is counted from the oldest."""
    if len(table) > 1 and _runs_backwards(table):
        table.reverse()
    for earlier, later in pairwise(table):
        if later.line.day < earlier.line.day:
            raise Refused(_("Row %(row)s is out of date order. Upload the file as the bank gave it.", row=later.number))
    return table


def _runs_backwards(table: Sequence[_Row]) -> bool:
    first, last = table[0].line, table[-1].line
    if first.day != last.day:
        return first.day > last.day
    if table[0].balance_sen is not None:
        return not _balances_follow(table) and _balances_follow(table[::-1])
    return bool(first.at and last.at and first.at > last.at)


def _balances_follow(table: Sequence[_Row]) -> bool:
    return all((one.balance_sen or 0) + 100 * after.line.amount == after.balance_sen for one, after in pairwise(table))


def _checked_opening(table: Sequence[_Row]) -> Decimal | None:
    """Check every running balance, and return the balance before the first row."""
    opening, moved = None, Decimal(0)
    for row in table:
        moved += row.line.amount
        if row.balance_sen is not None:
            balance = Decimal(row.balance_sen).scaleb(-2)
            if opening is None:
                opening = balance - moved
            _require_balance(row.number, opening + moved, balance)
    return opening


def _require_balance(number: int, expected: Decimal, shown: Decimal) -> None:
    if expected != shown:
        raise Refused(
            _(
                "Row %(row)s shows a balance of %(shown)s, but the rows add up to %(expected)s. "
                "A row is missing or has been changed. Download the statement again.",
                row=number,
                shown=rupiah(shown),
                expected=rupiah(expected),
            )
        )


def _check_footer(
    lines: Sequence[BankLine], opening: Decimal | None, facts: dict[str, list[str]], cells: CellReader
) -> Decimal:
    """Return the opening balance. The footer may count the pending rows or leave them out."""
    labels = {
        "opening": _("opening balance"),
        "credits": _("total of credits"),
        "debits": _("total of debits"),
        "closing": _("closing balance"),
    }
    try:
        said = {name: cells.amount(facts[name][0]) for name in labels}
        counts = {name: int(cells.amount(facts[name][1])) for name in ("credits", "debits") if facts[name][1:]}
    except (KeyError, ValueError):
        message = _("The totals at the end of the statement are missing or unreadable. Download the statement again.")
        raise Refused(message) from None
    start = said["opening"] if opening is None else opening
    readings = [_totals(lines, start), _totals([line for line in lines if line.day != UNDATED], start)]
    for name, label in labels.items():
        if all(said[name] != sums[name] for sums, _counts in readings):
            raise Refused(
                _(
                    "The statement's %(total)s is %(said)s, but its rows give %(found)s. Download it again.",
                    total=label,
                    said=rupiah(said[name]),
                    found=rupiah(readings[0][0][name]),
                )
            )
    if not any(counts.items() <= counted.items() for _sums, counted in readings):
        raise Refused(_("The statement's totals count a different number of rows than it has. Download it again."))
    return start


def _totals(lines: Sequence[BankLine], opening: Decimal) -> tuple[dict[str, Decimal], dict[str, int]]:
    credits = [line.amount for line in lines if line.amount > 0]
    debits = [-line.amount for line in lines if line.amount < 0]
    money_in, money_out = sum(credits, Decimal(0)), sum(debits, Decimal(0))
    sums = {"opening": opening, "credits": money_in, "debits": money_out, "closing": opening + money_in - money_out}
    return sums, {"credits": len(credits), "debits": len(debits)}


def _days(lines: Sequence[BankLine], period: tuple[date, date] | None, *, has_pending: bool) -> tuple[date, date]:
    days = [lines[0].day, lines[-1].day] if lines else []
    if period:
        first, last = period
        if not timedelta(0) <= last - first <= timedelta(days=366) or first > today() or (days and days[0] < first):
            raise Refused(_("The statement's period does not fit its rows. Download the statement again."))
        days += [first, min(last, today())]
    if not days and not has_pending:
        raise Refused(_("This statement has no lines."))
    return min(days, default=today()), max(days, default=today())
