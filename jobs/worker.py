"""`kasir worker`: one process that hosts the RQ workers of its queues, and survives Redis and PostgreSQL outages."""

import logging
import threading
import time
from collections.abc import Collection
from contextlib import suppress

import click
import psycopg
from flask import current_app
from flask.cli import with_appcontext
from redis import Redis, RedisError
from rq.serializers import JSONSerializer
from rq.suspension import is_suspended
from sqlalchemy import event
from sqlalchemy.exc import SQLAlchemyError

from cashier.core import startup
from cashier.core.settings import settings
from cashier.core.shutdown import stop_on_signals, stopping
from cashier.db.enqueue import BACKGROUND, JOBS, WORKER_PROCESSES, connect_redis, enqueue_now, job_of, redis
from cashier.monitoring import health_checks, heartbeats
from cashier.providers.mt5_servers import close_pools
from cashier.reconciliation.restore_detection import Watch
from jobs import progress
from jobs.rq_worker import ThreadWorker
from models.base import db

log = logging.getLogger(__name__)

GRACE_SECONDS = 20  # platforms kill 30 s after SIGTERM
ALARM_QUEUES = ("watch", "alerts", "mail")  # together they raise an alarm and tell staff


class Workers:
    """The RQ workers of this process, each on its own thread."""

    def __init__(self, connection: Redis) -> None:
        self._connection = connection
        self._threads: dict[ThreadWorker, threading.Thread] = {}
        self._serving: dict[tuple[str, int], ThreadWorker] = {}
        self._stuck: set[str] = set()

    def serve(self, queues: Collection[str]) -> None:
        """Start the workers that these queues lack, replace any that has quit, and stop those of other queues."""
        self._threads = {worker: thread for worker, thread in self._threads.items() if thread.is_alive()}
        wanted = {(queue, number) for queue in queues for number in range(job_of(queue).workers)}
        for place in self._serving.keys() - wanted:
            self._serving.pop(place).stop_after_this_job()
        for place in wanted:
            if self._serving.get(place) not in self._threads:
                self._serving[place] = self._start(place[0])

    def _start(self, queue: str) -> ThreadWorker:
        worker = ThreadWorker([queue], connection=self._connection, serializer=JSONSerializer, worker_ttl=30)
        context = current_app.app_context()

        def work() -> None:
            with context, suppress(RedisError):
                worker.work(logging_level="WARNING")

        self._threads[worker] = threading.Thread(target=work, name=queue, daemon=True)
        self._threads[worker].start()
        return worker

    def mark_stuck(self) -> None:
        stuck = progress.stuck_queues() & {queue for queue, _ in self._serving}
        heartbeats.mark_jobs(stuck, recovered=self._stuck - stuck)
        self._stuck = stuck

    def finish(self, timeout_seconds: float) -> None:
        """Wait for the running batches to end. Work that is cut off is in PostgreSQL, and comes due again."""
        stop_at = time.monotonic() + timeout_seconds
        for worker, thread in self._threads.items():
            if worker.executions:
                thread.join(max(0, stop_at - time.monotonic()))
        with suppress(RedisError):
            for worker in self._threads:
                worker.register_death()  # type: ignore[no-untyped-call]


def _is_suspended() -> bool:
    """Return True after `rq suspend`. No job then runs, not even the alarms', so /healthz must report the process."""
    with suppress(RedisError):
        return bool(is_suspended(redis()))
    return False


def supervise(workers: Workers, processes: Collection[str]) -> None:
    """Send the heartbeats, and match the workers to the servers and providers that exist now."""
    if not _is_suspended():
        for process in processes:
            heartbeats.beat(process)
    workers.mark_stuck()  # do this first, since stuck jobs may be using every database connection
    with current_app.app_context():
        queues = {queue for job in JOBS.values() if job.process in processes for queue in job.queues()}
    # A dead clock enqueues no job and a dead background process runs none, so any live process runs the alarm jobs.
    if dead := health_checks.dead_processes():
        for queue in ALARM_QUEUES:
            enqueue_now(queue)
        if BACKGROUND in dead:
            queues.update(ALARM_QUEUES)
    workers.serve(queues)


@click.command("worker")
@click.argument("processes", nargs=-1, type=click.Choice(WORKER_PROCESSES))
@with_appcontext
def command(processes: tuple[str, ...]) -> None:
    """Run the payments, money or background jobs, or all of them."""
    startup.spare_from_garbage_collection()
    stop_on_signals()
    watch = Watch(redis())
    event.listen(db.engine, "connect", watch.on_connect)  # before a connection can claim anything
    db.engine.dispose()
    workers = Workers(connect_redis(settings().redis_url, timeout_seconds=None))
    while not stopping.is_set():
        try:
            supervise(workers, processes or WORKER_PROCESSES)
        except (SQLAlchemyError, RedisError) as error:
            log.warning("cannot start the RQ workers: %s", type(error).__name__)
        try:
            watch.beat()
        except (SQLAlchemyError, psycopg.Error) as error:
            log.warning("the worker cannot reach the database: %s", type(error).__name__)
        stopping.wait(settings().clock_seconds)
    workers.finish(GRACE_SECONDS)
    close_pools()
