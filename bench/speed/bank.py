"""Times a large bank statement from its file to its matches. Booking the lines is not included.

A file that large is confirmed by a second person's own download, so the time includes reading it twice.
"""

import json
import subprocess
import sys
import tempfile
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from subprocess import PIPE

from sqlalchemy import text

from bench.inside import app_on
from bench.speed.memory import peak_rss_mb
from cashier.bank import accounts
from cashier.core.times import WIB, now
from cashier.db.transactions import transaction
from cashier.users.invitations import add_staff
from models.base import db
from models.users import StaffRole
from sandbox.bank import books, files
from sandbox.demo.stack import SOURCE_FOLDER, Stack
from sandbox.records import BankLine, Records
from sandbox.settings import BANK_ACCOUNTS

LINES, DAYS = 100_000, 25
LINES_PER_REQUEST = 5  # every fifth line pays an open request
LAYOUT = "bca-business.csv"
FIRST_CODED_IDR = 5_000_001
# Customer n is named after the letters of n, and has one request.
REQUESTS = """
INSERT INTO users (email, password, active, fs_uniquifier, legal_name)
SELECT 'bank' || n || '@example.com', '', true, 'bank' || n, 'CONTOH ' || translate(n::text, '0123456789', 'ABCDEFGHIJ')
FROM generate_series(0, {count} - 1) n;
INSERT INTO accounts (customer_id, type, keeper) SELECT id, 'LIVE', 'kasir' FROM users WHERE email LIKE 'bank%';
INSERT INTO bank_transfers (created_at, reference, customer_id, account_id, denomination, sent_as, instructions, amount,
    state, bank_account_id, coded_amount_idr, unique_code, expires_at)
SELECT now() - interval '30 days', 'B' || (100000000 + n), u.id, a.id, 'FIAT USD', 'FIAT IDR', '', {first} + n,
    'waiting', (SELECT id FROM bank_accounts), {first} + n, 1, now() + interval '1 day'
FROM generate_series(0, {count} - 1) n
JOIN users u ON u.email = 'bank' || n || '@example.com' JOIN accounts a ON a.customer_id = u.id;
ANALYZE
"""


def measure(lines: int = LINES) -> dict[str, float]:
    requests = lines // LINES_PER_REQUEST
    with tempfile.TemporaryDirectory() as folder, Stack(folder, processes=()) as stack:
        file = Path(folder) / LAYOUT
        file.write_bytes(_statement(lines))
        with app_on(stack):
            accounts.add(accounts.Draft("bca", BANK_ACCOUNTS["bca"]), None)
            for number in (1, 2):
                add_staff(f"finance{number}@example.com", StaffRole.FINANCE)
            with transaction():
                db.session.execute(text(REQUESTS.format(count=requests, first=FIRST_CODED_IDR)))
        # In a process of its own, so that its size is that of the work alone.
        command = [sys.executable, "-m", "bench.speed.bank_work", str(file)]
        with subprocess.Popen(command, env=stack.environment, cwd=SOURCE_FOLDER, stdin=PIPE, stdout=PIPE) as process:
            assert process.stdout
            result = json.loads(process.stdout.readline())
            result["peak_rss_mb"] = peak_rss_mb([process.pid])
    if (result["matched"], result["sure"]) != (lines, requests):
        raise RuntimeError(f"expected {lines} lines and {requests} sure matches, and got {result}")
    steps = ", ".join(f"{step} {seconds:.1f} s" for step, seconds in result["seconds"].items())
    print(f"{lines:,} statement lines, {requests:,} of them sure matches: {steps}; {result['peak_rss_mb']:.0f} MB")
    return {"bank_lines_per_s": lines / sum(result["seconds"].values()), "peak_rss_mb": result["peak_rss_mb"]}


def _statement(count: int) -> bytes:
    chance, began_at, lines = Random(1), now() - timedelta(days=DAYS), []
    for number in range(count):
        request, place = divmod(number, LINES_PER_REQUEST)
        name = "CONTOH " + str(request).translate(str.maketrans("0123456789", "ABCDEFGHIJ"))
        other_idr = chance.randint(1, 4_000) * 1_000 * (-1 if place == 1 else 1)
        amount = Decimal(other_idr if place else FIRST_CODED_IDR + request)
        at = began_at + timedelta(days=DAYS) * number / count
        lines.append(BankLine(id=number, bank="bca", at=at, amount=amount, name=name, note="deposit"))
    days = began_at.astimezone(WIB).date(), now().astimezone(WIB).date()
    return files.contents(LAYOUT, books.period(Records(bank_lines=lines), "bca", *days))
