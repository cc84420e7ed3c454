"""`make drill SEED=1 MOVEMENTS=10000`, and `make drill ARGS=--planted`."""

import json
import logging
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import click

from bench.drill.planted import trials
from bench.drill.planted.catalogue import PLANTED
from bench.drill.run import Drill, log, run

MOST_EXPLAINED = 100


@click.command()
@click.option("--seed", envvar="SEED", show_envvar=True, default=1, show_default=True)
@click.option(
    "--movements",
    envvar="MOVEMENTS",
    show_envvar=True,
    default=1000,
    show_default=True,
    type=click.IntRange(1, 100_000),
)
@click.option(
    "--planted", is_flag=True, help="Plant faults in Kasir, one at a time, and see that the judge finds each."
)
@click.argument("faults", nargs=-1, type=click.Choice([each.patch.__name__ for each in PLANTED]), metavar="[FAULT]...")
def main(seed: int, movements: int, planted: bool, faults: tuple[str, ...]) -> None:
    """Move money through Kasir under faults, and judge the result. The last line of output is JSON.

    Naming planted faults tries only those.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _show_progress()
    folder = Path(tempfile.mkdtemp(prefix="kasir-drill-"))
    is_clean = _try_planted(faults, folder) if planted or faults else _drill(seed, movements, folder)
    if is_clean:
        shutil.rmtree(folder)
    sys.exit(0 if is_clean else 1)


def _show_progress() -> None:
    logging.getLogger("sandbox.demo.processes").setLevel(logging.ERROR)  # here a restart is no news
    logging.getLogger("cashier").setLevel(logging.ERROR)  # the market enqueues its job even while Redis is down
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def _try_planted(names: tuple[str, ...], folder: Path) -> bool:
    figures = trials.try_all(folder, names)
    if figures["caught"] < figures["planted"]:
        print(f"Each drill's findings, logs and evidence are in {folder}")
    print(json.dumps(figures))
    return figures["caught"] == figures["planted"]


def _drill(seed: int, movements: int, folder: Path) -> bool:
    log.info("seed %d, %d movements; the logs are in %s", seed, movements, folder / "logs")
    result = run(Drill.of_everything(seed, movements), folder)
    for kind, count in result.faults.items():
        print(f"{count:6} {kind}")
    for finding in result.findings[:MOST_EXPLAINED]:
        print(finding)
    if result.findings:
        result.save(folder)
        print(f"All {len(result.findings)} findings, the logs, the database and the evidence are in {folder}")
    print(json.dumps(result.figures()))
    return not result.findings


if __name__ == "__main__":
    main()
