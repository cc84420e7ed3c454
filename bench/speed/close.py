"""Times `kasir close` over 100,000 logins, while the workers go on crediting deposits."""

import json
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import psutil
from sqlalchemy import text

from bench.inside import app_on, without_logs
from bench.speed.memory import kasir_peak_rss_mb, peak_rss_mb
from bench.speed.pipeline import wait_for
from cashier.core.references import new_token
from cashier.db.transactions import transaction
from cashier.deposits import orders
from cashier.rates.sources import refresh_jisdor
from models.accounts import Account
from models.base import db
from models.policy import FIAT_USD
from models.servers import Group, Server
from sandbox.control import SandboxControl
from sandbox.demo.stack import KASIR, PROCESS_TYPES, SOURCE_FOLDER, Stack
from sandbox.settings import MT5_MANAGER, MT5_PASSWORD

LOGINS, TRADERS, DEPOSITS = 100_000, 2000, 200
BALANCE, PROFIT, FLOATING = 1000, 25, -10
LATENCY_SECONDS, DEPOSIT_GAP_SECONDS = 0.02, 0.2

SEED = """
INSERT INTO users (email, fs_uniquifier, confirmed_at, legal_name, level_id)
SELECT 'trader' || n || '@example.com', md5(n::text), now(), 'Demo Trader',
    (SELECT id FROM levels WHERE NOT is_starting)
FROM generate_series(1, {logins}) n;
INSERT INTO accounts (customer_id, type, active, server_id, group_id, login, mt_version, keeper)
SELECT id, 'LIVE', true, 1, 1, {first_login} - 1 + id, 5, 'mt5' FROM users ORDER BY id;
ANALYZE
"""


def measure(logins: int = LOGINS) -> dict[str, float]:
    """Run two closes and time the second, because it also rolls each login forward."""
    with tempfile.TemporaryDirectory() as folder, Stack(folder, saves_sandbox=False, processes=()) as stack:
        sandbox = SandboxControl(stack.sandbox_url)
        everyone = sandbox.add_logins(logins, balance=BALANCE)
        with app_on(stack), without_logs():
            references = _seed(stack, everyone)
        _close(stack)
        traders = everyone[:: logins // TRADERS][:TRADERS]
        for login in traders:
            sandbox.set_trading(login, profit=PROFIT, floating=FLOATING)
        sandbox.configure(mt5_latency_seconds=LATENCY_SECONDS)
        for process_type in PROCESS_TYPES:
            stack.start(process_type)
        stack.wait_until_healthy()

        is_over = threading.Event()
        payer = threading.Thread(target=_pay, args=(stack, references, is_over))
        payer.start()
        try:
            summary, seconds, close_rss_mb = _close(stack)
        finally:
            is_over.set()
            payer.join()
        wait_for(lambda: sandbox.counts().deals >= len(traders) + sandbox.counts().payments)
        waits_ms = _credit_waits_ms(sandbox, len(traders))
        rss_mb = max(close_rss_mb, kasir_peak_rss_mb(stack))

    least = logins * BALANCE + len(traders) * (PROFIT + FLOATING)
    is_right = 0 <= Decimal(summary["owed"]["USD"]) - least <= len(waits_ms) * 100
    if summary["logins"] != logins or summary["unexplained_logins"] or not is_right:
        raise RuntimeError(f"the close is wrong: {summary}")
    print(f"{logins:,} logins closed in {seconds:.1f} s, by a process of {close_rss_mb:.0f} MB.")
    waits = f"a median of {statistics.median(waits_ms):.0f} ms, at most {max(waits_ms):.0f} ms"
    print(f"Meanwhile {len(waits_ms)} deposits were credited, from payment to deal in {waits}.")
    return {"close_logins_per_s": logins / seconds, "peak_rss_mb": rss_mb}


def _seed(stack: Stack, logins: Sequence[int]) -> list[str]:
    with transaction():
        credentials = {"manager_login": str(MT5_MANAGER), "manager_password": MT5_PASSWORD}
        server = Server(name="Bench", api_url=stack.sandbox_url, **credentials)
        db.session.add(Group(server=server, name="real\\std", denomination=FIAT_USD))
        db.session.flush()
        db.session.execute(text(SEED.format(logins=len(logins), first_login=logins[0]).replace(":", r"\:")))
    refresh_jisdor()
    references = []
    for account_id in range(1, len(logins), len(logins) // DEPOSITS):
        account = db.session.get_one(Account, account_id)
        if account.customer:
            references.append(orders.start(account.customer, account.id, "qris", 1_000_000, new_token()).reference)
    return references


def _close(stack: Stack) -> tuple[dict, float, float]:  # type: ignore[type-arg]
    began_at, rss_mb = time.perf_counter(), 0.0
    command = [*KASIR, "close"]
    with subprocess.Popen(command, env=stack.environment, cwd=SOURCE_FOLDER, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error, IndexError):
                rss_mb = max(rss_mb, peak_rss_mb([process.pid]))
            time.sleep(0.1)
        output = process.communicate()[0].decode()
    if process.returncode:
        raise RuntimeError(f"kasir close failed: {output}")
    return json.loads(output.splitlines()[-1]), time.perf_counter() - began_at, rss_mb


def _pay(stack: Stack, references: Sequence[str], is_over: threading.Event) -> None:
    sandbox = SandboxControl(stack.sandbox_url)
    for reference in references:
        if is_over.wait(DEPOSIT_GAP_SECONDS):
            return
        sandbox.pay(reference)


def _credit_waits_ms(sandbox: SandboxControl, trades: int) -> list[float]:
    paid_at = {payment.reference: payment.paid_at for payment in sandbox.payments()}
    credits = sandbox.deals(skip=trades)
    return [1000 * (deal.booked_at - paid_at[deal.comment[4:].partition("-")[0]]).total_seconds() for deal in credits]
