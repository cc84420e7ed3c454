"""The CSV layouts of the four banks: the headings that identify each, and how one row reads."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cashier.gateways.headers import Headings

Columns = Mapping[str, int]


class Cells(NamedTuple):
    """One row's cells by their meaning, still as text."""

    date: str
    description: str
    credit: str
    debit: str
    balance: str = ""
    bank_words: str | None = None  # the description without the sender's note, where the layout keeps them apart
    number: str = ""
    currency: str = ""
    balance_before: str = ""


@dataclass(frozen=True)
class Layout:
    name: str
    bank: str
    headings: Headings
    cells: Callable[[list[str], Columns], Cells]  # raises ValueError or IndexError for a row of another shape
    has_footer: bool = False
    note_comes_first: bool = False

    def columns(self, row: list[str]) -> Columns | None:
        """Return where each column is, or None if this row is not the layout's header."""
        found = self.headings.positions_in(row)
        if len(found) < len(self.headings.required):
            return None
        # Mandiri has two columns named Description, of which the second is the note.
        return {name: places[0] for name, places in found.items()} | {"note": found["description"][-1]}


_AMOUNT_AND_SIDE = re.compile(r"(.*?)\s*(CR|DB)", re.IGNORECASE)


def _sides(amount: str, side: str) -> tuple[str, str]:
    return {"CR": (amount, ""), "DB": ("", amount)}[side.upper()]


def _bca_business(row: list[str], at: Columns) -> Cells:
    amount = _AMOUNT_AND_SIDE.fullmatch(row[at["amount"]])
    if amount is None:
        raise ValueError("neither CR nor DB")
    return Cells(row[at["date"]], row[at["description"]], *_sides(amount[1], amount[2]), row[at["balance"]])


def _bca_personal(row: list[str], at: Columns) -> Cells:
    """Split a row. Commas in a description are not quoted, so the later columns are found from the CR or DB cell."""
    side = max(place for place, cell in enumerate(row) if cell.upper() in ("CR", "DB"))
    extra = side - at["amount"] - 1
    if extra < 0:
        raise ValueError("too few cells")
    description = ", ".join(row[at["description"] : at["description"] + extra + 1])
    return Cells(row[at["date"]], description, *_sides(row[side - 1], row[side]), row[at["balance"] + extra])


def _mandiri_mcm(row: list[str], at: Columns) -> Cells:
    words, note = row[at["description"]], row[at["note"]] if at["note"] != at["description"] else ""
    description = f"{words}  {note}".strip()
    return Cells(row[at["date"]], description, row[at["credit"]], row[at["debit"]], "", words, row[at["number"]])


def _mandiri_kopra(row: list[str], at: Columns) -> Cells:
    """Split a row. Its note comes first and is moved to the end, because rules match a line by its first words."""
    remarks, note = row[at["description"]], row[at["additional"]]
    words = remarks.removeprefix(note).strip()
    description = f"{words}  {note}".strip() if remarks.startswith(note) else remarks
    amounts = row[at["credit"]], row[at["debit"]], row[at["balance"]]
    return Cells(row[at["date"]], description, *amounts, words, row[at["number"]], row[at["currency"]])


def _bri(row: list[str], at: Columns) -> Cells:
    amounts = row[at["credit"]], row[at["debit"]], row[at["balance"]]
    return Cells(row[at["date"]], row[at["description"]], *amounts, None, row[at["number"]], "", row[at["before"]])


def _bni(row: list[str], at: Columns) -> Cells:
    return Cells(row[at["date"]], row[at["description"]], row[at["credit"]], row[at["debit"]])


def _headings(**spellings: str) -> Headings:
    return Headings({name: known.split() for name, known in spellings.items()}, required=spellings)


_BCA = {"description": "keterangan description", "amount": "jumlah amount", "balance": "saldo balance"}
LAYOUTS = (
    Layout(
        "KlikBCA Bisnis",
        "bca",
        _headings(date="tanggaltransaksi transactiondate", **_BCA),
        _bca_business,
        has_footer=True,
    ),
    Layout(
        "KlikBCA Individual",
        "bca",
        _headings(date="tanggal date", branch="cabang branch", **_BCA),
        _bca_personal,
        has_footer=True,
    ),
    Layout(
        "Mandiri MCM",
        "mandiri",
        _headings(
            number="accountno",
            date="date",
            description="description description1 description2",
            debit="debit",
            credit="credit",
        ),
        _mandiri_mcm,
    ),
    Layout(
        "Mandiri Kopra",
        "mandiri",
        _headings(
            number="accountno",
            currency="ccy",
            date="postdate",
            description="remarks",
            additional="additionaldesc",
            credit="creditamount",
            debit="debitamount",
            balance="closebalance",
        ),
        _mandiri_kopra,
        note_comes_first=True,
    ),
    Layout(
        "BRI",
        "bri",
        _headings(
            number="norek",
            date="tgltran",
            description="desktran",
            before="saldoawalmutasi",
            debit="mutasidebet",
            credit="mutasikredit",
            balance="saldoakhirmutasi",
        ),
        _bri,
    ),
    Layout(
        "BNIDirect",
        "bni",
        _headings(date="postdate", journal="journalno", description="description", debit="debit", credit="credit"),
        _bni,
    ),
)
