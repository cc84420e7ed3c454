"""A whole Kasir on this machine: private servers, the stand-ins and the Procfile's processes."""

import base64
import os
import secrets
import socket
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import requests
from cryptography.fernet import Fernet

from sandbox.demo.errors import CannotStart
from sandbox.demo.files import kept_secret
from sandbox.demo.processes import Supervisor
from sandbox.demo.servers import HOST, Postgres, Redis, free_port, is_free
from sandbox.settings import EVENT_SECRET, MT5_MANAGER, MT5_PASSWORD, kasir_environment

# The Procfile's lines, which an installed Kasir does not have at hand.
RELEASE = ("db", "upgrade")
PROCESS_TYPES = {
    "web": ("web",),
    "payments": ("worker", "payments"),
    "worker": ("worker", "money"),
    "background": ("worker", "background"),
    "clock": ("clock",),
}
KASIR = (sys.executable, "-m", "app")
SOURCE_FOLDER = Path(__file__).parents[2]
# Nothing else is passed on, so that a real database, provider key or proxy in the caller's shell is never used.
INHERITED_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "PYTHONPATH", "LD_LIBRARY_PATH")


def inherited_environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    return inherited | {"PYTHONUNBUFFERED": "1"}


def own_settings(folder: Path, database_url: str, redis_url: str, port: int) -> dict[str, str]:
    """Return Kasir's settings, except the providers'. The keys are stored, so that the next run can read the data."""
    return {
        "DATABASE_URL": database_url,
        "REDIS_URL": redis_url,
        "HOST": HOST,
        "PORT": str(port),
        "BASE_URL": f"http://{HOST}:{port}",
        "SECRET_KEY": kept_secret(folder / "secrets" / "secret-key"),
        "ENCRYPTION_KEYS": kept_secret(folder / "secrets" / "encryption-key", lambda: Fernet.generate_key().decode()),
        "MAIL_FROM": "kasir@example.com",
        "FLASK_SKIP_DOTENV": "1",
    }


def sample_people(folder: Path, sandbox_url: str) -> dict[str, str]:
    """Return the settings that say who the seed creates, and how they sign in."""

    def totp_secret(name: str) -> str:
        return kept_secret(folder / "secrets" / name, lambda: base64.b32encode(secrets.token_bytes(20)).decode())

    return {
        "DEMO_CUSTOMER_EMAIL": "trader@example.com",
        "DEMO_STAFF_EMAIL": "admin@example.com",
        "DEMO_SECOND_STAFF_EMAIL": "finance@example.com",
        "DEMO_PASSWORD": kept_secret(folder / "secrets" / "password", lambda: f"demo-{secrets.token_hex(6)}"),
        "DEMO_STAFF_TOTP_SECRET": totp_secret("staff-totp"),
        "DEMO_SECOND_STAFF_TOTP_SECRET": totp_secret("second-staff-totp"),
        "DEMO_SANDBOX_URL": sandbox_url,
        "DEMO_MT5_URL": sandbox_url,
        "DEMO_MT5_MANAGER": str(MT5_MANAGER),
        "DEMO_MT5_PASSWORD": MT5_PASSWORD,
        "DEMO_MT5_LOGIN": "100001",
        "DEMO_EVENT_SECRET": EVENT_SECRET,
    }


class Stack:
    """Entering starts the servers and the sandbox, migrates, seeds if asked, and starts `processes`.

    With every process type, it then waits until Kasir is healthy. With fewer, `start` adds the others later.
    """

    def __init__(
        self,
        folder: Path | str,
        port: int | None = None,
        settings: Mapping[str, str] | None = None,
        durable: bool = True,
        *,
        seed: bool = False,
        saves_sandbox: bool = True,
        migrates: bool = True,
        processes: Iterable[str] = PROCESS_TYPES,
    ) -> None:
        self.folder = Path(folder).absolute()
        self.port = port or free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.postgres = Postgres(self.folder, durable=durable)
        self.redis = Redis(self.folder)
        self.supervisor = Supervisor(self.folder / "logs", cwd=SOURCE_FOLDER)
        self.sandbox_port = self._sandbox_port()
        self.sandbox_url = f"http://{HOST}:{self.sandbox_port}"
        self.smtp_port = free_port()
        self.settings = {
            **own_settings(self.folder, self.postgres.database_url("kasir"), self.redis.url, self.port),
            **kasir_environment(self.sandbox_url, self.smtp_port),
            **sample_people(self.folder, self.sandbox_url),
            **(settings or {}),
        }
        self.environment = inherited_environment() | self.settings
        self._seed, self._saves_sandbox, self._migrates = seed, saves_sandbox, migrates
        self._process_types = list(processes)

    def __enter__(self) -> Self:
        with ExitStack() as running:
            running.enter_context(self.postgres)
            running.enter_context(self.redis)
            running.enter_context(self.supervisor)
            running.callback(self._stop_all_but_the_sandbox)  # first, so that work in hand can still finish
            self.postgres.create_database("kasir")
            self._start_sandbox_and_migrate()
            if self._seed:
                self.supervisor.run("seed", [sys.executable, "-m", "sandbox.demo.seed"], self.environment)
            for process_type in self._process_types:
                self.start(process_type)
            if set(self._process_types) == set(PROCESS_TYPES):
                self.wait_until_healthy()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def start(self, process_type: str, name: str | None = None) -> None:
        """Start one of the Procfile's processes. A second one of a type needs a name of its own."""
        self.supervisor.start(name or process_type, [*KASIR, *PROCESS_TYPES[process_type]], self.environment)

    def wait_until_healthy(self) -> None:
        children = list(self.supervisor.children.values())
        last_answer = "no answer"

        def is_healthy() -> bool:
            nonlocal last_answer
            if stopped := next((child for child in children if not child.is_running), None):
                raise stopped.failure("stopped while starting")
            with requests.Session() as session:
                session.trust_env = False
                try:
                    response = session.get(f"{self.url}/healthz", timeout=5)
                except requests.RequestException:
                    return False
            last_answer = f"{response.status_code} {response.text[:300]}"
            return response.status_code == 200

        try:
            self.supervisor.children["web"].wait_until(is_healthy)
        except CannotStart as error:
            raise CannotStart(f"{error.message}\n/healthz: {last_answer}") from None

    def _sandbox_port(self) -> int:
        """Return the last run's port if it is free, so that a bookmark of the sandbox keeps working."""
        kept = self.folder / "sandbox.port"
        port = int(kept_secret(kept, lambda: str(free_port())))
        if port == self.port or not is_free(port):
            port = free_port()
            kept.write_text(str(port))
        return port

    def _start_sandbox_and_migrate(self) -> None:
        command = [sys.executable, "-m", "sandbox", "--kasir-url", self.url]
        command += ["--port", str(self.sandbox_port), "--smtp-port", str(self.smtp_port)]
        if self._saves_sandbox:
            command += ["--state", str(self.folder / "sandbox.state")]
        for person in ("DEMO_STAFF", "DEMO_SECOND_STAFF"):
            command += ["--staff-totp", f"{self.settings[f'{person}_EMAIL']}={self.settings[f'{person}_TOTP_SECRET']}"]
        sandbox = self.supervisor.start("sandbox", command, inherited_environment())
        if self._migrates:
            self.supervisor.run("release", [*KASIR, *RELEASE], self.environment)
        sandbox.wait_until(lambda: is_listening(self.sandbox_port) and is_listening(self.smtp_port))

    def _stop_all_but_the_sandbox(self) -> None:
        self.supervisor.stop(*(self.supervisor.children.keys() - {"sandbox"}))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
