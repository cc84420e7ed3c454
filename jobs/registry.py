"""The table of jobs. Each module of this package adds its own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., bool | None])


@dataclass(frozen=True)
class Job:
    look: Callable[..., bool | None]
    every_seconds: float | Callable[[], float]
    arguments: Callable[[], Iterable[str]] | None
    threads: int


JOBS: dict[str, Job] = {}


def job(
    name: str,
    *,
    every_seconds: float | Callable[[], float] = 0,
    arguments: Callable[[], Iterable[str]] | None = None,
    threads: int = 1,
) -> Callable[[F], F]:
    """Declare a job. It handles one batch of due rows and returns True when more may remain.

    The clock wakes it on every tick unless `every_seconds` is longer, once for each of its `arguments`.
    """

    def register(look: F) -> F:
        JOBS[name] = Job(look, every_seconds, arguments, threads)
        return look

    return register
