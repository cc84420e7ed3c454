"""The gate that stops everybody for a while."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    """Nobody may wait, inside the gate, for another person to come through it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_open, self._inside = True, 0

    @contextmanager
    def entered(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._is_open)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Wait until those inside have finished, and let nobody in."""
        with self._changed:
            self._is_open = False
            self._changed.wait_for(lambda: not self._inside)
        try:
            yield
        finally:
            with self._changed:
                self._is_open = True
                self._changed.notify_all()
