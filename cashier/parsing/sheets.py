"""Rows of text from CSV files, workbooks and HTML tables. Rows are numbered as a spreadsheet shows them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import IO

from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.gateways.headers import HEAD_ROWS
from cashier.parsing import workbook_terms
from cashier.parsing.encodings import open_text
from cashier.parsing.html_tables import RowTooLong, html_rows
from cashier.parsing.subprocesses import reading_process
from cashier.parsing.text import without_formula

Row = tuple[int, list[str]]
Fit = Callable[[list[list[str]]], int]  # how well a file's first rows suit the caller; above zero if it can read them

SEPARATORS = "\t;|,"  # a tie goes to the first, because commas also turn up inside names and amounts
HEAD_CHARACTERS = 100_000
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx, xls
MARKUP = re.compile(r"\s*<(\?xml|!doctype|!--|html|head|meta|body|style|table|div|center|h\d|p\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Limits:
    max_rows: int = 1_048_576  # a full spreadsheet; titles and empty rows count
    max_row_characters: int = 20_000
    max_csv_bytes: int = 500_000_000
    max_xlsx_bytes: int = 20_000_000  # for xls and HTML too
    max_unpacked_bytes: int = 150_000_000
    max_xlsx_cells: int = 2_000_000  # from A1 to the last cell, empty ones included


DEFAULT_LIMITS = Limits()


def read_rows(file: IO[bytes], limits: Limits = DEFAULT_LIMITS, *, fit: Fit | None = None) -> Iterator[Row]:
    """Yield the rows that hold anything. A file that cannot be read is refused while it is read.

    `fit` chooses a CSV file's separator, and a workbook's sheet. Without it, the first visible sheet is read.
    """
    if not file.seekable():
        raise Refused(gettext("This is a stream, not a file. Save it as a file first."))
    file.seek(0)
    signature = file.read(4)
    if signature == b"%PDF":
        raise Refused(gettext("This is a PDF. Export the data as CSV or xlsx instead."))
    is_workbook = signature in WORKBOOK_SIGNATURES
    _require_size(file, limits.max_xlsx_bytes if is_workbook else limits.max_csv_bytes)
    for row in _workbook_rows(file, limits, fit) if is_workbook else _text_rows(file, limits, fit):
        if row[0] > limits.max_rows:
            raise Refused(
                gettext("The file has more than %(limit)s rows. Split it.", limit=limits.max_rows), status=413
            )
        if any(row[1]):
            yield row


def _require_size(file: IO[bytes], max_bytes: int) -> None:
    if file.seek(0, io.SEEK_END) > max_bytes:
        raise Refused(gettext("The file is larger than %(limit)s MB. Split it.", limit=max_bytes // 10**6), status=413)
    file.seek(0)


def _text_rows(file: IO[bytes], limits: Limits, fit: Fit | None) -> Iterator[Row]:
    try:
        with open_text(file) as text:
            head = text.read(HEAD_CHARACTERS)
            if is_markup := MARKUP.match(head):
                _require_size(file, limits.max_xlsx_bytes)
            text.seek(0)
            yield from _html_rows(text, limits) if is_markup else _csv_rows(text, head, limits, fit)
    except UnicodeError:
        raise _unreadable() from None


def _html_rows(text: IO[str], limits: Limits) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(html_rows(text, limits.max_row_characters), start=1):
            if "\0" in "".join(cells):
                raise _unreadable()
            yield number, cells
    except RowTooLong:
        message = gettext("A table in this web page is too wide to read. Open it in a spreadsheet and save it as xlsx.")
        raise Refused(message) from None
    if not number:
        raise Refused(
            gettext("This is a web page or an XML file with no table. Open it in a spreadsheet and save it as xlsx.")
        )


def _csv_rows(text: IO[str], head: str, limits: Limits, fit: Fit | None) -> Iterator[Row]:
    number, room, has_formula = 1, limits.max_row_characters, False

    def bounded_lines() -> Iterator[str]:
        nonlocal room, has_formula
        while line := text.readline(room + 1):
            room -= len(line)  # counted by row, because quotes let one row run over many lines
            if room < 0:
                raise _row_too_long(number, limits)
            if "\0" in line:
                raise _unreadable()
            has_formula = has_formula or '="' in line
            yield line

    if declared := re.match(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', head, re.IGNORECASE):
        text.readline()
        number += 1
    separator = declared[1] if declared else _best_separator(head, fit)
    try:
        for cells in csv.reader(bounded_lines(), delimiter=separator, skipinitialspace=True, strict=True):
            yield number, list(map(without_formula if has_formula else str.strip, cells))
            number, room, has_formula = number + 1, limits.max_row_characters, False
    except csv.Error:
        raise Refused(
            gettext("Row %(row)s has a quotation mark that is out of place or never closed.", row=number)
        ) from None


def _best_separator(head: str, fit: Fit | None) -> str:
    splits = {separator: _split_head(head, separator) for separator in SEPARATORS}
    # Where one leaves no rows at all, the file begins with nothing but that separator.
    scores = {each: (not rows, fit(rows) if fit else 0, _rows_of_equal_width(rows)) for each, rows in splits.items()}
    return max(scores, key=scores.__getitem__)


def _split_head(head: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(filter(any, rows), HEAD_ROWS))


def _rows_of_equal_width(head: list[list[str]]) -> int:
    return max(Counter(len(cells) for cells in head if len(cells) > 1).values(), default=0)


def _workbook_rows(file: IO[bytes], limits: Limits, fit: Fit | None) -> Iterator[Row]:
    """Yield the rows of the one sheet that fits.

    If none fits, yield the closest sheet's first rows, for the message.
    """
    chosen: str | None = None
    nearest: tuple[int, list[Row]] | None = None
    for name, rows_with_name in groupby(_rows_of_every_sheet(file, limits), key=itemgetter(0)):
        rows = map(itemgetter(1), rows_with_name)
        if fit is None:
            yield from rows
            return
        head = list(islice(rows, HEAD_ROWS))
        if (score := fit([cells for _number, cells in head])) <= 0:
            nearest = nearest if nearest and nearest[0] >= score else (score, head)
        elif chosen is None:
            chosen = name
            yield from chain(head, rows)
        else:
            message = gettext(
                "The sheets “%(first)s” and “%(second)s” both hold such a table. Save each as a file of its own.",
                first=chosen,
                second=name,
            )
            raise Refused(message)
    if chosen is None and nearest:
        yield from nearest[1]


def _rows_of_every_sheet(file: IO[bytes], limits: Limits) -> Iterable[tuple[str, Row]]:
    with reading_process("workbook_process", file, limits.max_unpacked_bytes, limits.max_xlsx_cells) as reader:
        assert reader.stdout
        for line in reader.stdout:
            if not line.endswith(b"\n"):  # cut short by a limit, which the exit status reports
                break
            sheet_name, number, cells = json.loads(line)
            if sum(map(len, cells)) > limits.max_row_characters:
                raise _row_too_long(number, limits)
            if b"\\u0000" in line and "\0" in "".join(cells):
                raise _unreadable()
            yield sheet_name, (number, cells)
    if reader.returncode == workbook_terms.UNPACKS_TOO_LARGE:
        limit = limits.max_unpacked_bytes // 10**6
        message = gettext("The workbook unpacks to more than %(limit)s MB. Save it as CSV UTF-8.", limit=limit)
        raise Refused(message, status=413)
    if reader.returncode < 0 or reader.returncode in (workbook_terms.TOO_MANY_CELLS, workbook_terms.OUT_OF_MEMORY):
        message = gettext(
            "The sheet has too much text, or spans more than %(limit)s cells. "
            "Delete the rows and columns beyond the data, or save it as CSV UTF-8.",
            limit=limits.max_xlsx_cells,
        )
        raise Refused(message, status=413)
    if reader.returncode:
        raise _unreadable()


def _row_too_long(number: int, limits: Limits) -> Refused:
    return Refused(
        gettext(
            "Row %(row)s is longer than %(limit)s characters. Look for a quotation mark that is never closed.",
            row=number,
            limit=limits.max_row_characters,
        )
    )


def _unreadable() -> Refused:
    return Refused(gettext("This file cannot be read. Save it as “CSV UTF-8”, or as xlsx without a password."))
