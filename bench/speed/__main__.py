"""Prints each figure as it is measured, and last a line of JSON."""

import json
import statistics
from collections.abc import Callable
from dataclasses import astuple, replace

import click
import psutil

from bench.speed import bank, baseline, close, large, pipeline
from bench.speed.baseline import Figures, Load

BURST = Load(deposits=3000, latency_ms=20)
CPU_BOUND = Load(deposits=10_000, latency_ms=0)
QUIET = Load(deposits=200, latency_ms=20, senders=1, gap_ms=50)
MT5_BOUND = Load(deposits=1000, latency_ms=20, connections=2)
SLOW_SERVER_MS = 2000
RATIOS = ("burst_ratio", "cpu_ratio", "quiet_ratio", "burst_ratio_batch_read", "cpu_ratio_batch_read")
PARTS = ("pipeline", "scaling", "large", "bank", "close")
OWN_PARTS = {"large", "bank", "close"}  # these need no baseline


def stolen_percent() -> float:
    """Return the share of CPU time that the host took since the last call. Busy neighbours show first in the p99."""
    return getattr(psutil.cpu_times_percent(), "steal", 0.0)


def medians(rounds: int, title: str, **sides: Callable[[], Figures]) -> list[Figures]:
    """Return each side's median figures. The sides take turns, so that a change in the machine's load affects both."""
    stolen_percent()
    runs = zip(*([measure() for measure in sides.values()] for _ in range(rounds)), strict=True)
    middles = [Figures(*map(statistics.median, zip(*map(astuple, its_runs), strict=True))) for its_runs in runs]
    for side, figures in zip(sides, middles, strict=True):
        rate = f"{figures.credits_per_s:6.0f} credits/s"
        click.echo(f"{title:<28}{side:<14}{rate}   p99 to the deal {figures.credit_p99_ms:6.0f} ms")
    click.echo(f"{title:<28}the host kept back {stolen_percent():.1f}% of the CPU time")
    return middles


def against_the_baseline(rounds: int) -> dict[str, float]:
    def sides(load: Load) -> dict[str, Callable[[], Figures]]:
        return {"kasir": lambda: pipeline.measure(load), "baseline": lambda: baseline.measure(load)}

    def also_with_batch_read(title: str, load: Load) -> list[Figures]:
        batched = replace(load, adds_batch_read=True)
        return medians(rounds, title, **sides(load), batch_read=lambda: pipeline.measure(batched))

    burst, their_burst, batched_burst = also_with_batch_read("3,000 at 20 ms", BURST)
    cpu, their_cpu, batched_cpu = also_with_batch_read("10,000 with no latency", CPU_BOUND)
    quiet, their_quiet = medians(rounds, "one every 50 ms", **sides(QUIET))
    return {
        "burst_ratio": burst.credits_per_s / their_burst.credits_per_s,
        "cpu_ratio": cpu.credits_per_s / their_cpu.credits_per_s,
        "burst_ratio_batch_read": batched_burst.credits_per_s / their_burst.credits_per_s,
        "cpu_ratio_batch_read": batched_cpu.credits_per_s / their_cpu.credits_per_s,
        "quiet_ratio": quiet.credit_p99_ms / their_quiet.credit_p99_ms,
        "peak_rss_mb": max(burst.peak_rss_mb, cpu.peak_rss_mb, quiet.peak_rss_mb),
    }


def show_scaling(rounds: int) -> None:
    medians(
        rounds,
        "2 connections a worker",
        one_worker=lambda: pipeline.measure(MT5_BOUND),
        two_workers=lambda: pipeline.measure(MT5_BOUND, workers=2),
    )
    medians(
        rounds,
        "beside a second server",
        that_is_quick=lambda: pipeline.measure(QUIET, other_latencies_ms=[QUIET.latency_ms]),
        that_takes_2_s=lambda: pipeline.measure(QUIET, other_latencies_ms=[SLOW_SERVER_MS]),
    )


@click.command()
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run just these parts.")
@click.option("--rounds", type=click.IntRange(1, 9), default=3, show_default=True, help="Runs behind each median.")
def main(only: tuple[str, ...], rounds: int) -> None:
    """Time Kasir. A figure that was not measured is null."""
    parts = set(only or PARTS)
    if parts - OWN_PARTS and not baseline.is_present():
        click.echo(f"The pipeline needs Node and the baseline in {baseline.FOLDER} (or in $BASELINE).", err=True)
        parts &= OWN_PARTS
    measured = against_the_baseline(rounds) if "pipeline" in parts else {}
    if "scaling" in parts:
        show_scaling(rounds)
    for name, part in (("large", large), ("bank", bank), ("close", close)):
        if name in parts:
            figures = part.measure()
            measured |= figures | {"peak_rss_mb": max(figures["peak_rss_mb"], measured.get("peak_rss_mb", 0))}
    rates = ("settlement_rows_per_s", "bank_lines_per_s", "close_logins_per_s")
    keys = (*RATIOS, "page_p95_ms", "page_growth", "api_p95_ms", *rates, "peak_rss_mb")
    click.echo(json.dumps({key: round(measured[key], 2) if key in measured else None for key in keys}))


if __name__ == "__main__":
    main()
