"""Real RQ workers on threads of the test's own process."""

import subprocess
import sys
import threading
import time

import pytest
from flask.testing import FlaskClient
from rq import Worker, suspension
from rq.serializers import JSONSerializer

from cashier.core.settings import settings
from cashier.db.enqueue import (
    BACKGROUND,
    JOBS,
    MONEY,
    WORKER_PROCESSES,
    connect_redis,
    enqueue,
    enqueue_now,
    redis,
    rq_queue,
)
from cashier.db.transactions import each_alone, transaction
from cashier.monitoring import health_checks, heartbeats
from cashier.operation_runner import to_mt5
from cashier.withdrawals import approval
from jobs import progress, registry, rq_worker
from jobs.worker import Workers, supervise
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.operations import Operation, OperationState
from models.servers import Server
from tests.support.withdrawals import fault_on_send, gateway
from tests.support.world import wait_until


@pytest.fixture
def workers(app, monkeypatch):
    monkeypatch.setattr(rq_worker, "HEARTBEAT_SECONDS", 1)
    monkeypatch.setattr(progress, "_failing", {})
    before = set(threading.enumerate())
    hosted = Workers(connect_redis(settings().redis_url, timeout_seconds=None))
    yield hosted
    hosted.serve([])
    for thread in set(threading.enumerate()) - before:
        if thread.name.partition(":")[0] in JOBS:
            thread.join(20)


@pytest.fixture
def replace_batch(monkeypatch):
    return lambda name, batch: monkeypatch.setitem(vars(JOBS[name]), "batch", batch)


def failures(queue):
    source = rq_queue(queue)
    failed = filter(None, map(source.fetch_job, source.failed_job_registry.get_job_ids()))
    return [job.latest_result().exc_string for job in failed]


def served_queues():
    return sorted(worker.queue_names()[0] for worker in Worker.all(redis(), serializer=JSONSerializer))


def test_every_job_is_a_function_that_rq_can_import_by_name(world):
    for job in JOBS.values():
        for queue in job.queues():
            enqueue_now(queue)
            enqueue_now(queue)
            (queued,) = rq_queue(queue).jobs
            assert queued.func is job.function
            assert queued.func_name.startswith("jobs.")
            assert queued.timeout >= 180
    assert rq_queue("payments:xendit").jobs[0].description == "jobs.money.read_payments('xendit')"


def test_a_misspelt_job_fails_before_the_commit(app):
    with transaction(), pytest.raises(KeyError):
        enqueue("mial")


def test_a_job_enqueued_during_its_own_run_runs_again(workers, replace_batch):
    runs = []
    replace_batch("mail", lambda: runs.append(len(runs) == 0 and enqueue_now("mail")))
    enqueue_now("mail")
    workers.serve(["mail"])
    wait_until(lambda: len(runs) == 2)


def test_a_job_whose_time_is_up_leaves_the_remaining_rows_to_a_new_job(app, replace_batch, monkeypatch):
    monkeypatch.setattr(registry, "LONGEST_RUN_SECONDS", 0)
    rows = [1, 2, 3]
    replace_batch("mail", lambda: bool(rows.pop()))
    JOBS["mail"].function()
    assert (rows, rq_queue("mail").count) == ([1, 2], 1)


def test_a_failure_lands_in_the_failed_registry_without_secrets_and_the_worker_goes_on(workers, replace_batch):
    def fail():
        raise RuntimeError("no answer from " + "smtp://kasir:hunter" + "2@127.0.0.1")

    replace_batch("mail", fail)
    rq_queue("mail").enqueue("jobs.of_another_release.run")
    enqueue_now("mail")
    workers.serve(["mail"])
    wait_until(lambda: len(failures("mail")) == 2)
    stored = "".join(failures("mail"))
    assert "RuntimeError: no answer from smtp://[hidden]@127.0.0.1" in stored
    assert "hunter2" not in stored
    assert progress.stuck_queues() == set()


def test_only_the_latest_failures_are_kept(app, replace_batch):
    replace_batch("mail", lambda: 1 / 0)
    for _ in range(rq_worker.FAILURES_KEPT + 5):
        rq_queue("mail").enqueue(JOBS["mail"].function)
    connection = connect_redis(settings().redis_url)
    rq_worker.ThreadWorker(["mail"], connection=connection, serializer=JSONSerializer).work(burst=True)
    assert len(failures("mail")) == len(redis().keys("rq:results:*")) == rq_worker.FAILURES_KEPT


def test_a_timeout_is_not_swallowed_as_one_rows_failure(workers, replace_batch):
    def spin(_):
        while True:
            time.sleep(0.01)

    settings().job_timeout_seconds = 1
    replace_batch("mail", lambda: each_alone(spin, [1, 2]))
    enqueue_now("mail")
    workers.serve(["mail"])
    wait_until(lambda: failures("mail"))
    assert "JobTimedOut" in failures("mail")[0]
    assert progress.stuck_queues() == {"mail"}


@pytest.mark.parametrize(("hangs_after", "then", "deals"), [("claim", "unknown", 0), ("_claim_and_send", "done", 1)])
def test_a_timeout_after_a_claim_is_decided_by_a_search(world, workers, monkeypatch, hangs_after, then, deals):
    def then_hang(*arguments, step=getattr(to_mt5, hangs_after)):  # noqa: B008
        step(*arguments)
        while True:
            time.sleep(0.01)

    deposit, queue = world.start_deposit(), f"operations:{world.server.id}"
    world.pay(deposit.reference)
    settings().job_timeout_seconds = 3
    world.run_jobs("payments")
    with monkeypatch.context() as patch:
        patch.setattr(to_mt5, hangs_after, then_hang)
        workers.serve([queue])
        wait_until(lambda: failures(queue))
    workers.serve([])
    (operation,) = world.all(Operation)
    assert operation.state is OperationState.SENDING

    world.run_until(lambda: operation.state is not OperationState.SENDING, "operations")
    assert (operation.state, operation.attempt, len(world.deals())) == (then, 1, deals)


def test_a_hung_money_job_shows_in_healthz_raises_an_alarm_and_delays_no_other(app, world, workers, replace_batch):
    def health():
        supervise(workers, [MONEY])
        for process in heartbeats.PROCESSES:
            heartbeats.beat(process)
        return FlaskClient(app, app.response_class).get("/healthz")

    def active_alarms():
        health_checks.check_jobs()
        return [alarm.cause for alarm in world.all(Alarm, Alarm.kind == AlarmKind.JOB_STUCK) if not alarm.cleared_at]

    world.run_jobs("probes", rounds=1)
    released, served = threading.Event(), []
    replace_batch(
        "payout_events",
        lambda provider: served.append(provider) if provider != "xendit" else released.wait(30) and None,
    )
    settings().job_timeout_seconds = 1
    enqueue_now("payout_events:xendit")
    wait_until(lambda: health().json["stuck_jobs"] == ["payout_events:xendit"])
    answer = health()
    assert (answer.status_code, answer.json["money"], answer.json["up"]["money_jobs"]) == (503, "waiting", False)
    assert active_alarms() == ["payout_events:xendit"]
    enqueue_now("payout_events:midtrans")
    wait_until(lambda: served == ["midtrans"])

    released.set()
    enqueue_now("payout_events:xendit")
    wait_until(lambda: health().json["up"]["money_jobs"])
    assert active_alarms() == []


def test_a_slow_provider_delays_no_payout_of_another(funded, workers, monkeypatch):
    funded.use_provider("xendit")
    monkeypatch.setattr(gateway("xendit"), "payout_banks", gateway("xendit").payout_banks - {"bni"})
    slow = [funded.withdraw(20) for _ in range(2)]
    other = funded.withdraw(20, destination=funded.new_destination(funded.customer, bank="bni"))
    fault_on_send(funded, "xendit", "hold_request", count=2)
    workers.serve(JOBS["payouts"].queues())
    try:
        for withdrawal in slow:  # one for each of Xendit's workers
            approval.approve(withdrawal.id, funded.staff)
            wait_until(lambda: db.session.expire_all() or withdrawal.provider == "xendit")  # noqa: B023
        approval.approve(other.id, funded.staff)
        wait_until(funded.sandbox.payouts, 5)
        assert [(payout.provider, payout.reference) for payout in funded.sandbox.payouts()] == [
            ("midtrans", other.reference)
        ]
    finally:
        funded.sandbox.release()


def test_workers_that_rq_has_suspended_send_no_heartbeat(world, workers, monkeypatch):
    monkeypatch.setattr(workers, "serve", lambda queues: None)
    suspension.suspend(redis())
    supervise(workers, [MONEY])
    assert not heartbeats.alive()[MONEY]
    suspension.resume(redis())
    supervise(workers, [MONEY])
    assert heartbeats.alive()[MONEY]


def test_a_server_added_while_the_worker_runs_gets_workers_which_stop_when_it_goes(world, workers):
    supervise(workers, [MONEY])
    with transaction():
        server = Server(name="Second", api_url=world.server.api_url, manager_login="1", manager_password="secret")
        db.session.add(server)
    queue = f"operations:{server.id}"
    assert queue not in served_queues()
    supervise(workers, [MONEY])
    wait_until(lambda: served_queues().count(queue) == 4)
    world.change(server, api_url=None, manager_login=None, manager_password=None)
    supervise(workers, [MONEY])
    wait_until(lambda: queue not in served_queues())


def test_workers_register_again_after_redis_is_wiped(workers):
    workers.serve(["mail"])
    wait_until(lambda: served_queues() == ["mail"])
    redis().flushall()
    wait_until(lambda: served_queues() == ["mail"])


@pytest.mark.parametrize(("dead", "label"), [(heartbeats.CLOCK, "Job clock"), (BACKGROUND, "Background worker")])
def test_a_living_worker_reports_a_dead_process_by_itself(world, sandbox, workers, monkeypatch, dead, label):
    def subjects():
        supervise(workers, [process for process in WORKER_PROCESSES if process != dead])
        return [mail.subject for mail in sandbox.mail(email)]

    email = world.staff.email
    monkeypatch.setattr(health_checks, "PROCESS_GRACE_SECONDS", 0)
    for process in set(heartbeats.PROCESSES) - {dead}:
        heartbeats.beat(process)
    assert wait_until(subjects) == [f"A Kasir process has stopped: {label}"]


def test_rq_info_shows_the_queues_and_workers_until_the_process_stops(world, processes):
    def rq_info():
        command = [sys.executable, "-m", "rq.cli", "info", "--raw", "--url", settings().redis_url]
        return subprocess.check_output(command, text=True)

    worker = processes.start("worker", "money")
    processes.start("clock")
    queue = f"operations:{world.server.id}"
    wait_until(lambda: served_queues().count(queue) == 4 and redis().sismember("rq:queues", f"rq:queue:{queue}"), 60)
    shown = rq_info().splitlines()
    assert any(line.startswith(f"queue {queue} ") for line in shown)
    assert sum(line.startswith("worker ") and queue in line for line in shown) == 4
    worker.terminate()
    assert worker.wait(15) == 0
    assert served_queues() == []
