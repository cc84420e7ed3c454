"""The real `kasir demo` process."""

import os
import shlex
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import psycopg

from sandbox.demo.servers import free_port
from sandbox.demo.stack import KASIR, SOURCE_FOLDER


@contextmanager
def demo_process(folder, stop_signal):
    """Afterwards it must have stopped cleanly, and left nothing running."""
    callers_settings = {"DATABASE_URL": "not a database", "XENDIT_API_KEY": "the-callers-key"}
    command = [*KASIR, "demo", "--data", folder, "--port", str(free_port())]
    with subprocess.Popen(command, cwd=SOURCE_FOLDER, env=os.environ | callers_settings) as process:
        try:
            yield process
            descendants = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(stop_signal)
    assert process.returncode == 0
    assert not (folder / "demo.env").exists()
    assert [child for child in descendants if child.is_running() and child.status() != psutil.STATUS_ZOMBIE] == []


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, "The demo stopped while starting."
        time.sleep(0.1)


@contextmanager
def running_demo(folder, stop_signal=signal.SIGTERM):
    """Gives the settings in demo.env."""
    settings_file = folder / "demo.env"
    with demo_process(folder, stop_signal) as process:
        wait_for(process, settings_file.exists)
        yield dict(line.split("=", 1) for line in shlex.split(settings_file.read_text()))


def query(settings, sql):
    with psycopg.connect(settings["DATABASE_URL"]) as connection:
        return connection.execute(sql).fetchall()
