"""Times the jobs whose size is a file's or the whole database's. Each gives its seconds and its largest process."""

import csv
import itertools
import subprocess
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import psutil
from bs4 import BeautifulSoup
from flask import Flask

from bench.inside import without_logs
from bench.speed.large.data import FAMILY_NAMES, GIVEN_NAMES, SERVER, connect, rows_of
from bench.speed.large.visitors import ask, browser, staff_browser
from bench.speed.memory import kasir_peak_rss_mb, peak_rss_mb
from cashier.client_import.columns import columns as client_columns
from cashier.db.transactions import transaction
from jobs.registry import run_batch
from sandbox.demo.stack import KASIR, SOURCE_FOLDER, Stack, is_listening
from sandbox.xendit.reports import VERSIONS

# Bare rows, which the books do not explain, until there are enough deposits and payments at one provider.
MORE_DEPOSITS = """
SET synchronous_commit = off; SET session_replication_role = replica;
INSERT INTO deposits (reference, customer_id, account_id, denomination, method, state, amount_idr)
SELECT 'Z' || (100000000 + n), 1 + n % 1000, 1 + n % 1000, 'FIAT USD', 'qris', 'failed', 100000 + n
FROM generate_series(1, {rows} - (SELECT count(*) FROM deposits)) n;
ANALYZE deposits
"""
MORE_PAYMENTS = """
SET synchronous_commit = off; SET session_replication_role = replica;
INSERT INTO payments (provider, payment_id, reference, amount_idr, paid_at, state)
SELECT 'xendit', md5('more' || n)::uuid, 'Z' || (100000000 + n), 100000 + n,
    now() - interval '1 h' + n * interval '1 ms', 'placed'
FROM generate_series(1, {rows} - (SELECT count(*) FROM payments WHERE provider = 'xendit' AND state <> 'reversed')) n;
ANALYZE payments
"""
# The commands that read no file, in an order in which each can succeed.
COMMANDS = (
    *("db upgrade", "verify", "keys rotate", "pause --payouts", "resume --payouts"),
    *("api-key add Sample --scope rates:read", "api-key list", "api-key revoke Sample"),
    *("staff add new.staff@example.com --role finance", "staff reset new.staff@example.com"),
    *("staff confirm staff6@example.com", "accounts unbind emptied@example.com"),
)
# A member of staff whom one administrator invited, and a bound account that is empty.
FOR_THE_COMMANDS = """
UPDATE users SET sponsor_id = (SELECT id FROM users WHERE email = 'staff1@example.com')
WHERE email = 'staff6@example.com';
WITH emptied AS (INSERT INTO users (email, fs_uniquifier) VALUES ('emptied@example.com', 'emptied') RETURNING id)
INSERT INTO accounts (customer_id, type, denomination) SELECT id, 'LIVE', 'FIAT USD' FROM emptied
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
    peak_rss_mb: float  # 0 for work that no process of Kasir's did
    size: int = 0  # in rows, where the job has one

    @property
    def per_second(self) -> float:
        return self.size / self.seconds


def command(stack: Stack, *arguments: str | Path, says: str = "", size: int = 0, may_fail: bool = False) -> Cost:
    """Run a `kasir` command, which must print `says`, and must succeed unless it `may_fail`."""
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
    if (process.returncode and not may_fail) or says not in log.read_text():
        raise RuntimeError(f"kasir {arguments[0]} did not say {says!r}:\n{log.read_text()[-2000:]}")
    return Cost(seconds, size_mb, size)


def doctor(stack: Stack) -> Cost:
    """Time all of its checks. The one of the processes fails, because no worker runs."""
    return command(stack, "doctor", says="\nPassed", may_fail=True)


def since(began_at: float, stack: Stack, size: int = 0) -> Cost:
    return Cost(time.perf_counter() - began_at, kasir_peak_rss_mb(stack), size)


def start_web(app: Flask, stack: Stack) -> Cost:
    began_at = time.perf_counter()
    stack.start("web")
    stack.supervisor.children["web"].wait_until(lambda: is_listening(stack.port))
    with browser(app, None) as visitor:
        ask(visitor, "GET", f"{stack.url}/login")
    return since(began_at, stack)


def one_batch(queue: str) -> Cost:
    """Run one batch of a job in this process, on whatever is due."""
    began_at = time.perf_counter()
    with without_logs():
        run_batch(queue)
    return Cost(time.perf_counter() - began_at, 0)


def top_up_deposits(stack: Stack, rows: int) -> None:
    rows_of(stack, MORE_DEPOSITS.format(rows=rows))


def import_settlement(stack: Stack, rows: int) -> Cost:
    """Time the import of a report in which each row is one of Kasir's payments, with a fee that is not booked yet."""
    rows_of(stack, MORE_PAYMENTS.format(rows=rows))
    cells = ", ".join(f'{REPORT_CELLS.get(name, "NULL")} AS "{name}"' for name in VERSIONS["VERSION_2"].split(","))
    query = f"SELECT {cells} FROM payments WHERE provider = 'xendit' AND state <> 'reversed' ORDER BY id"
    report = stack.folder / "report.csv"
    statement = f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)"
    with connect(stack) as connection, connection.cursor().copy(statement) as copy, report.open("wb") as file:
        file.writelines(copy)
    return command(stack, "settlement", "import", report, says=f"payment: {rows:,} for", size=rows)


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return path


def _pool_file(stack: Stack, first_login: int, rows: int) -> Path:
    logins = ((first_login + n, SERVER, f"Trader#{n:05}", ("DEMO", "LIVE")[n % 2], "1:100", 5) for n in range(rows))
    return _write_csv(stack.folder / "pool.csv", ("Login", "Server", "Password", "Type", "Leverage", "MT"), logins)


def import_pool_by_command(stack: Stack, rows: int) -> Cost:
    return command(stack, "pool", "import", _pool_file(stack, 5_000_000, rows), says=f"Added {rows}.", size=rows)


def import_pool_by_page(app: Flask, stack: Stack, rows: int) -> Cost:
    """Time the upload with its preview, and then the import."""
    url, content = f"{stack.url}/admin/forex/pool", _pool_file(stack, 6_000_000, rows).read_bytes()
    with staff_browser(app, stack) as staff:
        fields = {"csrf_token": _attribute(ask(staff, "GET", url).text, "[name=csrf_token]", "value")}
        began_at = time.perf_counter()
        preview = ask(staff, "POST", url, data=fields, files={"file": ("pool.csv", content)})
        ask(staff, "POST", stack.url + _attribute(preview.text, "form[action*='/import/']", "action"), data=fields)
    cost = since(began_at, stack, rows)
    if rows_of(stack, "SELECT count(*) FROM accounts WHERE login LIKE '6______'") != [{"count": rows}]:
        raise RuntimeError("the page did not import every login")
    return cost


def _client(number: int, name: str) -> dict[str, object]:
    born = date(1960, 1, 1) + timedelta(days=number % 15_000)
    return {
        "Email": f"moved{number}@example.com",
        "Name": name,
        "Level": "Verified",
        "Phone": f"0857{10**7 + number}",
        "NIK": f"317101{born:%d%m%y}{1 + number // 15_000:04}",
        "Birth date": born,
        "CRM id": f"OLD-{number}",
        "Partner code": f"IB-{number % 200}",
        "Login": 7_000_000 + number,
        "Server": SERVER,
        "Type": "LIVE",
        "Password": f"Trader#{number:05}",
        "MT": 5,
        "Leverage": "1:100",
        "Currency": "USD",
        "Rate mode": "fixed",
        "Fixed rate": 10_000,
        "Bank": "BCA",
        "Bank account": 10**10 - 1 - number,
        "Bank holder": name.upper(),
        "VA provider": "midtrans",
        "VA bank": "Mandiri",
        "VA number": 10**11 + number,
        "VA biller code": 70012,
        "VA reference": f"old-va-{number:08}",
        "VA order id": uuid.UUID(int=number),
    }


def import_clients(stack: Stack, rows: int) -> Cost:
    """Every client has every column filled."""
    header = list(_client(0, ""))
    with transaction():
        missing = {column.name for column in client_columns()} - {*header}
    if missing:
        raise RuntimeError(f"add the columns {missing} to {__name__}")
    names = itertools.cycle(map(" ".join, itertools.product(GIVEN_NAMES.split(), FAMILY_NAMES.split())))
    clients = (list(_client(number, next(names)).values()) for number in range(rows))
    file = _write_csv(stack.folder / "clients.csv", header, clients)
    says = f"Added: clients {rows}, logins {rows}, banks {rows}, fixed VAs {rows}."
    return command(stack, "clients", "import", file, says=says, size=rows)


def _attribute(html: str, selector: str, name: str) -> str:
    return str(BeautifulSoup(html, "html.parser").select(selector)[0][name])
