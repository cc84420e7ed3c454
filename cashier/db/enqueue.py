"""Telling a job to look now. The work itself is in PostgreSQL, so a lost wake-up costs only time."""

import logging
from collections.abc import Iterable
from typing import cast

from flask import current_app
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer

from cashier.db.transactions import after_commit

log = logging.getLogger(__name__)

# Payments have a process of their own, so that recording a burst never keeps MT5's connections waiting for Python.
QUEUES = PAYMENTS, MONEY, BACKGROUND = "payments", "money", "background"
URGENT_JOBS = {
    **dict.fromkeys(("payments", "orders", "sweep", "conversions"), PAYMENTS),
    **dict.fromkeys(("operations", "payouts", "payout_events"), MONEY),
}
FLAG_SECONDS = 10


def connect_redis(url: str, timeout_seconds: float | None = 0.5) -> Redis:
    return Redis.from_url(url, socket_timeout=timeout_seconds, socket_connect_timeout=0.5, retry=Retry(NoBackoff(), 1))


def redis() -> Redis:
    return cast(Redis, current_app.extensions["redis"])


def flag(job: str) -> str:
    return f"wake:{job}"


def queue_of(job: str) -> str:
    return URGENT_JOBS.get(job.partition(":")[0], BACKGROUND)


def enqueue_now(job: str) -> bool:
    """`job` is a name, or `name:argument`; while its flag stands, a look is on its way. False if Redis is down."""
    try:
        if redis().set(flag(job), 1, nx=True, ex=FLAG_SECONDS):
            queue = Queue(queue_of(job), connection=redis(), serializer=JSONSerializer)
            queue.enqueue("jobs.lanes.look", job, ttl=6 * FLAG_SECONDS, result_ttl=0, failure_ttl=3600)
    except RedisError as error:
        log.warning("could not wake %s: %s", job, type(error).__name__)
        return False
    return True


def enqueue(job: str) -> None:
    """Wake a job once the open transaction has committed."""
    after_commit(_enqueue_each, job)


def _enqueue_each(jobs: Iterable[str]) -> None:
    for job in jobs:
        if not _starts_here(job):
            enqueue_now(job)


def _starts_here(job: str) -> bool:
    """A worker with a thread to spare for the job need not go round by Redis."""
    start = current_app.extensions.get("lane_starters", {}).get(queue_of(job))
    return bool(start and start(job))
