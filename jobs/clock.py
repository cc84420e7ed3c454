"""`kasir clock`: enqueues every job in its turn, so that a lost job only delays its work."""

import logging
import time

import click
from flask import current_app
from flask.cli import with_appcontext
from sqlalchemy.exc import SQLAlchemyError

from cashier.core.settings import settings
from cashier.core.shutdown import stop_on_signals, stopping
from cashier.db.enqueue import JOBS, enqueue_now
from cashier.monitoring import heartbeats
from models.base import db

log = logging.getLogger(__name__)


def tick(next_at: dict[str, float]) -> None:
    """Enqueue the jobs whose time has come, spread over the tick so that a credit never competes with all at once."""
    heartbeats.beat(heartbeats.CLOCK)
    due = {name: job.queues() for name, job in JOBS.items() if time.monotonic() >= next_at.get(name, 0)}
    db.session.remove()
    gap_seconds = settings().clock_seconds / (1 + sum(map(len, due.values())))
    for name, queues in due.items():
        for queue in queues:
            if not enqueue_now(queue) or stopping.wait(gap_seconds):
                return  # the rest stay due
        every = JOBS[name].every_seconds
        next_at[name] = time.monotonic() + (every() if callable(every) else every)


@click.command("clock")
@with_appcontext
def command() -> None:
    """Enqueue the jobs every few seconds. Run one."""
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
