"""Times `kasir reconcile` on deposits that have been through the pipeline, so that the provider and MT5 know them."""

import click

from bench.speed import pipeline
from bench.speed.baseline import Load
from bench.speed.large.bulk import Cost, command

DEPOSITS = 10_000


def measure() -> dict[str, float]:
    tenth, full = _after(DEPOSITS // 10), _after(DEPOSITS)
    return {"job_growth": full.seconds / tenth.seconds, "peak_rss_mb": full.peak_rss_mb}


def _after(deposits: int) -> Cost:
    load = Load(deposits, latency_ms=0, adds_batch_read=True)
    with pipeline.ready(load) as kasir:
        pipeline.run(load, kasir)
        kasir.stack.supervisor.stop("payments", "worker", "background", "clock")
        cost = command(kasir.stack, "reconcile", says=f" {deposits} checked, 0 put right, 0 for review", size=deposits)
    click.echo(f"kasir reconcile, {deposits:,} deposits: {cost.seconds:.1f} s, {cost.peak_rss_mb:.0f} MB")
    return cost
