"""One child process that cannot outlive this one."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sandbox.demo.errors import CannotStart

# The tether reads a pipe that only this process writes to, so it wakes however this process ends, SIGKILL included.
# Linux's parent-death signal would not do: it follows the starting thread, and misses grandchildren.
TETHER = 'read -r group || exit; read -r _; kill -s "$1" -- "-$group"; kill -s CONT -- "-$group"'
# The child tells the tether its own id before it becomes the command, so it is never running untethered.
TIE_AND_RUN = 'echo $$ >&0; exec "$@" </dev/null'
LOG_TAIL_BYTES = 3000


class Child:
    """A command in a process group of its own, so that Ctrl-C reaches only the parent, which stops things in order."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        *,
        kill_signal: signal.Signals = signal.SIGKILL,
        **popen_options: Any,
    ) -> None:
        self.name = name
        self.log = log
        self._kill_signal = kill_signal
        self._tether = subprocess.Popen(
            ["/bin/sh", "-c", TETHER, "tether", kill_signal.name.removeprefix("SIG")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with log.open("ab") as output:
            self._log_start = output.tell()
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", TIE_AND_RUN, name, *command],
                stdin=self._tether.stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **popen_options,
            )

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def signal(self, number: signal.Signals) -> None:
        """Signal the process and its descendants."""
        # macOS answers "not permitted" for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def ask_to_stop(self, number: int) -> None:
        self.process.send_signal(number)
        if self.is_running:
            self.signal(signal.SIGCONT)

    def reap(self, grace_seconds: float = 0) -> None:
        """Give the process this long to end by itself, then kill whatever is left of its group."""
        if self._tether.returncode is not None:
            return
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace_seconds)
        self.signal(self._kill_signal)
        self.signal(signal.SIGCONT)
        self.process.wait()
        self._tether.kill()
        self._tether.communicate()

    def finish(self) -> None:
        """Wait for a one-off command, which has to succeed."""
        try:
            if self.process.wait() != 0:
                raise self.failure("failed")
        finally:
            self.reap()

    def wait_until(self, is_ready: Callable[[], bool], timeout_seconds: float = 120) -> None:
        deadline = time.monotonic() + timeout_seconds
        while not is_ready():
            if not self.is_running:
                raise self.failure("stopped while starting")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {timeout_seconds:.0f} seconds")
            time.sleep(0.05)

    def failure(self, what_happened: str) -> CannotStart:
        with self.log.open("rb") as output:
            output.seek(max(self._log_start, self.log.stat().st_size - LOG_TAIL_BYTES))
            tail = output.read().decode(errors="replace").strip()
        return CannotStart(f"{self.name} {what_happened}. The end of {self.log}:\n{tail}")
