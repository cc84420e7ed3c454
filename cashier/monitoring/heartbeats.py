"""Whether the workers and the clock are alive."""

from contextlib import suppress

from redis import RedisError

from cashier.core.settings import settings
from cashier.db.enqueue import QUEUES, redis

CLOCK = "clock"
PROCESSES = (*QUEUES, CLOCK)


def beat(process: str) -> None:
    with suppress(RedisError):
        redis().set(f"alive:{process}", 1, ex=int(30 + 3 * settings().clock_seconds))


def alive() -> dict[str, bool] | None:
    """None while Redis is down."""
    try:
        beats = redis().mget([f"alive:{process}" for process in PROCESSES])
    except RedisError:
        return None
    return {process: beat is not None for process, beat in zip(PROCESSES, beats, strict=True)}
