"""RQ's non-forking worker, adapted to run on a thread beside others. Forking would lose the MT5 connections."""

import time
from typing import Any

from redis.client import Pipeline
from rq import Queue, SimpleWorker, worker_registration
from rq.job import Job
from rq.results import Result
from rq.timeouts import TimerDeathPenalty

from cashier.core.logs import without_secrets
from cashier.core.shutdown import stopping

HEARTBEAT_SECONDS = 5
FAILURES_KEPT = 20  # for each queue, since an outage fails a job on every tick


class JobTimedOut(BaseException):
    """The job ran past its timeout. RQ's own exception would be swallowed by a batch's `except Exception`."""


class _Timeout(TimerDeathPenalty):
    def setup_death_penalty(self) -> None:
        self._exception = JobTimedOut
        super().setup_death_penalty()  # type: ignore[no-untyped-call]


class ThreadWorker(SimpleWorker):
    death_penalty_class = _Timeout
    max_connection_wait_time = 2.0
    _next_heartbeat_at = 0.0

    def _install_signal_handlers(self) -> None:
        """Do nothing, because the main thread handles signals."""

    def subscribe(self) -> None:
        """Do not listen for RQ's remote commands.

        They signal a whole process, and would cost each worker a second thread and connection.
        """

    def stop_after_this_job(self) -> None:
        self._stop_requested = True

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        """Wait for a job, and return None once asked to stop. RQ itself relies on a signal to end the wait."""
        while not (self._stop_requested or stopping.is_set()):
            taken = super().dequeue_job_and_maintain_ttl(timeout, max_idle_time=HEARTBEAT_SECONDS)
            if taken or timeout is None:
                return taken
        return None

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        """Skip the three separate heartbeats that RQ sends with each job, and register again after Redis is wiped."""
        if pipeline is not None:
            super().heartbeat(timeout, pipeline)
        elif time.monotonic() >= self._next_heartbeat_at:
            self._next_heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
            with self.connection.pipeline() as own:
                own.hset(self.key, mapping=self.serialize())
                worker_registration.register(self, own)
                super().heartbeat(timeout, own)
                own.execute()

    def handle_job_failure(  # type: ignore[override]
        self, job: Job, queue: Queue, exc_string: str = "", **more: Any
    ) -> None:
        """Store the traceback as the log would show it, and keep only the queue's latest failures."""
        super().handle_job_failure(job, queue, exc_string=without_secrets(exc_string), **more)
        oldest = queue.failed_job_registry.get_job_ids(0, -FAILURES_KEPT - 1)
        for failed in filter(None, Job.fetch_many(oldest, self.connection, self.serializer)):
            Result.delete_all(failed)
            failed.delete()
