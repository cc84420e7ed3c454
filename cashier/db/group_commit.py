"""Letting threads that arrive together share one commit."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class GroupCommit(Generic[T]):
    """Writes the items of concurrent threads in groups.

    The first thread of a group writes it as soon as the previous group is written, so a lone thread never waits.
    """

    def __init__(self, write: Callable[[Sequence[T]], None]) -> None:
        self._write = write
        self._joining, self._writing = threading.Lock(), threading.Lock()
        self._items: list[T] = []
        self._written: Future[None] = Future()

    def commit(self, item: T) -> None:
        """Return once the item is written. If writing its group fails, raise that error."""
        with self._joining:
            items, written = self._items, self._written
            items.append(item)
            is_first = len(items) == 1
        if is_first:
            with self._writing:
                with self._joining:
                    self._items, self._written = [], Future()
                try:
                    self._write(items)
                except BaseException as error:
                    written.set_exception(error)
                else:
                    written.set_result(None)
        written.result()
