"""Enqueuing RQ jobs. The work itself is in PostgreSQL, so a lost or doubled job costs only time.

Each job has a queue of its own, named `job` or `job:argument`: `mail`, `payments:xendit`, `operations:2`.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from flask import current_app
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer

from cashier.core.settings import settings
from cashier.db.transactions import after_commit

log = logging.getLogger(__name__)

# Payments have a process of their own, so that recording a burst never keeps MT5's connections waiting for Python.
WORKER_PROCESSES = PAYMENTS, MONEY, BACKGROUND = "payments", "money", "background"
QUEUED_FLAG_SECONDS = 10
LONGEST_QUEUE = 20  # the most jobs that a queue collects while no worker takes from it
FAILURE_KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Job:
    """A job as `jobs.registry.job` declares it. That function explains each field."""

    name: str
    function: Callable[..., None]
    batch: Callable[..., bool | None]
    process: str
    arguments: Callable[[], Iterable[object]] | None
    every_seconds: float | Callable[[], float]
    workers: int
    least_timeout_seconds: int

    @property
    def timeout_seconds(self) -> int:
        return max(self.least_timeout_seconds, settings().job_timeout_seconds)

    def queues(self) -> list[str]:
        """Return the names of the job's queues. This may read the database."""
        return [f"{self.name}:{argument}" for argument in self.arguments()] if self.arguments else [self.name]


JOBS: dict[str, Job] = {}  # filled by the modules of `jobs/`, which create_app() imports


def connect_redis(url: str, timeout_seconds: float | None = 0.5) -> Redis:
    return Redis.from_url(url, socket_timeout=timeout_seconds, socket_connect_timeout=0.5, retry=Retry(NoBackoff(), 1))


def redis() -> Redis:
    return cast(Redis, current_app.extensions["redis"])


def job_of(queue: str) -> Job:
    return JOBS[queue.partition(":")[0]]


def arguments_of(queue: str) -> list[str]:
    return queue.split(":", 1)[1:]


def rq_queue(queue: str) -> Queue:
    return Queue(queue, connection=redis(), serializer=JSONSerializer)


def enqueue(queue: str) -> None:
    """Enqueue a job once the open transaction has committed."""
    job_of(queue)  # a misspelt name fails here, before anything is committed
    after_commit(_enqueue_each, queue)


def _enqueue_each(queues: Iterable[str]) -> None:
    for queue in queues:
        enqueue_now(queue)


def enqueue_now(queue: str) -> bool:
    """Enqueue a job unless it is already queued. Returns False if Redis is down.

    A Redis key marks the job as queued until it starts. RQ's own `unique=True` would also drop a job enqueued during
    a run, which may have read its rows already.
    """
    try:
        if redis().set(_queued_flag(queue), 1, nx=True, ex=QUEUED_FLAG_SECONDS):
            _push(queue)
    except RedisError as error:
        log.warning("could not enqueue %s: %s", queue, type(error).__name__)
        return False
    return True


def _push(queue: str) -> None:
    job, target = job_of(queue), rq_queue(queue)
    with redis().pipeline() as pipeline:
        target.enqueue_call(
            job.function,
            arguments_of(queue),
            timeout=job.timeout_seconds,
            ttl=6 * QUEUED_FLAG_SECONDS,
            result_ttl=0,
            failure_ttl=FAILURE_KEPT_SECONDS,
            pipeline=pipeline,
        )
        pipeline.ltrim(target.key, -LONGEST_QUEUE, -1)
        pipeline.execute()


def mark_started(queue: str) -> None:
    """Let the job be enqueued again. Call it before reading any row, so that later work gets another run."""
    with suppress(RedisError):
        redis().delete(_queued_flag(queue))


def _queued_flag(queue: str) -> str:
    return f"queued:{queue}"
