"""Times the exports over HTTP, and PostgreSQL's own COPY of the same rows."""

import time
import zipfile
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from flask import Flask

from bench.speed.large.bulk import Cost, since
from bench.speed.large.data import connect
from bench.speed.large.visitors import ask, staff_browser
from cashier.core.periods import Period, today
from cashier.exports import batches, catalogue
from sandbox.demo.stack import Stack

FIRST_DAY = date(2020, 1, 1)  # before all of the data


def download(app: Flask, stack: Stack, name: str, file_type: str = "csv", rows: int | None = None) -> Cost:
    """Download an export of all the data. If `rows` is given, the file must have that many."""
    last_day = today() - timedelta(days=1) if name == "client-money" else today()  # it needs a day that has closed
    url = f"{stack.url}/admin/exports?export={name}&first_day={FIRST_DAY}&last_day={last_day}&format={file_type}"
    saved = stack.folder / f"export.{file_type}"
    with staff_browser(app, stack) as staff, saved.open("wb") as file:
        began_at = time.perf_counter()
        response = ask(staff, "GET", url, stream=True)
        if "Content-Disposition" not in response.headers:
            raise RuntimeError(f"{url} gave a page and no file")
        file.writelines(response.iter_content(1 << 16))
    cost = replace(since(began_at, stack), size=_count_rows(saved))
    if rows not in (None, cost.size):
        raise RuntimeError(f"the {file_type} export has {cost.size} of {rows} rows")
    return cost


def copy_deposits(stack: Stack) -> Cost:
    """Run COPY on each whole query of the deposits export, inside the server, with nothing formatted, sent or kept."""
    rows = catalogue.EXPORTS["deposits"].sheet(Period(FIRST_DAY, today())).rows
    if not isinstance(rows, batches.QueryRows):
        raise RuntimeError("the deposits export is no longer a query")
    statements = [batches.copy_statement(query.order_by(*keys)) for query, keys in rows.parts]
    with connect(stack) as connection:
        connection.execute("SET jit = off")  # compiling would only slow it
        began_at = time.perf_counter()
        count = sum(connection.execute(each.replace("TO STDOUT", "TO '/dev/null'")).rowcount for each in statements)
    return Cost(time.perf_counter() - began_at, 0, count)


def _count_rows(saved: Path) -> int:
    """Without the header."""
    if saved.suffix == ".csv":
        with saved.open("rb") as lines:
            return sum(1 for _ in lines) - 1
    with zipfile.ZipFile(saved) as workbook, workbook.open("xl/worksheets/sheet1.xml") as sheet:
        count, tail = 0, b""
        while piece := sheet.read(1 << 20):
            count, tail = count + (tail + piece).count(b"<row>"), piece[-4:]
        return count - 1
