"""A small supervisor: it does on one machine what a hosting platform does with the Procfile."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self

from sandbox.demo.child import Child

logger = logging.getLogger(__name__)


class Supervisor:
    """Runs named processes, each with its log in `log_folder`, and restarts those that exit until they are stopped."""

    def __init__(
        self, log_folder: Path, cwd: Path | None = None, restart_seconds: float = 1, stop_grace_seconds: float = 30
    ) -> None:
        log_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log_folder = log_folder
        self.children: dict[str, Child] = {}
        self._cwd = cwd
        self._restart_seconds = restart_seconds
        self._stop_grace_seconds = stop_grace_seconds
        self._launchers: dict[str, Callable[[], Child]] = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def start(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> Child:
        with self._lock:
            if name in self.children:
                raise ValueError(f"A process named {name} is already running.")
            self._launchers[name] = partial(self._launch, name, command, dict(environment))
            self.children[name] = self._launchers[name]()
            return self.children[name]

    def run(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Run a one-off command to its end. It has to succeed."""
        self._launch(name, command, environment).finish()

    def signal(self, name: str, number: signal.Signals) -> None:
        """Signal a process and its descendants. One that dies of it is restarted."""
        with self._lock:
            self.children[name].signal(number)

    def stop(self, *names: str) -> None:
        """Send SIGTERM to these processes at once, then SIGKILL to any that outlasts the grace period."""
        with self._lock:
            stopping = [self.children.pop(name) for name in names if name in self.children]
        for child in stopping:
            child.ask_to_stop(signal.SIGTERM)
        deadline = time.monotonic() + self._stop_grace_seconds
        for child in stopping:
            child.reap(max(0, deadline - time.monotonic()))

    def __enter__(self) -> Self:
        self._closing.clear()
        self._watcher = threading.Thread(target=self._restart_exited, name="supervisor", daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._watcher.join()
        self.stop(*self.children)

    def _launch(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> Child:
        return Child(name, command, self.log_folder / f"{name}.log", env=environment, cwd=self._cwd)

    def _restart_exited(self) -> None:
        while not self._closing.wait(self._restart_seconds):
            with self._lock:
                for name, child in self.children.items():
                    if not child.is_running:
                        logger.warning(
                            "%s exited (%s) and is restarting; see %s", name, child.process.poll(), child.log
                        )
                        child.reap()
                        self.children[name] = self._launchers[name]()
