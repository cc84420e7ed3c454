"""Kasir with 100,000 customers and a million movements, beside a tenth of that."""

import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from flask import current_app

from bench.inside import app_on
from bench.speed.failures import reported
from bench.speed.large import api, bulk, crowds, data, exports, pages
from bench.speed.large.addresses import Page
from bench.speed.large.bulk import Cost
from cashier.db.enqueue import JOBS
from cashier.db.transactions import transaction
from cashier.exports.catalogue import EXPORTS
from models.base import db
from sandbox.demo.stack import Stack

T = TypeVar("T")

# In the order in which they run, because the later ones leave rows that the books and the MT5 server do not know.
STEPS = ("commands", "clients", "pages", "api", "visits", "withdrawals", "jobs", "exports", "settlement", "pool")
# At full scale. A tenth of each is the usual size.
FILE_ROWS, POOL_ROWS, CLIENT_ROWS, FIRST_VISITS, WITHDRAWALS = 1_000_000, 50_000, 50_000, 1000, 200
SETTLEMENT, VISITS, COPY, CSV = "settlement import", "first visits", "COPY of the deposits", "export deposits"


@dataclass(frozen=True)
class Figures:
    page_p95_ms: dict[Page, float] = field(default_factory=dict)
    api_p95_ms: dict[api.Call, float] = field(default_factory=dict)
    costs: dict[str, Cost] = field(default_factory=dict)


def measure(scale: float = 1, steps: Collection[str] = STEPS) -> dict[str, float]:
    """Return each figure that these steps gave."""
    tenth, full = _measure_at(scale / 10, steps), _measure_at(scale, steps)
    costs = full.costs
    seconds = [{job: cost.seconds for job, cost in each.costs.items() if job != COPY} for each in (full, tenth)]
    figures = {
        "page_growth": _print_growth("p95 ms", full.page_p95_ms, tenth.page_p95_ms),
        "api_growth": _print_growth("p95 ms", full.api_p95_ms, tenth.api_p95_ms),
        "job_growth": _print_growth("seconds", *seconds),
        "page_p95_ms": max(full.page_p95_ms.values(), default=None),
        "api_p95_ms": max(full.api_p95_ms.values(), default=None),
        "export_ratio": costs[CSV].seconds / costs[COPY].seconds if {CSV, COPY} <= costs.keys() else None,
        "first_visits_per_s": costs[VISITS].per_second if VISITS in costs else None,
        "settlement_rows_per_s": costs[SETTLEMENT].per_second if SETTLEMENT in costs else None,
        "peak_rss_mb": max((cost.peak_rss_mb for each in (tenth, full) for cost in each.costs.values()), default=None),
    }
    return {key: value for key, value in figures.items() if value is not None}


def _print_growth(unit: str, full: Mapping[T, float], tenth: Mapping[T, float]) -> float | None:
    """Print the items, slowest first, and return the worst growth of any."""
    growth = {item: figure / tenth[item] for item, figure in full.items() if item in tenth}
    if not growth:
        return None
    print(f"\n{unit:>9}{'a tenth':>9}{'growth':>8}")
    for item in sorted(growth, key=full.__getitem__, reverse=True):
        print(f"{full[item]:9.2f}{tenth[item]:9.2f}{growth[item]:8.2f}  {item}")
    worst = max(growth, key=growth.__getitem__)
    print(f"The worst growth is {growth[worst]:.2f}, of {worst}.", flush=True)
    return growth[worst]


def _measure_at(scale: float, steps: Collection[str]) -> Figures:
    with tempfile.TemporaryDirectory() as folder, Stack(folder, processes=(), saves_sandbox=False) as stack:
        began_at = time.perf_counter()
        data.generate(stack, scale)
        print(f"{data.MOVEMENTS * scale:,.0f} movements loaded in {time.perf_counter() - began_at:.0f} s", flush=True)
        with app_on(stack):
            return measure_on(stack, scale, steps)


def measure_on(stack: Stack, scale: float, steps: Collection[str]) -> Figures:
    app, figures = current_app, Figures()
    file_rows, pool_rows = round(FILE_ROWS * scale), round(POOL_ROWS * scale)

    def run(job: str, timed: Callable[..., Cost], *arguments: object) -> None:
        with reported(job):
            cost = figures.costs[job] = timed(*arguments)
            size, memory = f", {cost.size:,} rows" * bool(cost.size), f", {cost.peak_rss_mb:.0f} MB"
            print(f"  {job}: {cost.seconds:.3f} s{size}{memory * bool(cost.peak_rss_mb)}", flush=True)
        db.session.remove()  # PostgreSQL ends a transaction that idles through the next job

    if "commands" in steps:
        data.rows_of(stack, bulk.FOR_THE_COMMANDS)
        for line in bulk.COMMANDS:
            run(f"kasir {line}", bulk.command, stack, *line.split())
        run("kasir doctor", bulk.doctor, stack)
    if {"clients", "pages"} & {*steps}:  # an import has a page
        run("clients import", bulk.import_clients, stack, round(CLIENT_ROWS * scale))
        run("kasir clients report", bulk.command, stack, "clients", "report")
    run("web to its first answer", bulk.start_web, app, stack)
    if "pages" in steps:
        with reported("pages"):
            figures.page_p95_ms.update(pages.p95_ms(app, stack))
    if "api" in steps:
        with reported("API"):
            figures.api_p95_ms.update(api.p95_ms(app, stack))
    if "visits" in steps:
        run(VISITS, crowds.first_visits, app, stack, round(FIRST_VISITS * scale))
    if "withdrawals" in steps:
        run("withdrawals, request to paid", crowds.withdrawals, stack, round(WITHDRAWALS * scale))
    if "jobs" in steps:
        with transaction():
            queues = [queue for job in JOBS.values() for queue in job.queues()]
        for queue in queues:
            run(f"one batch of {queue}", bulk.one_batch, queue)
    if "exports" in steps:
        with reported("more deposits"):
            bulk.top_up_deposits(stack, file_rows)
        run(COPY, exports.copy_deposits, stack)
        rows = figures.costs[COPY].size if COPY in figures.costs else None
        run(CSV, exports.download, app, stack, "deposits", "csv", rows)
        run("export deposits as xlsx", exports.download, app, stack, "deposits", "xlsx", rows)
        for name in sorted(EXPORTS.keys() - {"deposits"}):
            run(f"export {name}", exports.download, app, stack, name)
    if "settlement" in steps:
        run(SETTLEMENT, bulk.import_settlement, stack, file_rows)
    if "pool" in steps:
        run("pool import by command", bulk.import_pool_by_command, stack, pool_rows)
        run("pool import by page", bulk.import_pool_by_page, app, stack, pool_rows)
    if "clients" in steps:  # last, because the workers would send the invitations
        run("kasir clients invite", bulk.command, stack, "clients", "invite")
    return figures
