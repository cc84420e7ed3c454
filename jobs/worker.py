"""`kasir worker`: a non-forking RQ worker that outlives Redis."""

import logging
import sys
import threading
import time

import click
import psycopg
from flask import Flask, current_app
from flask.cli import with_appcontext
from redis.client import Pipeline
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty
from sqlalchemy import event
from sqlalchemy.exc import SQLAlchemyError

from cashier.core import startup
from cashier.core.settings import settings
from cashier.core.shutdown import stop_on_signals, stopping
from cashier.db.enqueue import QUEUES, connect_redis, redis
from cashier.monitoring import heartbeats
from cashier.providers.mt5_servers import close_pools
from cashier.reconciliation.restore_detection import Watch
from jobs import desk, lanes
from models.base import db

log = logging.getLogger(__name__)

GRACE_SECONDS = 20  # platforms kill 30 s after SIGTERM
BEAT_SECONDS = 5
SWITCH_SECONDS = 0.0005  # a connection's thread must not wait Python's usual 5 ms behind a busy one


class _Worker(SimpleWorker):
    """Runs beside the main thread, which keeps the signals."""

    death_penalty_class = TimerDeathPenalty
    _next_beat_at = 0.0

    def _install_signal_handlers(self) -> None:
        pass

    def execute_job(self, job: Job, queue: Queue) -> None:
        """A look has no progress or result, and RQ's record of them would keep a credit waiting."""
        try:
            job.func(*job.args)
        except Exception:  # such as a job that only another release knows; RQ would quit over it
            log.exception("could not start %s", job.description)
        with self.connection.pipeline() as pipeline:
            pipeline.lrem(queue.intermediate_queue_key, 1, job.id)
            pipeline.delete(job.key)
            pipeline.execute()

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        """RQ asks for three with each job."""
        if time.monotonic() >= self._next_beat_at:
            self._next_beat_at = time.monotonic() + BEAT_SECONDS
            super().heartbeat(timeout, pipeline)


def _listen(app: Flask, queues: tuple[str, ...]) -> None:
    with app.app_context():
        while not stopping.is_set():
            try:
                connection = connect_redis(settings().redis_url, timeout_seconds=None)
                worker = _Worker(queues, connection=connection, serializer=JSONSerializer, worker_ttl=45)
                worker.work(logging_level="WARNING")
            except Exception as error:
                log.warning("lost the queue: %s", type(error).__name__)
            stopping.wait(1)


def _watch_the_database(watch: Watch) -> None:
    try:
        watch.beat()
    except (SQLAlchemyError, psycopg.Error) as error:
        log.warning("the worker cannot reach the database: %s", type(error).__name__)


@click.command("worker")
@click.argument("queues", nargs=-1, type=click.Choice(QUEUES))
@with_appcontext
def command(queues: tuple[str, ...]) -> None:
    """Run the jobs of these queues, or of all three."""
    queues = queues or QUEUES
    sys.setswitchinterval(SWITCH_SECONDS)
    startup.spare_from_garbage_collection()
    stop_on_signals()
    app: Flask = current_app._get_current_object()  # type: ignore[attr-defined]
    app.extensions["lane_starters"] = dict.fromkeys(queues, lanes.look)
    watch = Watch(redis())
    event.listen(db.engine, "connect", watch.on_connect)  # before a connection can claim anything
    db.engine.dispose()
    threading.Thread(target=_listen, args=(app, queues), name="rq", daemon=True).start()
    while not stopping.is_set():
        for queue in queues:
            heartbeats.beat(queue)
        _watch_the_database(watch)
        desk.report_dead_processes()
        stopping.wait(settings().clock_seconds)
    lanes.finish(GRACE_SECONDS)
    close_pools()
