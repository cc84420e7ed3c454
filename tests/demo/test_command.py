import os
import shlex
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

import psutil
import psycopg
import pytest
import requests
from click.testing import CliRunner

from sandbox.demo.command import claimed, demo
from sandbox.demo.servers import free_port
from sandbox.demo.stack import KASIR, PROCESS_TYPES, RELEASE, SOURCE_FOLDER


def test_the_demo_runs_the_same_processes_as_the_procfile():
    lines = [f"{name}: kasir {' '.join(words)}" for name, words in {"release": RELEASE, **PROCESS_TYPES}.items()]
    assert (SOURCE_FOLDER / "Procfile").read_text().splitlines() == lines


def test_a_second_demo_in_one_folder_is_refused_and_leaves_the_first_alone(tmp_path):
    (tmp_path / "demo.env").write_text("PORT=8000\n")
    with claimed(tmp_path):
        result = CliRunner().invoke(demo, ["--data", str(tmp_path)])
    assert result.exit_code == 1
    assert "already running" in result.output
    assert (tmp_path / "demo.env").exists()


def test_a_busy_port_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*KASIR, "demo", "--data", tmp_path, "--port", str(taken.getsockname()[1])]
        result = subprocess.run(command, cwd=SOURCE_FOLDER, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Choose another with --port" in result.stderr


@contextmanager
def running_demo(folder, stop_signal):
    settings_file = folder / "demo.env"
    callers_settings = {"DATABASE_URL": "not a database", "XENDIT_API_KEY": "the-callers-key"}
    command = [*KASIR, "demo", "--data", folder, "--port", str(free_port())]
    with subprocess.Popen(command, cwd=SOURCE_FOLDER, env=os.environ | callers_settings) as process:
        try:
            while not settings_file.exists():
                if process.poll() is not None:
                    pytest.fail("The demo stopped while starting.")
                time.sleep(0.1)
            yield dict(line.split("=", 1) for line in shlex.split(settings_file.read_text()))
            descendants = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(stop_signal)
    assert process.returncode == 0
    assert not settings_file.exists()
    assert [child for child in descendants if child.is_running() and child.status() != psutil.STATUS_ZOMBIE] == []


def users(settings):
    with psycopg.connect(settings["DATABASE_URL"]) as connection:
        return connection.execute("SELECT id, email, password FROM users ORDER BY id").fetchall()


def test_the_demo_keeps_its_data_on_another_port_and_leaves_nothing_running(tmp_path):
    folder = tmp_path / "demo data"
    with running_demo(folder, signal.SIGINT) as first:
        assert "the-callers-key" not in first.values()
        assert (folder / "demo.env").stat().st_mode & 0o777 == 0o600
        seeded = users(first)
        assert first["DEMO_CUSTOMER_EMAIL"] in [email for _, email, _ in seeded]
    with running_demo(folder, signal.SIGTERM) as second:
        assert requests.get(f"{second['BASE_URL']}/healthz", timeout=10).status_code == 200
        assert users(second) == seeded
        for kept in ("DEMO_PASSWORD", "DEMO_STAFF_TOTP_SECRET", "SECRET_KEY", "ENCRYPTION_KEYS"):
            assert second[kept] == first[kept]
