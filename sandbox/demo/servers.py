"""Private PostgreSQL and Redis servers: on loopback, behind a password, with their files in one folder."""

import os
import pwd
import shutil
import signal
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import psycopg
import redis
from psycopg import sql
from redis.backoff import NoBackoff
from redis.retry import Retry

from sandbox.demo.child import Child
from sandbox.demo.errors import CannotStart
from sandbox.demo.files import kept_secret, write_private
from sandbox.demo.programs import find_postgres, find_redis

HOST = "127.0.0.1"
STOP_GRACE_SECONDS = 20
INSTALL_HINT = "is not installed. Install it with: python -m sandbox.demo.programs"


def free_port() -> int:
    """Return a port that the system will not give to anyone else in the next minute.

    Closing a connection leaves its port in TIME_WAIT, where only a server that asks for it by number can have it.
    """
    with socket.create_server((HOST, 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


class Server(ABC):
    """A private server, which keeps its port, password and data from one start to the next."""

    name: str

    def __init__(self, folder: Path | str, port: int | None = None) -> None:
        self.folder = Path(folder).absolute()
        self.port = port or free_port()
        self.password = kept_secret(self.folder / f"{self.name}.password")
        self.log = self.folder / f"{self.name}.log"
        self._child: Child | None = None

    @property
    def process_id(self) -> int:
        assert self._child, "the server has not started"
        return self._child.process.pid

    @abstractmethod
    def _launch(self) -> Child: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def start(self) -> None:
        if self._child and self._child.is_running:
            return
        self.kill()
        self._child = self._launch()
        try:
            self._child.wait_until(self._answers)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._child:
            # To both servers SIGINT means "shut down cleanly, without waiting for clients".
            self._child.ask_to_stop(signal.SIGINT)
            self._child.reap(STOP_GRACE_SECONDS)

    def kill(self) -> None:
        """Crash the server: nothing is flushed or saved."""
        if self._child:
            self._child.reap()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Postgres(Server):
    name = "postgres"

    def __init__(self, folder: Path | str, port: int | None = None, durable: bool = True) -> None:
        super().__init__(folder, port)
        self.durable = durable
        self._home = self.folder / "postgres"
        self._version_file = self._home / "data" / "PG_VERSION"

    @property
    def url(self) -> str:
        """Return the address of the maintenance database, which always exists."""
        return self.database_url("postgres")

    def database_url(self, name: str) -> str:
        return f"postgresql://kasir:{self.password}@{HOST}:{self.port}/{name}"

    def program(self, name: str) -> Path:
        """Return the path of a PostgreSQL program, such as pg_dump, in the version that wrote the data."""
        programs = find_postgres(self._version_file.read_text().strip() if self._version_file.exists() else "*")
        programs = programs or find_postgres()
        if not programs:
            raise CannotStart(f"PostgreSQL {INSTALL_HINT}")
        return programs / name

    def create_database(self, name: str, template: str | None = None) -> str:
        """Create the database unless it exists, and return its URL."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
                names = sql.Identifier(name), sql.Identifier(template or "template1")
                connection.execute(sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*names))
        return self.database_url(name)

    def fail_over(self) -> None:
        """Come back as a promoted standby that had received everything: the same data, on a new timeline."""
        self.stop()
        self._version_file.with_name("standby.signal").touch()
        self.start()
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute("SELECT pg_promote()")

    def _launch(self) -> Child:
        self._home.mkdir(mode=0o700, exist_ok=True)
        if not self._version_file.exists():
            self._initialise()
        settings = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": "", "max_connections": 200}
        if not self.durable:
            settings |= {"fsync": "off", "full_page_writes": "off"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        with self._unprivileged() as (home, popen_options):
            command = [str(self.program("postgres")), "-D", f"{home}/data", *options]
            # SIGQUIT is PostgreSQL's own crash stop. Unlike SIGKILL it also ends the backends and frees shared memory.
            return Child("PostgreSQL", command, self.log, kill_signal=signal.SIGQUIT, **popen_options)

    def _initialise(self) -> None:
        # Built under another name, so that an interrupted first run leaves nothing that looks like a database.
        draft, password_file = self._home / "draft", self._home / "password"
        shutil.rmtree(draft, ignore_errors=True)
        write_private(password_file, self.password)
        with self._unprivileged(password_file) as (home, popen_options):
            command = [
                str(self.program("initdb")),
                f"--pgdata={home}/{draft.name}",
                f"--pwfile={home}/{password_file.name}",
                "--username=kasir",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                f"--locale={'en_US.UTF-8' if sys.platform == 'darwin' else 'C.UTF-8'}",
                *([] if self.durable else ["--no-sync"]),
            ]
            Child("PostgreSQL's initdb", command, self.log, **popen_options).finish()
        password_file.unlink()
        draft.rename(self._version_file.parent)

    @contextmanager
    def _unprivileged(self, *files_to_hand_over: Path) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the path by which PostgreSQL reaches its folder, and the options to start it.

        It refuses to run as root.
        """
        options: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}}
        if os.geteuid() != 0:
            yield str(self._home), options
            return
        users = {user.pw_name: user for user in pwd.getpwall()}
        user = users.get("postgres") or pwd.getpwnam("nobody")
        for path in (self._home, *files_to_hand_over):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
        # That user may be unable to walk down to the folder (under /root, say). An inherited descriptor opens this one
        # folder to it, and no permission above has to change.
        descriptor = os.open(self._home, os.O_RDONLY | os.O_DIRECTORY)
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "pass_fds": [descriptor]}
        try:
            yield f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else str(self._home), options
        finally:
            os.close(descriptor)

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Server):
    """A Redis server that saves nothing to disk, because all due work is in PostgreSQL."""

    name = "redis"

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@{HOST}:{self.port}/0"

    def _launch(self) -> Child:
        program = find_redis()
        if not program:
            raise CannotStart(f"Redis {INSTALL_HINT}")
        # In a file, because any user can read a command line.
        write_private(self.folder / "redis.conf", f'requirepass {self.password}\nsave ""\n')
        command = [str(program), "./redis.conf", "--bind", HOST, "--port", str(self.port)]
        return Child("Redis", command, self.log, cwd=self.folder, env={"LC_ALL": "C"})

    def _answers(self) -> bool:
        try:
            with redis.Redis.from_url(self.url, socket_timeout=2, retry=Retry(NoBackoff(), 0)) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
