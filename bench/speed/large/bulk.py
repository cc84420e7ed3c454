"""Times the jobs whose size is a file's or the whole database's. Each gives its seconds and its largest process."""

import csv
import itertools
import subprocess
import time
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from bs4 import BeautifulSoup
from flask import Flask

from bench.speed.large.data import FAMILY_NAMES, GIVEN_NAMES, SERVER, connect, rows_of
from bench.speed.large.visitors import ask, browser, staff_browser
from bench.speed.memory import kasir_peak_rss_mb, peak_rss_mb
from sandbox.demo.stack import KASIR, SOURCE_FOLDER, Stack, is_listening
from sandbox.xendit.reports import VERSIONS

# Bare rows, which the books do not explain, until there are enough deposits and payments at one provider.
TOP_UP = """
SET synchronous_commit = off; SET session_replication_role = replica;
INSERT INTO deposits (reference, customer_id, account_id, denomination, method, state, amount_idr)
SELECT 'Z' || (100000000 + n), 1 + n % 1000, 1 + n % 1000, 'FIAT USD', 'qris', 'failed', 100000 + n
FROM generate_series(1, {rows} - (SELECT count(*) FROM deposits)) n;
INSERT INTO payments (provider, payment_id, reference, amount_idr, paid_at, state)
SELECT 'xendit', md5('more' || n)::uuid, 'Z' || (100000000 + n), 100000 + n,
    now() - interval '1 h' + n * interval '1 ms', 'placed'
FROM generate_series(1, {rows} - (SELECT count(*) FROM payments WHERE provider = 'xendit' AND state <> 'reversed')) n;
ANALYZE deposits, payments
"""
PAYMENTS_WITHOUT_A_DEPOSIT = """
SELECT count(*) FROM payments p
WHERE NOT EXISTS (SELECT FROM deposits WHERE payment_id = p.id AND created_at <= p.created_at)
"""
_TIME = "to_char(paid_at AT TIME ZONE INTERVAL '7 h', 'DD Mon YYYY, HH24:MI:SS')"
REPORT_CELLS = {
    "Status": "'SUCCESS'",
    "Type": "'PAYMENT'",
    "Channel": "'VIRTUAL_ACCOUNT'",
    "Channel Name": "'BRI'",
    "Currency": "'IDR'",
    "Amount": "amount_idr",
    "Total Fee": "4000",
    "Total VAT": "440",
    "Net Amount": "amount_idr - 4440",
    "Reference": "reference",
    "Transaction ID": "'txn_' || payment_id",
    "Product ID": "payment_id",
    **dict.fromkeys(("Payment Date", "Timestamp - Created", "Timestamp - Updated", "Actual Settlement Time"), _TIME),
    "Timezone": "'+0700 UTC'",
    "Settlement Status": "'SETTLED'",
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_rss_mb: float


def command(stack: Stack, *arguments: str | Path, says: str = "") -> Cost:
    """Run a `kasir` command, which must succeed and print `says`."""
    log, began_at = stack.folder / "command.log", time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            [*KASIR, *arguments], env=stack.environment, cwd=SOURCE_FOLDER, stdout=output, stderr=output
        )
    size_mb = 0.0
    while process.poll() is None:  # the size that wait4() reports would include this process's, from before exec
        with suppress(psutil.Error, IndexError):  # it has just ended
            size_mb = max(size_mb, peak_rss_mb([process.pid]))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
    seconds = time.perf_counter() - began_at
    if process.returncode or says not in log.read_text():
        raise RuntimeError(f"kasir {arguments[0]} did not say {says!r}:\n{log.read_text()[-2000:]}")
    return Cost(seconds, size_mb)


def since(began_at: float, stack: Stack) -> Cost:
    return Cost(time.perf_counter() - began_at, kasir_peak_rss_mb(stack))


def start_web(app: Flask, stack: Stack) -> Cost:
    began_at = time.perf_counter()
    stack.start("web")
    stack.supervisor.children["web"].wait_until(lambda: is_listening(stack.port))
    with browser(app, None) as visitor:
        ask(visitor, "GET", f"{stack.url}/login")
    return since(began_at, stack)


def top_up(stack: Stack, rows: int) -> None:
    rows_of(stack, TOP_UP.format(rows=rows))


def import_settlement(stack: Stack, rows: int) -> Cost:
    """Time the import of a report in which each row is one of Kasir's payments, with a fee that is not booked yet."""
    cells = ", ".join(f'{REPORT_CELLS.get(name, "NULL")} AS "{name}"' for name in VERSIONS["VERSION_2"].split(","))
    query = f"SELECT {cells} FROM payments WHERE provider = 'xendit' AND state <> 'reversed' ORDER BY id"
    report = stack.folder / "report.csv"
    statement = f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)"
    with connect(stack) as connection, connection.cursor().copy(statement) as copy, report.open("wb") as file:
        file.writelines(copy)
    return command(stack, "settlement", "import", report, says=f"payment: {rows:,} for")


def export_deposits(app: Flask, stack: Stack, rows: int, file_type: str) -> Cost:
    url = f"{stack.url}/admin/exports?export=deposits&first_day=2000-01-01&format={file_type}"
    saved, began_at = stack.folder / f"deposits.{file_type}", time.perf_counter()
    with staff_browser(app, stack) as staff, saved.open("wb") as file:
        file.writelines(ask(staff, "GET", url, stream=True).iter_content(1 << 16))
    cost = since(began_at, stack)
    rows += rows_of(stack, PAYMENTS_WITHOUT_A_DEPOSIT)[0]["count"]
    if (found := _count_rows(saved) - 1) != rows:
        raise RuntimeError(f"the {file_type} export has {found} of {rows} rows")
    return cost


def _count_rows(saved: Path) -> int:
    if saved.suffix == ".csv":
        with saved.open("rb") as lines:
            return sum(1 for _ in lines)
    with zipfile.ZipFile(saved) as workbook, workbook.open("xl/worksheets/sheet1.xml") as sheet:
        count, tail = 0, b""
        while piece := sheet.read(1 << 20):
            count, tail = count + (tail + piece).count(b"<row>"), piece[-4:]
        return count


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return path


def _pool_file(stack: Stack, first_login: int, rows: int) -> Path:
    logins = ((first_login + n, SERVER, f"Trader#{n:05}", ("DEMO", "LIVE")[n % 2], "1:100") for n in range(rows))
    return _write_csv(stack.folder / "pool.csv", ("Login", "Server", "Password", "Type", "Leverage"), logins)


def import_pool_by_command(stack: Stack, rows: int) -> Cost:
    return command(stack, "pool", "import", _pool_file(stack, 5_000_000, rows), says=f"Added {rows}.")


def import_pool_by_page(app: Flask, stack: Stack, rows: int) -> Cost:
    """Time the upload with its preview, and then the import."""
    url, content = f"{stack.url}/admin/forex/pool", _pool_file(stack, 6_000_000, rows).read_bytes()
    with staff_browser(app, stack) as staff:
        fields = {"csrf_token": _attribute(ask(staff, "GET", url).text, "[name=csrf_token]", "value")}
        began_at = time.perf_counter()
        preview = ask(staff, "POST", url, data=fields, files={"file": ("pool.csv", content)})
        ask(staff, "POST", stack.url + _attribute(preview.text, "form[action*='/import/']", "action"), data=fields)
    cost = since(began_at, stack)
    if rows_of(stack, "SELECT count(*) FROM accounts WHERE login LIKE '6______'") != [{"count": rows}]:
        raise RuntimeError("the page did not import every login")
    return cost


def import_clients(stack: Stack, rows: int) -> Cost:
    alike = {"Level": "Verified", "Server": SERVER, "Type": "LIVE", "Password": "Trader#123", "Bank": "BCA"}
    header = ("Email", "Name", "Phone", "Login", "Bank account", *alike)
    names = itertools.cycle(map(" ".join, itertools.product(GIVEN_NAMES.split(), FAMILY_NAMES.split())))
    clients = (
        (f"moved{n}@example.com", next(names), f"0857{10**7 + n}", 7_000_000 + n, 10**10 - 1 - n, *alike.values())
        for n in range(rows)
    )
    file = _write_csv(stack.folder / "clients.csv", header, clients)
    return command(stack, "clients", "import", file, says=f"Added: clients {rows}, logins {rows}, banks {rows},")


def _attribute(html: str, selector: str, name: str) -> str:
    return str(BeautifulSoup(html, "html.parser").select(selector)[0][name])
