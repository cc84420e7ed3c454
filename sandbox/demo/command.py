"""`kasir demo`."""

import fcntl
import shlex
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from sandbox.demo import first_start
from sandbox.demo.errors import CannotStart
from sandbox.demo.files import write_private
from sandbox.demo.programs import SERVERS, ensure_installed
from sandbox.demo.servers import is_free
from sandbox.demo.stack import Stack

WELCOME = """
Kasir is running. No real money moves.

  Kasir      {BASE_URL}
  Sandbox    {DEMO_SANDBOX_URL}  (act as the bank, see MT5's deals, read the mail, get staff codes)

  Trader     {DEMO_CUSTOMER_EMAIL}
  Staff      {DEMO_STAFF_EMAIL} and {DEMO_SECOND_STAFF_EMAIL}, at {BASE_URL}/admin
  Password   {DEMO_PASSWORD}

  Try it     Sign in as the trader and start a deposit. Pay it on the sandbox's page, and watch it arrive.
             Staff also need a six-digit code, which the sandbox's page shows.
             The sample people see Indonesian. English is in the menu at the top right.

  Logs       {logs}
  Commands   set -a; . {settings_file}; set +a; kasir --help

Press Ctrl-C to stop. The data is kept for the next run."""


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True, help="The web app's port.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="./.demo",
    show_default=True,
    help="The folder that keeps the demo's data between runs.",
)
def demo(port: int, data: Path) -> None:
    """Run Kasir on this machine, with sample data and stand-ins for the banks and MT5."""
    settings_file = data / "demo.env"
    with suppress(KeyboardInterrupt), claimed(data):
        interrupt_on_stop_signals()
        settings_file.unlink(missing_ok=True)
        if not is_free(port):
            raise CannotStart(f"Port {port} is in use, or reserved for root. Choose another with --port.")
        ensure_installed(*SERVERS)
        click.echo(f"Starting Kasir, with its data in {data} ...")
        if first_start.begin(data):
            click.echo("Seeding a month of sample data. Only the first start takes this long ...")
        with Stack(data, port, seed=True) as stack:
            try:
                first_start.finish(stack)
                lines = (f"{name}={shlex.quote(value)}\n" for name, value in stack.settings.items())
                write_private(settings_file, "".join(lines))
                paths = {"logs": stack.supervisor.log_folder, "settings_file": shlex.quote(str(settings_file))}
                click.echo(WELCOME.format(**stack.settings, **paths))
                while True:
                    time.sleep(1)
            finally:
                settings_file.unlink(missing_ok=True)
                with suppress(OSError):  # the terminal may be gone
                    click.echo("\nStopping ...")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "demo.lock").open("w")
    except OSError as error:
        raise CannotStart(f"Cannot write in {folder}: {error.strerror}. Choose another folder with --data.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(
                f"A demo is already running in {folder}. Stop it, or give this one its own --data."
            ) from None
        yield


def interrupt_on_stop_signals() -> None:
    """Turn the first stop signal into KeyboardInterrupt, and ignore the rest.

    `make` repeats a signal, and that must not cut the orderly stop short.
    """
    is_stopping = False

    def interrupt(*_: object) -> None:
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, interrupt)
