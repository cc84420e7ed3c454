"""Rows and tables of text from CSV and xlsx files. Rows are numbered as a spreadsheet shows them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.parsing import xlsx_process
from cashier.parsing.subprocesses import reading_process
from cashier.parsing.text import loose_key

Row = tuple[int, list[str]]
Fit = Callable[[list[list[str]]], int]  # how much the first rows look like a table, when split in one way

SEPARATORS = "\t;|,"  # a tie goes to the first, because commas also turn up inside names and amounts
HEAD_ROWS = 50  # the header has to be among these
HEAD_CHARACTERS = 100_000


@dataclass(frozen=True)
class Limits:
    max_rows: int = 1_048_576  # a full spreadsheet; titles and empty rows count
    max_row_characters: int = 20_000
    max_csv_bytes: int = 500_000_000
    max_xlsx_bytes: int = 20_000_000
    max_unpacked_bytes: int = 150_000_000
    max_xlsx_cells: int = 2_000_000  # from A1 to the last cell, empty ones included


DEFAULT_LIMITS = Limits()


def read_rows(file: IO[bytes], limits: Limits = DEFAULT_LIMITS) -> Iterator[Row]:
    """The rows that hold anything, from a UTF-8 CSV file or the first visible sheet with data. Refuses as it reads."""
    return _rows(file, limits, _rows_of_equal_width)


def read_table(
    file: IO[bytes], columns: Mapping[str, Iterable[str]], required: Collection[str], limits: Limits = DEFAULT_LIMITS
) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, each with every key of `columns`; one that the file lacks is empty.

    `columns` gives each key's other headings. Case, spacing, punctuation and a note in brackets do not matter.
    """
    keys = {loose_key(heading): key for key, headings in columns.items() for heading in (key, *headings)}

    def key_of(heading: str) -> str | None:
        return keys.get(loose_key(heading)) or keys.get(loose_key(heading.partition("(")[0]))

    def keys_in(cells: list[str]) -> set[str]:
        return {key for cell in cells if (key := key_of(cell))}

    rows = _rows(file, limits, lambda head: max((len(keys_in(cells)) for cells in head), default=0))
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise Refused(gettext("The file is empty."))
    header_number, header = max(head, key=lambda row: len(keys_in(row[1])))
    positions = _positions(header, [key_of(heading) for heading in header])
    if not positions or not positions.keys() >= set(required):
        missing = ", ".join(key for key in required or columns if key not in positions)
        raise Refused(gettext("These columns are missing: %(columns)s. Check the header row.", columns=missing))

    empty, width = dict.fromkeys(columns, ""), len(header)
    for number, cells in chain(head, rows):
        if number <= header_number or cells == header:  # joined exports repeat their header
            continue
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        elif any(cells[width:]):
            raise Refused(
                gettext(
                    "Row %(row)s has more cells than the header. Put quotes around any value that holds the separator.",
                    row=number,
                )
            )
        record = empty.copy()
        for key, position in positions.items():
            record[key] = cells[position]
        yield number, record


def _positions(header: list[str], keys: list[str | None]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, key in enumerate(keys):
        if key and positions.setdefault(key, position) != position:
            raise Refused(
                gettext(
                    "The columns “%(first)s” and “%(second)s” mean the same thing. Remove or rename one.",
                    first=header[positions[key]],
                    second=header[position],
                )
            )
    return positions


def _rows(file: IO[bytes], limits: Limits, fit: Fit) -> Iterator[Row]:
    if not file.seekable():
        raise Refused(gettext("This is a stream, not a file. Save it as a file first."))
    file.seek(0)
    is_xlsx = file.read(4) == b"PK\x03\x04"
    max_bytes = limits.max_xlsx_bytes if is_xlsx else limits.max_csv_bytes
    if file.seek(0, io.SEEK_END) > max_bytes:
        raise Refused(gettext("The file is larger than %(limit)s MB. Split it.", limit=max_bytes // 10**6), status=413)
    file.seek(0)
    for number, cells in enumerate(_xlsx_rows(file, limits) if is_xlsx else _csv_rows(file, limits, fit), start=1):
        if number > limits.max_rows:
            raise Refused(
                gettext("The file has more than %(limit)s rows. Split it.", limit=limits.max_rows), status=413
            )
        if any(cells):
            yield number, cells


def _csv_rows(file: IO[bytes], limits: Limits, fit: Fit) -> Iterator[list[str]]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    number, room = 1, limits.max_row_characters

    def bounded_lines() -> Iterator[str]:
        nonlocal room
        while line := text.readline(room + 1):
            room -= len(line)  # counted by row, because quotes let one row run over many lines
            if room < 0:
                raise _row_too_long(number, limits)
            if "\0" in line:
                raise _unreadable()
            yield line

    try:
        head = text.read(HEAD_CHARACTERS)
        text.seek(0)
        if declared := re.match(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', head, re.IGNORECASE):
            text.readline()
            number += 1
            yield []
        separator = declared[1] if declared else _best_separator(head, fit)
        for cells in csv.reader(bounded_lines(), delimiter=separator, skipinitialspace=True, strict=True):
            yield list(map(str.strip, cells))
            number, room = number + 1, limits.max_row_characters
    except UnicodeDecodeError:
        raise _unreadable() from None
    except csv.Error:
        raise Refused(
            gettext("Row %(row)s has a quotation mark that is out of place or never closed.", row=number)
        ) from None
    finally:
        if not file.closed:
            text.detach()  # or it would close the caller's file


def _best_separator(head: str, fit: Fit) -> str:
    splits = {separator: _split_head(head, separator) for separator in SEPARATORS}
    # Where one leaves no rows at all, the file begins with nothing but that separator.
    return max(splits, key=lambda separator: (not splits[separator], fit(splits[separator])))


def _split_head(head: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(filter(any, rows), HEAD_ROWS))


def _rows_of_equal_width(head: list[list[str]]) -> int:
    return max(Counter(len(cells) for cells in head if len(cells) > 1).values(), default=0)


def _xlsx_rows(file: IO[bytes], limits: Limits) -> Iterator[list[str]]:
    with reading_process(xlsx_process, file, limits.max_unpacked_bytes, limits.max_xlsx_cells) as reader:
        assert reader.stdout
        for number, line in enumerate(reader.stdout, start=1):
            if not line.endswith(b"\n"):  # cut short by a limit, which the exit status reports
                break
            cells = json.loads(line)
            if sum(map(len, cells)) > limits.max_row_characters:
                raise _row_too_long(number, limits)
            if b"\\u0000" in line and "\0" in "".join(cells):
                raise _unreadable()
            yield cells
    if reader.returncode == xlsx_process.UNPACKS_TOO_LARGE:
        limit = limits.max_unpacked_bytes // 10**6
        message = gettext("The workbook unpacks to more than %(limit)s MB. Save it as CSV UTF-8.", limit=limit)
        raise Refused(message, status=413)
    if reader.returncode < 0 or reader.returncode in (xlsx_process.TOO_MANY_CELLS, xlsx_process.OUT_OF_MEMORY):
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
