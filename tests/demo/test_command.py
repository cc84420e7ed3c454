import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
import requests
from click.testing import CliRunner

from sandbox.demo.command import claimed, demo
from sandbox.demo.stack import KASIR, SOURCE_FOLDER
from tests.demo.running import demo_process, query, running_demo, wait_for

pytestmark = pytest.mark.slow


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


def test_the_demo_survives_an_interrupted_seed_keeps_its_data_on_other_ports_and_leaves_nothing_running(tmp_path):
    folder = tmp_path / "demo data"
    seed_log, users = folder / "logs" / "seed.log", "SELECT id, email, password FROM users ORDER BY id"
    with demo_process(folder, signal.SIGINT) as process:
        wait_for(process, lambda: seed_log.exists() and "credited" in seed_log.read_text())
    with running_demo(folder, signal.SIGINT) as first:
        assert "the-callers-key" not in first.values()
        assert (folder / "demo.env").stat().st_mode & 0o777 == 0o600
        seeded = query(first, users)
        assert {first["DEMO_CUSTOMER_EMAIL"], "contoh12@example.com"} <= {email for _, email, _ in seeded}
        query(first, "UPDATE rates SET valid_until = now() RETURNING id")
    old_sandbox_address = ("127.0.0.1", urlsplit(first["DEMO_SANDBOX_URL"]).port)
    with socket.create_server(old_sandbox_address), running_demo(folder, signal.SIGTERM) as second:
        assert requests.get(f"{second['BASE_URL']}/healthz", timeout=10).status_code == 200
        assert query(second, users) == seeded
        assert query(second, "SELECT id FROM rates WHERE valid_until > now()")
        url = second["DEMO_SANDBOX_URL"]
        addresses = query(second, "SELECT api_url, terminal_url FROM servers ORDER BY id")
        assert addresses == [(url, f"{url}/terminal"), (None, f"{url}/terminal")]
        for kept in ("DEMO_PASSWORD", "DEMO_STAFF_TOTP_SECRET", "SECRET_KEY", "ENCRYPTION_KEYS"):
            assert second[kept] == first[kept]
