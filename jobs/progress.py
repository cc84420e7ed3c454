"""Noticing the jobs of this process that are stuck. The process's own heartbeat would go on without them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cashier.db.enqueue import job_of

_running: dict[int, tuple[str, float]] = {}  # by thread: the queue, and when its job started
_failing: dict[str, tuple[float, float]] = {}  # by queue: when the first failed run started, and the last one ended


@contextmanager
def tracked(queue: str) -> Iterator[None]:
    thread, started_at = threading.get_ident(), time.monotonic()
    _running[thread] = queue, started_at
    try:
        yield
    except BaseException:
        first_started_at, _ = _failing.get(queue, (started_at, 0))
        _failing[queue] = first_started_at, time.monotonic()
        raise
    else:
        _failing.pop(queue, None)
    finally:
        del _running[thread]


def stuck_queues() -> set[str]:
    """Return the queues whose job has run past its timeout, or has done nothing but fail for that long."""
    spans = [(queue, time.monotonic() - started_at) for queue, started_at in _running.copy().values()]
    spans += [(queue, last - first) for queue, (first, last) in _failing.copy().items()]
    return {queue for queue, seconds in spans if seconds >= job_of(queue).timeout_seconds}
