"""Times Kasir from the first webhook to the last deal, with the Procfile's processes and durable commits."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
import psutil
import requests
from sqlalchemy import text

from bench.inside import app_on
from bench.speed.baseline import Figures, Load, trade_server
from bench.speed.memory import kasir_peak_rss_mb
from cashier.db.transactions import transaction
from cashier.gateways.provider import OrderRequest
from cashier.ledger import checks
from cashier.providers.routing import gateways
from cashier.rates.sources import refresh_jisdor
from models.base import db
from models.policy import FIAT_USD
from models.servers import Group, Server
from sandbox.control import SandboxControl
from sandbox.demo.servers import HOST, free_port
from sandbox.demo.stack import PROCESS_TYPES, Stack, inherited_environment
from sandbox.settings import MT5_MANAGER, MT5_PASSWORD

CUSTOMERS = 1000
AMOUNT_IDR = 5_000_000
LONGEST_SECONDS = 300
SETTLE_SECONDS = 0.2  # between "ready" and the first webhook, as in the baseline
SENDERS = Path(__file__).with_name("senders.mjs")
MAIL_SINK = (sys.executable, "-m", "aiosmtpd", "--nosetuid", "--class", "aiosmtpd.handlers.Sink", "--listen")

# As the baseline does, it starts from deposits that wait for their payment.
SEED = """
INSERT INTO users (email, fs_uniquifier, confirmed_at)
SELECT 'trader' || n || '@example.com', md5(n::text), now() FROM generate_series(1, {customers}) n;

INSERT INTO accounts (customer_id, type, active, server_id, group_id, login, mt_version, keeper)
SELECT id, 'LIVE', true, 1 + id % {servers}, 1 + id % {servers}, 100000 + id, 5, 'mt5' FROM users ORDER BY id;
UPDATE login_owners SET due_at = NULL;  -- MT5 has long known these owners

INSERT INTO deposits (reference, customer_id, account_id, denomination, method, provider, state, amount_idr, amount,
                      rate, spread_percent, rate_source, quote_expires_at, expires_at, order_id, code)
SELECT upper(left(md5(n::text), 10)), 1 + n % {customers}, 1 + n % {customers}, 'FIAT USD', 'qris', 'xendit', 'waiting',
       {amount_idr}, 312.5, 16000, 0, 'jisdor', now() + interval '30 minutes', now() + interval '2 days',
       'pr-' || gen_random_uuid(), repeat(md5(n::text), 7)
FROM generate_series(1, {deposits}) n;
"""


@dataclass(frozen=True)
class Ready:
    stack: Stack
    trade_urls: Sequence[str]
    references: Sequence[str]


@contextmanager
def ready(load: Load, workers: int = 1, other_latencies_ms: Sequence[int] = ()) -> Iterator[Ready]:
    """Start a stack that is ready for the load. Customers are spread evenly over its trade server and any others."""
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        latencies_ms = (load.latency_ms, *other_latencies_ms)
        trade_urls = [running.enter_context(trade_server(ms, folder, load.adds_batch_read)) for ms in latencies_ms]
        # The provider's stand-in answers nobody while it saves its records or reads a mail.
        smtp_port = free_port()
        mail_elsewhere = {"SMTP_URL": f"smtp://{HOST}:{smtp_port}"}
        stack = running.enter_context(Stack(folder, settings=mail_elsewhere, saves_sandbox=False, processes=()))
        stack.supervisor.start("mailbox", [*MAIL_SINK, f"{HOST}:{smtp_port}"], inherited_environment())
        with app_on(stack):
            references = _seed(load, trade_urls, SandboxControl(stack.sandbox_url))
        for process_type in PROCESS_TYPES:
            stack.start(process_type)
        for number in range(2, workers + 1):
            stack.start("worker", f"worker{number}")
        stack.wait_until_healthy()
        wait_for(lambda: all(_get(f"{url}/stats")["connections"] >= load.connections * workers for url in trade_urls))
        time.sleep(SETTLE_SECONDS)
        yield Ready(stack, trade_urls, references)


def _seed(load: Load, trade_urls: Sequence[str], sandbox: SandboxControl) -> list[str]:
    with transaction():
        for number, url in enumerate(trade_urls, 1):
            credentials = {"manager_login": str(MT5_MANAGER), "manager_password": MT5_PASSWORD}
            server = Server(name=f"Bench-{number}", api_url=url, connections=load.connections, **credentials)
            db.session.add(Group(server=server, name="real\\std", denomination=FIAT_USD))
            db.session.flush()
        sizes = {"customers": CUSTOMERS, "servers": len(trade_urls), "deposits": load.deposits}
        db.session.execute(text(SEED.format(amount_idr=AMOUNT_IDR, **sizes).replace(":", r"\:")))
        references = list(db.session.scalars(text("SELECT reference FROM deposits ORDER BY id")))
    refresh_jisdor()
    limit = sandbox.configure().xendit_requests_per_minute
    sandbox.configure(xendit_requests_per_minute=0)
    for reference in references:
        gateways()["xendit"].create_order(OrderRequest(reference, "qris", "Demo Trader", AMOUNT_IDR, None))
    sandbox.configure(xendit_requests_per_minute=limit)
    return references


def run(load: Load, ready: Ready) -> Figures:
    """Send the load, and return the figures of the first trade server."""
    stack, trade_url = ready.stack, ready.trade_urls[0]
    expected = load.deposits // len(ready.trade_urls)
    used_before = _cpu_seconds(stack)
    sent_at = _send_webhooks(load, ready)
    wait_for(lambda: _get(f"{trade_url}/stats")["deals"] >= expected)
    used = {name: seconds - used_before[name] for name, seconds in _cpu_seconds(stack).items()}
    each_ms = ", ".join(f"{name} {1000 * seconds / load.deposits:.2f}" for name, seconds in used.items())
    click.echo(f"{'':<28}CPU ms a deposit: {each_ms}")
    booked_at = {comment[4:14]: at_ms / 1000 for comment, at_ms in _get(f"{trade_url}/booked").items()}
    if len(booked_at) != expected or _get(f"{trade_url}/stats")["duplicates"]:
        raise RuntimeError("a deposit was lost or booked twice")
    began_at = min(sent_at.values())
    waits_seconds = sorted(at - sent_at[reference] for reference, at in booked_at.items())
    return Figures(
        credits_per_s=expected / (max(booked_at.values()) - began_at),
        credit_p99_ms=1000 * waits_seconds[int((expected - 1) * 0.99)],
        peak_rss_mb=kasir_peak_rss_mb(stack),
    )


def _send_webhooks(load: Load, ready: Ready) -> dict[str, float]:
    """Return when each reference's webhook was sent, in epoch seconds."""
    work = {"references": ready.references, "senders": load.senders, "gapMs": load.gap_ms}
    work |= {"sandboxUrl": ready.stack.sandbox_url, "kasirUrl": ready.stack.url}
    printed = subprocess.check_output(["node", SENDERS], input=json.dumps(work), text=True)
    return {reference: at_ms / 1000 for reference, at_ms in json.loads(printed).items()}


def _cpu_seconds(stack: Stack) -> dict[str, float]:
    """Return the CPU time so far of each of the stack's processes, with its children."""
    process_ids = {name: child.process.pid for name, child in stack.supervisor.children.items()}
    process_ids["postgres"] = stack.postgres.process_id
    tops = {name: psutil.Process(process_id) for name, process_id in process_ids.items()}
    return {name: sum(sum(each.cpu_times()[:4]) for each in (top, *top.children(True))) for name, top in tops.items()}


def measure(load: Load, workers: int = 1, other_latencies_ms: Sequence[int] = ()) -> Figures:
    with ready(load, workers, other_latencies_ms) as kasir:
        figures = run(load, kasir)
        with app_on(kasir.stack):
            if broken := next(checks.breaks(), None):
                raise RuntimeError(f"the books broke: {broken}")
    return figures


def _get(url: str) -> dict[str, float]:
    with requests.Session() as session:
        session.trust_env = False
        answer: dict[str, float] = session.get(url, timeout=30).json()
    return answer


def wait_for(is_so: Callable[[], bool]) -> None:
    deadline = time.monotonic() + LONGEST_SECONDS
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"not finished after {LONGEST_SECONDS} s")
        time.sleep(0.25)
