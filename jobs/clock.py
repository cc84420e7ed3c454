"""`kasir clock`: wakes every job in its turn, so that no lost wake-up matters."""

import logging
import time

import click
from flask import current_app
from flask.cli import with_appcontext
from sqlalchemy.exc import SQLAlchemyError

from cashier import heartbeats
from cashier.settings import settings
from cashier.stopping import stop_on_signals, stopping
from cashier.wake import wake_now
from jobs.registry import JOBS, Job

log = logging.getLogger(__name__)


def lanes_of(name: str, job: Job) -> list[str]:
    return [f"{name}:{argument}" for argument in job.arguments()] if job.arguments else [name]


def tick(next_at: dict[str, float]) -> None:
    for name, job in JOBS.items():
        if time.monotonic() >= next_at.get(name, 0):
            if not all(wake_now(lane) for lane in lanes_of(name, job)):
                return  # Redis is down: everything stays due
            every_seconds = job.every_seconds() if callable(job.every_seconds) else job.every_seconds
            next_at[name] = time.monotonic() + every_seconds
    heartbeats.beat(heartbeats.CLOCK)


@click.command("clock")
@with_appcontext
def command() -> None:
    """Wake the jobs every few seconds. Run one."""
    stop_on_signals()
    next_at: dict[str, float] = {}
    while not stopping.is_set():
        try:
            with current_app.app_context():
                tick(next_at)
        except SQLAlchemyError as error:
            log.warning("the clock cannot reach the database: %s", type(error).__name__)
        stopping.wait(settings().clock_seconds)
