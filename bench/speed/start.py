"""How long `kasir --help` takes, beside the least that a Flask command could."""

import statistics
import subprocess
import sys
import time

from sandbox.demo.stack import KASIR, SOURCE_FOLDER, inherited_environment

RUNS = 11
COMMANDS = ((*KASIR, "--help"), (sys.executable, "-c", "import flask"))


def _seconds(command: tuple[str, ...]) -> float:
    began_at = time.perf_counter()
    subprocess.run(command, env=inherited_environment(), cwd=SOURCE_FOLDER, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began_at


def measure() -> dict[str, float]:
    """The two commands take turns, and each time is a median."""
    runs = [[_seconds(command) for command in COMMANDS] for _ in range(RUNS)]
    kasir, flask = map(statistics.median, zip(*runs, strict=True))
    print(f"kasir --help: {kasir:.3f} s, import flask: {flask:.3f} s", flush=True)
    return {"start_ratio": kasir / flask}
