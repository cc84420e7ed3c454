"""Real web, worker and clock processes. Each test ends in exactly one deal or one review item."""

import json
import signal

import pytest
import requests

from cashier.db.enqueue import arguments_of, job_of, rq_queue
from models.deposits import DepositState
from models.operations import Operation, OperationState
from models.payments import Payment
from models.providers import ProviderEvent
from models.reviews import ReviewKind
from sandbox.settings import XENDIT_CALLBACK_TOKEN
from tests.support.world import wait_until


@pytest.fixture
def kasir(world, processes):
    processes.start("clock")
    processes.workers = [processes.start("worker", "payments", "money") for _ in range(2)]
    processes.start_web()
    return processes


def settle(world, deposit, state=DepositState.CREDITED):
    """Until the deposit is in that state and no work is left that could book it again."""
    wait_until(lambda: deposit.state is state)
    wait_until(lambda: not any(world.all(model, model.due_at.is_not(None)) for model in (ProviderEvent, Operation)))


def test_webhooks_repeated_racing_late_short_and_double(world, provider, kasir):
    repeated, racing, late = (world.start_deposit(amount_idr) for amount_idr in (160_000, 320_000, 480_000))
    short, twice = (world.start_deposit(amount_idr, method="va-bni") for amount_idr in (640_000, 800_000))

    world.sandbox.pay(repeated.reference)
    for _ in range(9):
        assert world.sandbox.replay_webhook(repeated.reference) == [200]
    assert world.sandbox.pay(racing.reference, deliveries=2).webhook_statuses == [200, 200]
    world.sandbox.pay(late.reference, late=True, deliveries=2)
    world.sandbox.pay(short.reference, 600_000, deliveries=2)
    world.sandbox.pay(twice.reference)
    settle(world, twice)
    world.sandbox.pay(twice.reference, deliveries=2)

    for deposit in (repeated, racing, twice):
        settle(world, deposit)
    assert sorted(deal.amount for deal in world.deals()) == [10, 20, 50]
    assert sorted((item.reference, item.kind) for item in world.open_items()) == sorted(
        [
            (late.reference, ReviewKind.LATE_PAYMENT),
            (short.reference, ReviewKind.SHORT_PAYMENT),
            (twice.reference, ReviewKind.SECOND_PAYMENT),
        ]
    )


def test_the_job_queued_twice_across_two_workers(world, provider, kasir):
    world.sandbox.configure(mt5_latency_seconds=0.02)
    deposits = [world.start_deposit(160_000) for _ in range(20)]
    for deposit in deposits:
        world.sandbox.pay(deposit.reference)
        for job in (f"payments:{provider}", f"operations:{world.server.id}") * 2:
            rq_queue(job).enqueue(job_of(job).function, *arguments_of(job))
    for deposit in deposits:
        settle(world, deposit)
    assert sorted(deal.ticket for deal in world.deals()) == sorted(deposit.ticket for deposit in deposits)


@pytest.mark.parametrize("effect", ["hold_reply", "hold_request"])
def test_the_worker_killed_after_mt5_booked_or_just_before(world, provider, processes, effect):
    deposit = world.start_deposit()
    world.sandbox.add_fault("mt5", "/trade/balance", effect)
    world.pay(deposit.reference)
    processes.start("clock")
    worker = processes.start("worker", "payments", "money")
    world.sandbox.wait_until_held()
    worker.send_signal(signal.SIGKILL)
    worker.wait()
    world.sandbox.release(drop=True)
    assert len(world.deals()) == (effect == "hold_reply")
    assert [operation.state for operation in world.all(Operation)] == [OperationState.SENDING]

    processes.start("worker", "money")
    settle(world, deposit)
    assert [deal.ticket for deal in world.deals()] == [deposit.ticket]
    assert world.open_items() == []


def test_a_wrong_token_gets_401_and_an_invented_payment_credits_nothing(world, kasir):
    deposit = world.start_deposit()
    data = {"payment_id": "py-invented", "reference_id": deposit.reference, "status": "SUCCEEDED"}
    body = json.dumps({"event": "payment.capture", "data": data | {"captures": [{"capture_amount": 5_000_000}]}})

    def post(token):
        return requests.post(f"{kasir.url}/webhooks/xendit", body, headers={"x-callback-token": token}, timeout=30)

    assert post("wrong").status_code == 401
    assert requests.post(f"{kasir.url}/webhooks/midtrans", json={"order_id": "x"}, timeout=30).status_code == 401
    assert world.all(ProviderEvent) == []
    assert post(XENDIT_CALLBACK_TOKEN).status_code == 200
    wait_until(lambda: world.all(ProviderEvent, ProviderEvent.misses >= 2))
    assert (deposit.state, world.all(Payment), world.deals()) == (DepositState.WAITING, [], [])


def test_while_redis_is_down_webhooks_are_stored_and_money_waits(world, kasir, redis_server):
    def health():
        return requests.get(f"{kasir.url}/healthz", timeout=30)

    deposit = world.start_deposit()
    redis_server.kill()
    try:
        assert world.sandbox.pay(deposit.reference).webhook_statuses == [200]
        assert requests.get(f"{kasir.url}/login", timeout=30).ok
        assert (health().status_code, health().json()["money"], health().json()["up"]["redis"]) == (
            503,
            "waiting",
            False,
        )
    finally:
        redis_server.start()
    settle(world, deposit)
    assert len(world.deals()) == 1
    wait_until(lambda: health().json()["money"] == "moving")
