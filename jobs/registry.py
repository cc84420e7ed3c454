"""Declaring a job, and what RQ runs for it."""

import time
from collections.abc import Callable, Iterable
from functools import wraps

from flask import current_app

from cashier.core.shutdown import stopping
from cashier.db.enqueue import BACKGROUND, JOBS, Job, arguments_of, enqueue_now, job_of, mark_started
from jobs import progress

LONGEST_RUN_SECONDS = 10  # no further batch starts after this


def job(
    name: str,
    *,
    process: str = BACKGROUND,
    arguments: Callable[[], Iterable[object]] | None = None,
    every_seconds: float | Callable[[], float] = 0,
    workers: int = 1,
    timeout_seconds: int = 0,
) -> Callable[[Callable[..., bool | None]], Callable[..., None]]:
    """Make an RQ job of a function that processes one batch of due rows, and returns True when more may remain.

    - `process` is the `kasir worker` that runs the job.
    - `arguments` lists the servers or providers. Each gets its own queue, and the function gets it as text.
    - `every_seconds` is how often the clock enqueues the job, if that is less often than on every tick.
    - `workers` is the number of RQ workers for each queue, in each process.
    - `timeout_seconds` is for a job whose one batch can take longer than JOB_TIMEOUT_SECONDS.
    """

    def declare(batch: Callable[..., bool | None]) -> Callable[..., None]:
        @wraps(batch)
        def function(*argument: str) -> None:
            _run(":".join((name, *argument)))

        if name in JOBS:
            raise ValueError(f"two jobs are named {name}")
        JOBS[name] = Job(name, function, batch, process, arguments, every_seconds, workers, timeout_seconds)
        return function

    return declare


def _run(queue: str) -> None:
    """Process batches until no row is due. If time runs out or the process is stopping, the next run continues."""
    mark_started(queue)
    if stopping.is_set():
        enqueue_now(queue)
        return
    stop_at = time.monotonic() + LONGEST_RUN_SECONDS
    with progress.tracked(queue):
        while run_batch(queue):
            enqueue_now(queue)  # at once, so that an idle worker can help
            if stopping.is_set() or time.monotonic() > stop_at:
                return


def run_batch(queue: str) -> bool:
    """Process one batch with a database session of its own. Returns True when more may remain."""
    with current_app.app_context():
        return bool(job_of(queue).batch(*arguments_of(queue)))


def run_here(name: str) -> None:
    """Process all of a job's due rows on this thread, without RQ. For tests and the demo's seed."""
    with current_app.app_context():
        queues = JOBS[name].queues()
    for queue in queues:
        while run_batch(queue):
            pass
