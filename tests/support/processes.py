"""Real web, worker and clock processes on the test's own servers."""

import subprocess
import sys

import pytest
import requests

from sandbox.demo.servers import HOST, free_port
from sandbox.demo.stack import is_listening
from tests.support.world import wait_until

QUICK_RECOVERY = {"LEASE_SECONDS": "1", "MT5_TIMEOUT_SECONDS": "1.5", "MT5_QUIET_SECONDS": "1"}


class Processes:
    def __init__(self, environment, sandbox, folder):
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.environment = {**environment, **QUICK_RECOVERY, "PORT": str(self.port), "BASE_URL": self.url}
        self.sandbox, self.log = sandbox, folder / "processes.log"
        self.running = []

    def start(self, *arguments, **settings):
        """Start any `kasir` command, such as ("worker", "money")."""
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "app", *arguments]
            self.running.append(subprocess.Popen(command, env=self.environment | settings, stdout=log, stderr=log))
        return self.running[-1]

    def start_web(self):
        """Start the web process, and have the sandbox send it webhooks."""
        web = self.start("web")
        wait_until(lambda: is_listening(self.port) and requests.get(f"{self.url}/login", timeout=30).ok, 60)
        self.sandbox.set_kasir_url(self.url)
        return web

    def stop(self):
        self.sandbox.set_kasir_url(None)
        self.sandbox.release(drop=True)
        for process in self.running:
            process.terminate()
        for process in self.running:
            try:
                process.wait(35)
            finally:
                process.kill()
        if self.log.exists():
            print(self.log.read_text()[-6000:])  # shown when the test fails


@pytest.fixture
def processes(environment, sandbox, tmp_path):
    started = Processes(environment, sandbox, tmp_path)
    yield started
    started.stop()
