"""The pipeline that Kasir is measured against, and its trade server, which both sides use."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sandbox.demo.child import Child
from sandbox.demo.servers import HOST, Postgres, Redis, free_port, is_free
from sandbox.demo.stack import SOURCE_FOLDER, inherited_environment, is_listening

FOLDER = Path(os.environ.get("BASELINE") or SOURCE_FOLDER.parent / "shared" / "baseline")
# MT5 reads many logins' groups in one call. The baseline never asks for a group, so its trade server lacks that call.
COMMANDS = "const commands = {"
BATCH_READ = "'/api/user/get_batch': (q) => q.login.split(',').map((login) => commands['/api/user/get']({ login })),"


@dataclass(frozen=True)
class Load:
    deposits: int
    latency_ms: int
    connections: int = 8
    senders: int = 32
    gap_ms: int = 0
    adds_batch_read: bool = False  # give the trade server BATCH_READ


@dataclass(frozen=True)
class Figures:
    credits_per_s: float
    credit_p99_ms: float
    peak_rss_mb: float = 0


def is_present() -> bool:
    return (FOLDER / "run").exists() and shutil.which("node") is not None


def measure(load: Load) -> Figures:
    port = next(port for port in iter(free_port, None) if is_free(port + 1))
    options = {**vars(load), "port": port}
    del options["adds_batch_read"]
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    with tempfile.TemporaryDirectory() as folder, Postgres(folder) as postgres, Redis(folder) as redis:
        environment = os.environ | {"DATABASE_URL": postgres.create_database("baseline"), "REDIS_URL": redis.url}
        printed = subprocess.check_output([FOLDER / "run", *arguments], env=environment, text=True)
    result = json.loads(printed.splitlines()[-1])
    return Figures(result["credits_per_s"], result["credit_p99_ms"])


@contextmanager
def trade_server(latency_ms: int, log_folder: Path, adds_batch_read: bool) -> Iterator[str]:
    port, script = free_port(), FOLDER / "trade-server.js"
    if adds_batch_read:
        script = _with_batch_read(script, log_folder / f"trade-{port}")
    command = ["node", str(script), str(port), str(latency_ms)]
    server = Child("trade server", command, log_folder / f"trade-{port}.log", env=inherited_environment())
    try:
        server.wait_until(lambda: is_listening(port))
        yield f"http://{HOST}:{port}"
    finally:
        server.reap()


def _with_batch_read(script: Path, copy: Path) -> Path:
    before, after = script.read_text().split(COMMANDS)
    copy.mkdir()
    for file in (*FOLDER.glob("*.js"), FOLDER / "package.json"):
        shutil.copyfile(file, copy / file.name)
    (copy / script.name).write_text(before + COMMANDS + BATCH_READ + after)
    return copy / script.name
