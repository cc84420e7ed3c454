"""What an RQ job does: it tells a lane to look now.

A lane is one job and argument, such as `operations:2`. It drains on threads of its own, so that a slow server,
provider or report delays no other lane.
"""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass

from flask import Flask, current_app
from redis import RedisError

from cashier.core.shutdown import stopping
from cashier.db.enqueue import enqueue_now, flag, redis
from jobs.registry import JOBS

log = logging.getLogger(__name__)


@dataclass
class _Lane:
    threads: int = 0
    is_wanted: bool = False


_lanes: dict[str, _Lane] = {}
_changed = threading.Condition()


def run_once(job: str) -> bool:
    """One batch, on this thread. True when more may remain."""
    name, _, argument = job.partition(":")
    return bool(JOBS[name].look(argument) if argument else JOBS[name].look())


def look(job: str) -> bool:
    """False when all its threads are busy. One of them then looks again."""
    most_threads = JOBS[job.partition(":")[0]].threads
    app: Flask = current_app._get_current_object()  # type: ignore[attr-defined]
    with _changed:
        lane = _lanes.setdefault(job, _Lane())
        lane.is_wanted = True
        if lane.threads == most_threads:
            return False
        lane.threads += 1
    threading.Thread(target=_drain, args=(app, job, lane), name=job, daemon=True).start()
    return True


def _drain(app: Flask, job: str, lane: _Lane) -> None:
    has_more = False
    while _goes_on(lane, has_more):
        with app.app_context():
            with suppress(RedisError):
                redis().delete(flag(job))  # before reading: a later wake-up must bring another look
            try:
                has_more = run_once(job)
            except Exception:
                log.exception("job %s failed", job)
                has_more = False
            if has_more:
                enqueue_now(job)  # another thread or worker can help


def _goes_on(lane: _Lane, has_more: bool) -> bool:
    with _changed:
        if (has_more or lane.is_wanted) and not stopping.is_set():
            lane.is_wanted = False
            return True
        lane.threads -= 1
        _changed.notify_all()
        return False


def finish(timeout_seconds: float) -> None:
    """Let each lane end its batch. What is cut off is in PostgreSQL, and comes due again."""
    stopping.set()
    with _changed:
        _changed.wait_for(lambda: not any(lane.threads for lane in _lanes.values()), timeout_seconds)
