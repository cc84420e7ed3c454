"""Turns an xlsx or xls file on standard input into a line of JSON for each row: its sheet, its number and its texts.

It runs as a process of its own, under limits of memory and time. The parser holds a whole sheet in memory and aborts
when that fails, and a few kilobytes that misstate their size, or repeat one long text, can ask for gigabytes.
"""

import json
import re
import sys
from datetime import time, timedelta
from decimal import Decimal
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from cashier.parsing.process_limits import limit_this_process
from cashier.parsing.workbook_terms import EXACT_DIGITS, OUT_OF_MEMORY, TOO_MANY_CELLS, UNPACKS_TOO_LARGE, UNREADABLE

LAST_CELL = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]{1,3})([0-9]{1,10})"')


def cell_text(value: object) -> str:
    if isinstance(value, CellError):  # such as #N/A, which must not pass for an empty cell
        return value.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return number_text(value)
    if isinstance(value, time):
        value = timedelta(hours=value.hour, minutes=value.minute, seconds=value.second, microseconds=value.microsecond)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value).strip()


def number_text(number: float) -> str:
    if abs(number) >= 10**EXACT_DIGITS:
        return f"{number:.14E}"  # its last digits are lost, so it must not pass for a NIK or an account number
    text = f"{Decimal(f'{number:.{EXACT_DIGITS}g}'):f}"
    return f"{text}0" if text[-4:-3] == "." else text  # 1.234 would be read as thousands


def check_declared_size(data: bytes, max_unpacked_bytes: int, max_cells: int) -> None:
    with ZipFile(BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > max_unpacked_bytes:
            sys.exit(UNPACKS_TOO_LARGE)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    last_cell = LAST_CELL.search(sheet.read(4096))
                if last_cell and column_number(last_cell[1]) * int(last_cell[2]) > max_cells:
                    sys.exit(TOO_MANY_CELLS)


def column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def write_visible_sheets(data: bytes, max_cells: int) -> None:
    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    for about in workbook.sheets_metadata:
        if about.visible != SheetVisibleEnum.Visible or about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        if not sheet.end:
            continue
        if (sheet.end[0] + 1) * (sheet.end[1] + 1) > max_cells:
            sys.exit(TOO_MANY_CELLS)
        rows: Any = sheet.iter_rows(preserve_errors=True)  # the library types it as `object`
        for number, row in enumerate(rows, start=1):
            if any(cells := [cell_text(value) for value in row]):
                sys.stdout.write(json.dumps([about.name, number, cells]) + "\n")
        del sheet, rows  # free this sheet before the next one is parsed


def main(max_unpacked_bytes: int, max_cells: int) -> None:
    limit_this_process()
    try:
        data = sys.stdin.buffer.read()
        if data.startswith(b"PK"):
            check_declared_size(data, max_unpacked_bytes, max_cells)
        write_visible_sheets(data, max_cells)
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except Exception as error:
        # The parser has a cell limit of its own, but no exception class for it.
        sys.exit(TOO_MANY_CELLS if "Cell limit" in str(error) else UNREADABLE)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
