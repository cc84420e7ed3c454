"""`make drill SEED=1 MOVEMENTS=10000`"""

import json
import logging
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import click

from bench.drill.run import Drill, run, say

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
def main(seed: int, movements: int) -> None:
    """Move money through Kasir under faults, and judge the result. The last line of output is JSON."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("sandbox.demo.processes").setLevel(logging.ERROR)  # restarts are expected here
    folder = Path(tempfile.mkdtemp(prefix="kasir-drill-"))
    say(f"seed {seed}, {movements} movements; the logs are in {folder / 'logs'}")
    result = run(Drill(seed, movements), folder)
    for kind, count in result.faults.items():
        print(f"{count:6} {kind}")
    for finding in result.findings[:MOST_EXPLAINED]:
        print(finding)
    if result.findings:
        (folder / "findings.txt").write_text("".join(f"{finding}\n" for finding in result.findings))
        print(f"All {len(result.findings)} findings, the logs, the database and the sandbox's records are in {folder}")
    else:
        shutil.rmtree(folder)
    print(json.dumps(result.figures()))
    sys.exit(1 if result.findings else 0)


if __name__ == "__main__":
    main()
