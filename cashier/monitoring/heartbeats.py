"""Whether the workers and the clock are alive, and which jobs are stuck."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import cast

from redis import RedisError

from cashier.core.settings import settings
from cashier.db.enqueue import BACKGROUND, JOBS, WORKER_PROCESSES, job_of, redis

CLOCK = "clock"
PROCESSES = (*WORKER_PROCESSES, CLOCK)
_STUCK = "stuck_jobs"  # a sorted set of queue names, scored by the time at which each entry expires


def _lasts_seconds() -> int:
    return int(30 + 3 * settings().clock_seconds)


def beat(process: str) -> None:
    with suppress(RedisError):
        redis().set(f"alive:{process}", 1, ex=_lasts_seconds())


def alive() -> dict[str, bool] | None:
    """Return whether each process has a heartbeat, or None while Redis is down."""
    try:
        beats = redis().mget([f"alive:{process}" for process in PROCESSES])
    except RedisError:
        return None
    return {process: beat is not None for process, beat in zip(PROCESSES, beats, strict=True)}


def mark_jobs(stuck: Collection[str], recovered: Collection[str]) -> None:
    """Record which queues' jobs are stuck in this process. Like a heartbeat, an entry expires unless it is repeated."""
    with suppress(RedisError):
        if stuck:
            redis().zadd(_STUCK, dict.fromkeys(stuck, time.time() + _lasts_seconds()))
        if recovered:
            redis().zrem(_STUCK, *recovered)


def stuck_queues() -> list[str]:
    """Return the queues whose job is stuck in some worker. Nothing is known while Redis is down."""
    try:
        reported = cast(list[bytes], redis().zrangebyscore(_STUCK, time.time(), "+inf"))
    except RedisError:
        return []
    queues = sorted(queue.decode() for queue in reported)
    return [queue for queue in queues if queue.partition(":")[0] in JOBS]  # another release may have other jobs


def is_money_stuck() -> bool:
    return any(job_of(queue).process != BACKGROUND for queue in stuck_queues())
