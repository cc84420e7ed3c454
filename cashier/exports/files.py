"""Writing rows as CSV or xlsx, a piece at a time.

XlsxWriter gives no byte before its last row, and a proxy would hang up long before that.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import chain, islice
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from sqlalchemy import ColumnElement, DateTime, Integer, Numeric, Text, case, cast, func, literal

from cashier.core.times import WIB, now
from cashier.exports.batches import QueryRows

Cell = str | int | Decimal | datetime | None

ROWS_AT_ONCE = 1000
ROWS_ON_A_SHEET = 1_048_575  # Excel's limit, less the header
EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=WIB)
DAY = timedelta(days=1)
# PostgreSQL runs this pattern too. What it takes for a space depends on its locale, so the spaces are listed.
SPACES = r"\t-\r\u001c-\u0020\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
FORMULA_START = re.compile(rf"^(?:[\t\r]|[{SPACES}]*[-=+@])")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]


def _pieces(rows: Iterator[Sequence[Cell]]) -> Iterator[list[Sequence[Cell]]]:
    while piece := list(islice(rows, ROWS_AT_ONCE)):
        yield piece


def _exact(amount: Decimal) -> str:
    digits = f"{amount:f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _csv_cell(value: Cell) -> str | int | None:
    if isinstance(value, str):
        return f"'{value}" if FORMULA_START.match(value) else value
    if isinstance(value, Decimal):
        return _exact(value)
    return value.astimezone(WIB).isoformat(" ", "seconds")[:19] if isinstance(value, datetime) else value


def _csv_column(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Do in SQL what `_csv_cell` does, for a whole column."""
    if isinstance(column.type, DateTime):
        return func.date_trunc("second", func.timezone(now().astimezone(WIB).utcoffset(), column))
    if isinstance(column.type, Numeric):
        return func.trim_scale(column)
    text = cast(column, Text)
    # Most text starts with a letter or a digit, and the pattern costs more than all else in a row.
    is_plain = func.ascii(text).between(ord("0"), ord("9")) | func.ascii(text).between(ord("A"), ord("z"))
    guarded = case((is_plain, text), (text.regexp_match(FORMULA_START.pattern), literal("'") + text), else_=text)
    return column if isinstance(column.type, Integer) else guarded


def _csv_lines(rows: Iterable[Sequence[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue().encode()


def write_csv(sheet: Sheet) -> Iterator[bytes]:
    yield "".encode("utf-8-sig") + _csv_lines([sheet.header])  # without the mark, Excel misreads names
    if isinstance(sheet.rows, QueryRows):
        yield from sheet.rows.as_csv(_csv_column)
    else:
        yield from map(_csv_lines, _pieces(iter(sheet.rows)))


SCHEMAS = "http://schemas.openxmlformats.org"
MAIN = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main"'
RELATION = f"{SCHEMAS}/officeDocument/2006/relationships"
MEDIA = "application/vnd.openxmlformats-officedocument.spreadsheetml"
DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
PLAIN, BOLD, TIME, WHOLE_AMOUNT, AMOUNT = range(5)
STYLES = (
    f'<styleSheet {MAIN}><numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy\\-mm\\-dd\\ hh:mm:ss"/>'
    '<numFmt numFmtId="165" formatCode="#,##0.00######"/></numFmts><fonts count="2">'
    '<font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>'
    '</fills><borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="5">'
    '<xf/><xf fontId="1" applyFont="1"/><xf numFmtId="164" applyNumberFormat="1"/>'
    '<xf numFmtId="3" applyNumberFormat="1"/><xf numFmtId="165" applyNumberFormat="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)
SHEET_START = (
    f'{DECLARATION}<worksheet {MAIN}><sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
    '<cols><col min="1" max="26" width="22" customWidth="1"/></cols><sheetData>'
)


def _xlsx_cell(value: Cell, text_style: int = PLAIN) -> str:
    """Return a cell's XML. Text becomes an inline string, which Excel never evaluates."""
    if value is None:
        return "<c/>"
    if isinstance(value, str):
        text = escape(NOT_IN_XML.sub("", value))
        return f'<c s="{text_style}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    if isinstance(value, datetime):
        return f'<c s="{TIME}"><v>{(value.astimezone(WIB).replace(microsecond=0) - EXCEL_EPOCH) / DAY}</v></c>'
    digits = _exact(Decimal(value))
    return f'<c s="{AMOUNT if "." in digits else WHOLE_AMOUNT}"><v>{digits}</v></c>'


class _Pipe(io.RawIOBase):
    """Buffers what the archive has written since the buffer was last emptied."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._held += data
        return len(data)

    def empty(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        return held


def write_xlsx(sheet: Sheet) -> Iterator[bytes]:
    """Yield an xlsx file in pieces. Rows past Excel's limit continue on further sheets."""
    pipe, rows, sheets = _Pipe(), iter(sheet.rows), 0
    header = "".join(_xlsx_cell(label, BOLD) for label in sheet.header)
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        first: list[Sequence[Cell]] = []
        while not sheets or (first := list(islice(rows, 1))):
            sheets += 1
            with archive.open(f"xl/worksheets/sheet{sheets}.xml", "w") as part:
                part.write(f"{SHEET_START}<row>{header}</row>".encode())
                yield pipe.empty()
                for piece in _pieces(islice(chain(first, rows), ROWS_ON_A_SHEET)):
                    part.write("".join(f"<row>{''.join(map(_xlsx_cell, row))}</row>" for row in piece).encode())
                    yield pipe.empty()
                part.write(b"</sheetData></worksheet>")
        for name, xml in _other_parts(sheet.title, range(1, sheets + 1)).items():
            archive.writestr(name, DECLARATION + xml)
    yield pipe.empty()


def _other_parts(title: str, numbers: range) -> dict[str, str]:
    def relations(*targets: tuple[str, str]) -> str:
        each = (
            f'<Relationship Id="rId{place}" Type="{RELATION}/{kind}" Target="{path}"/>'
            for place, (kind, path) in enumerate(targets, start=1)
        )
        return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{"".join(each)}</Relationships>'

    parts = [*(("worksheet", f"worksheets/sheet{number}.xml") for number in numbers), ("styles", "styles.xml")]
    types = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{MEDIA}.{kind}+xml"/>'
        for kind, path in [*parts, ("sheet.main", "workbook.xml")]
    )
    names = [title[:27] if number == 1 else f"{title[:27]} {number}" for number in numbers]
    tabs = "".join(f'<sheet name={quoteattr(names[n - 1])} sheetId="{n}" r:id="rId{n}"/>' for n in numbers)
    return {
        "[Content_Types].xml": f'<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}</Types>',
        "_rels/.rels": relations(("officeDocument", "xl/workbook.xml")),
        "xl/_rels/workbook.xml.rels": relations(*parts),
        "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{RELATION}"><bookViews><workbookView/></bookViews>'
        f"<sheets>{tabs}</sheets></workbook>",
        "xl/styles.xml": STYLES,
    }


FORMATS: dict[str, tuple[str, Callable[[Sheet], Iterator[bytes]]]] = {
    "csv": ("text/csv; charset=utf-8", write_csv),
    "xlsx": (f"{MEDIA}.sheet", write_xlsx),
}
