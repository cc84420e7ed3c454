"""Prints each figure as it is measured, and last a line of JSON."""

import json
import statistics
from collections.abc import Callable
from dataclasses import astuple, replace

import click
import psutil

from bench.speed import bank, baseline, close, large, pipeline, reconcile, start
from bench.speed.baseline import Figures, Load
from bench.speed.failures import failed, reported

BURST = Load(deposits=3000, latency_ms=20)
CPU_BOUND = Load(deposits=10_000, latency_ms=0)
QUIET = Load(deposits=200, latency_ms=20, senders=1, gap_ms=50)
MT5_BOUND = Load(deposits=1000, latency_ms=20, connections=2)
SLOW_SERVER_MS = 2000
RATIOS = ("burst_ratio", "cpu_ratio", "quiet_ratio", "burst_ratio_batch_read", "cpu_ratio_batch_read")
OTHER_KEYS = (
    *("page_p95_ms", "page_growth", "api_p95_ms", "export_ratio", "start_ratio", "first_visits_per_s"),
    *("settlement_rows_per_s", "bank_lines_per_s", "close_logins_per_s", "job_growth", "peak_rss_mb"),
)
PARTS = ("start", "pipeline", "scaling", "reconcile", "large", "bank", "close")
OWN_PARTS = {"start", "large", "bank", "close"}  # these need no baseline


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
    """Time Kasir. A figure that was not measured is null. Items that failed are listed, and the exit status is 1."""
    parts = set(only or PARTS)
    if parts - OWN_PARTS and not baseline.is_present():
        click.echo(f"The pipeline needs Node and the baseline in {baseline.FOLDER} (or in $BASELINE).", err=True)
        parts &= OWN_PARTS
    measures: dict[str, Callable[[], dict[str, float] | None]] = {
        "start": start.measure,
        "pipeline": lambda: against_the_baseline(rounds),
        "scaling": lambda: show_scaling(rounds),
        "reconcile": reconcile.measure,
        "large": large.measure,
        "bank": bank.measure,
        "close": close.measure,
    }
    measured: dict[str, float] = {}
    for name in filter(parts.__contains__, PARTS):
        with reported(name):
            for key, figure in (measures[name]() or {}).items():
                measured[key] = max(figure, measured.get(key, 0))  # several parts give job_growth and peak_rss_mb
    figures = {key: round(measured[key], 2) if key in measured else None for key in (*RATIOS, *OTHER_KEYS)}
    click.echo(json.dumps({**figures, "failed": failed}))
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
