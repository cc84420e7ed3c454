"""`kasir clock`: wakes every job in its turn, so that no lost wake-up matters."""

import logging
import time

import click
from flask import current_app
from flask.cli import with_appcontext
from sqlalchemy.exc import SQLAlchemyError

from cashier.core.settings import settings
from cashier.core.shutdown import stop_on_signals, stopping
from cashier.db.enqueue import enqueue_now
from cashier.monitoring import heartbeats
from jobs.registry import JOBS, Job
from models.base import db

log = logging.getLogger(__name__)


def lanes_of(name: str, job: Job) -> list[str]:
    return [f"{name}:{argument}" for argument in job.arguments()] if job.arguments else [name]


def tick(next_at: dict[str, float]) -> None:
    """Spreads its wake-ups over the tick, so that a credit never queues behind all of them at once."""
    heartbeats.beat(heartbeats.CLOCK)
    due = {name: lanes_of(name, job) for name, job in JOBS.items() if time.monotonic() >= next_at.get(name, 0)}
    db.session.remove()
    gap_seconds = settings().clock_seconds / (1 + sum(map(len, due.values())))
    for name, lanes in due.items():
        for lane in lanes:
            if not enqueue_now(lane) or stopping.wait(gap_seconds):
                return  # the rest stay due
        every = JOBS[name].every_seconds
        next_at[name] = time.monotonic() + (every() if callable(every) else every)


@click.command("clock")
@with_appcontext
def command() -> None:
    """Wake the jobs every few seconds. Run one."""
    stop_on_signals()
    next_at: dict[str, float] = {}
    while not stopping.is_set():
        ends_at = time.monotonic() + settings().clock_seconds
        try:
            with current_app.app_context():
                tick(next_at)
        except SQLAlchemyError as error:
            log.warning("the clock cannot reach the database: %s", type(error).__name__)
        stopping.wait(ends_at - time.monotonic())
