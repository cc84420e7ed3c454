"""Kasir with 100,000 customers and a million movements, beside a tenth of that."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

from flask import current_app

from bench.inside import app_on
from bench.speed.large import api, bulk, crowds, data, pages
from bench.speed.large.addresses import Page
from bench.speed.large.bulk import Cost
from sandbox.demo.stack import Stack

# At full scale. A tenth of each is the usual size.
FILE_ROWS, POOL_ROWS, CLIENT_ROWS, FIRST_VISITS, WITHDRAWALS = 1_000_000, 50_000, 50_000, 1000, 200
SETTLEMENT = "settlement import"


@dataclass(frozen=True)
class Figures:
    p95_ms: dict[Page, float]
    costs: dict[str, Cost]
    sizes: dict[str, int]
    api_p95_ms: dict[api.Call, float]


def measure(scale: float = 1) -> dict[str, float]:
    tenth, full = _measure_at(scale / 10), _measure_at(scale)
    growth = {page: p95_ms / tenth.p95_ms[page] for page, p95_ms in full.p95_ms.items()}
    slowest_first = sorted(full.p95_ms, key=full.p95_ms.__getitem__, reverse=True)
    print(f"\n{'p95 ms':>8}{'a tenth':>9}{'growth':>8}  page")
    for page in slowest_first:
        print(f"{full.p95_ms[page]:8.1f}{tenth.p95_ms[page]:9.1f}{growth[page]:8.2f}  {page}")
    print(f"The worst growth is {max(growth.values()):.2f}, of {max(growth, key=growth.__getitem__)}.")
    print(f"\n{'p95 ms':>8}{'a tenth':>9}  endpoint")
    for call in sorted(full.api_p95_ms, key=full.api_p95_ms.__getitem__, reverse=True):
        print(f"{full.api_p95_ms[call]:8.1f}{tenth.api_p95_ms[call]:9.1f}  {call}")
    print(f"\n{'size':>10}{'seconds':>9}{'a tenth':>9}{'growth':>8}{'MB':>6}  job")
    for job, cost in full.costs.items():
        times = f"{cost.seconds:9.2f}{tenth.costs[job].seconds:9.2f}{cost.seconds / tenth.costs[job].seconds:8.1f}"
        print(f"{full.sizes[job]:10,}{times}{cost.peak_rss_mb:6.0f}  {job}")
    return {
        "page_p95_ms": full.p95_ms[slowest_first[0]],
        "page_growth": growth[slowest_first[0]],
        "api_p95_ms": max(full.api_p95_ms.values()),
        "settlement_rows_per_s": full.sizes[SETTLEMENT] / full.costs[SETTLEMENT].seconds,
        "peak_rss_mb": max(cost.peak_rss_mb for figures in (tenth, full) for cost in figures.costs.values()),
    }


def _measure_at(scale: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder, Stack(folder, processes=()) as stack:
        began_at = time.perf_counter()
        data.generate(stack, scale)
        print(f"{data.MOVEMENTS * scale:,.0f} movements loaded in {time.perf_counter() - began_at:.0f} s", flush=True)
        with app_on(stack):
            return measure_on(stack, scale)


def measure_on(stack: Stack, scale: float) -> Figures:
    """Run every measurement on the stack.

    The order matters, because the later jobs leave rows that the books and the MT5 server do not know.
    """
    app, costs, sizes = current_app, {}, {}

    def run(job: str, size: float, timed: Callable[[int], Cost]) -> None:
        sizes[job] = max(1, round(size))
        costs[job] = timed(sizes[job])
        print(f"  {job}: {costs[job].seconds:.2f} s", flush=True)

    run("kasir --help", 1, lambda _: bulk.command(stack, "--help"))
    run("kasir verify", data.MOVEMENTS * scale, lambda _: bulk.command(stack, "verify"))
    run("clients import", CLIENT_ROWS * scale, lambda rows: bulk.import_clients(stack, rows))
    run("web to its first answer", 1, lambda _: bulk.start_web(app, stack))
    p95_ms = pages.p95_ms(app, stack)
    print(f"  the slowest of {len(p95_ms)} pages: {max(p95_ms.values()):.1f} ms", flush=True)
    api_p95_ms = api.p95_ms(app, stack)
    print(f"  the slowest of {len(api_p95_ms)} API calls: {max(api_p95_ms.values()):.1f} ms", flush=True)
    run("first visits", FIRST_VISITS * scale, lambda count: crowds.first_visits(app, stack, count))
    bulk.top_up(stack, round(FILE_ROWS * scale))
    run("export as CSV", FILE_ROWS * scale, lambda rows: bulk.export_deposits(app, stack, rows, "csv"))
    run("export as xlsx", FILE_ROWS * scale, lambda rows: bulk.export_deposits(app, stack, rows, "xlsx"))
    run(SETTLEMENT, FILE_ROWS * scale, lambda rows: bulk.import_settlement(stack, rows))
    run("withdrawals, request to paid", WITHDRAWALS * scale, lambda count: crowds.withdrawals(stack, count))
    run("pool import by command", POOL_ROWS * scale, lambda rows: bulk.import_pool_by_command(stack, rows))
    run("pool import by page", POOL_ROWS * scale, lambda rows: bulk.import_pool_by_page(app, stack, rows))
    return Figures(p95_ms, costs, sizes, api_p95_ms)
