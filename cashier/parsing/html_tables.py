"""The rows of a web page's tables. Many systems export such a page, and name it .xls."""

from collections.abc import Iterator
from html.parser import HTMLParser
from typing import IO

PIECE_CHARACTERS = 200_000
MOST_COLUMNS = 1000


class RowTooLong(Exception):
    pass


def html_rows(text: IO[str], max_row_characters: int) -> Iterator[list[str]]:
    """Yield the rows of every table, in order. A merged cell's text is in its first place, as in a workbook."""
    parser = _TableParser(max_row_characters)
    while piece := text.read(PIECE_CHARACTERS):
        parser.feed(piece)
        yield from parser.take_rows()
    parser.close()
    parser.end_row()
    yield from parser.take_rows()


class _TableParser(HTMLParser):
    def __init__(self, max_row_characters: int) -> None:
        super().__init__()
        self._max_row_characters = self._room = max_row_characters
        self._rows: list[list[str]] = []
        self._row: list[str] | None = None
        self._row_count = 0
        self._open_cell: int | None = None
        self._is_in_script = False
        self._merged_until: dict[int, int] = {}  # by column: the last row that a cell from above covers

    def take_rows(self) -> list[list[str]]:
        rows, self._rows = self._rows, []
        return rows

    def end_row(self) -> None:
        if self._row is not None:
            self._rows.append([" ".join(cell.split()) for cell in self._row])
            self._row_count += 1
        self._row, self._open_cell, self._room = None, None, self._max_row_characters

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_in_script = tag in ("script", "style")
        if tag == "tr":
            self.end_row()
            self._row = []
        elif tag in ("td", "th"):
            self._start_cell(dict(attrs))
        elif tag in ("br", "p", "div"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        self._is_in_script = False
        if tag in ("td", "th"):
            self._open_cell = None
        elif tag in ("tr", "table"):
            self.end_row()

    def handle_data(self, data: str) -> None:
        if self._row is not None and self._open_cell is not None and not self._is_in_script:
            self._room -= len(data)
            if self._room < 0:
                raise RowTooLong
            self._row[self._open_cell] += data

    def _start_cell(self, attributes: dict[str, str | None]) -> None:
        row = self._row = self._row or []
        while self._merged_until.get(len(row), -1) >= self._row_count:
            row.append("")
        self._open_cell = len(row)
        columns, rows = (_span(attributes.get(name) or "") for name in ("colspan", "rowspan"))
        if len(row) + columns > MOST_COLUMNS:
            raise RowTooLong
        if rows > 1:
            self._merged_until |= dict.fromkeys(range(len(row), len(row) + columns), self._row_count + rows - 1)
        row += [""] * columns


def _span(text: str) -> int:
    return max(int(text[:6]), 1) if text.isdecimal() else 1
