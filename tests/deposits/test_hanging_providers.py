"""Providers that take a request and never answer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.core.settings import settings
from cashier.deposits import fixed_vas, issuing, orders
from cashier.gateways.settings import TransportSettings
from models.base import db
from models.deposits import Deposit, DepositState, FixedVa
from models.users import User
from tests.support.world import wait_until


def hang(world, *providers):
    for provider in providers:
        world.sandbox.add_fault(provider, "*", "hold_request", method="POST", count=100)


def test_a_customer_waits_less_than_twenty_seconds_by_default():
    assert issuing.CALLS_SECONDS + issuing.STORING_SECONDS < 20 < 2 * TransportSettings().timeout_seconds


def test_a_hanging_provider_leaves_the_next_one_its_share_of_the_time(world, monkeypatch):
    monkeypatch.setattr(issuing, "CALLS_SECONDS", 4)
    hang(world, "xendit")
    deposit = world.start_deposit()
    assert (deposit.state, deposit.provider) == (DepositState.WAITING, "midtrans")


def test_with_both_hanging_each_is_tried_and_the_deposit_fails_inside_the_limit(world, monkeypatch):
    monkeypatch.setattr(issuing, "CALLS_SECONDS", 2)
    hang(world, "xendit", "midtrans")
    assert world.start_deposit().state is DepositState.FAILED  # the wait ends at the limit, so later is `issuing`
    assert [fault.fired for fault in world.sandbox.faults()] == [1, 1]


def test_past_a_quarter_of_the_web_threads_requests_return_at_once_and_get_their_instructions_later(world, sign_in):
    settings().web_threads = 8
    customer_id, account_id, returned = world.customer.id, world.account.id, threading.Semaphore(0)
    hang(world, "xendit")

    def start():
        with world.app.app_context():
            deposit = orders.start(db.session.get_one(User, customer_id), account_id, "qris", 50_000, new_token())
            returned.release()
            return deposit.state

    with ThreadPoolExecutor(6) as pool:
        states = [pool.submit(start) for _ in range(6)]
        world.sandbox.wait_until_held(6)
        assert all(returned.acquire(timeout=5) for _ in range(4))
        page = sign_in(world.customer).visit(f"/forex/deposit/{world.all(Deposit)[0].reference}")
        assert "Getting your payment instructions" in page.words
        with pytest.raises(Refused, match="still being opened"):
            fixed_vas.open_for(world.customer, account_id, "va-bri")
        world.sandbox.wait_until_held(7)
        world.sandbox.release()
    assert sorted(state.result() for state in states) == ["issuing"] * 4 + ["waiting"] * 2
    wait_until(lambda: {deposit.state for deposit in world.all(Deposit)} == {DepositState.WAITING})
    wait_until(lambda: world.all(FixedVa)[0].code)
    assert fixed_vas.open_for(world.customer, account_id, "va-bri").id == world.all(FixedVa)[0].id
