"""The first row of each queue can never be finished. Those behind it must be. The mail queue's test is in tests/web."""

import json

import pytest
from sqlalchemy import text

from cashier.db.transactions import transaction
from cashier.deposits.payment_webhooks import LIST_FROM
from cashier.providers import routing, webhooks
from cashier.withdrawals import approval
from models.accounts import Keeper
from models.base import db
from models.deposits import DepositState
from models.investments import InvestmentState
from models.withdrawals import WithdrawalState
from tests.support import wallets


@pytest.fixture
def poison(world):
    """`poison(table, condition)` makes PostgreSQL refuse every new version of a row that meets the condition."""
    tables = []

    def poison(table, condition):
        with transaction():
            db.session.execute(text(f"ALTER TABLE {table} ADD CONSTRAINT poison CHECK (NOT ({condition})) NOT VALID"))
        tables.append(table)

    yield poison
    db.session.rollback()
    with transaction():
        for table in tables:
            db.session.execute(text(f"ALTER TABLE {table} DROP CONSTRAINT poison"))


def paid_deposits(world, count, **account):
    deposits = [world.start_deposit(account=world.new_account(**account)) for _ in range(count)]
    return deposits, [world.pay(deposit.reference) for deposit in deposits]


def wait_for_all_but_the_first(world, rows, state, *jobs):
    world.run_until(lambda: all(row.state is state for row in rows[1:]), *jobs, timeout_seconds=10)
    assert rows[0].state is not state


@pytest.mark.parametrize("payment_id", ["..", "a/b?c#d", "%", "é😀", " ", "x" * 250])
def test_an_event_about_an_impossible_payment_holds_up_no_other(world, provider, payment_id):
    deposit = world.start_deposit()
    webhook = world.pay(deposit.reference, deliveries=0).webhook
    content = json.loads(webhook.body)
    content.get("data", content).update(payment_id=payment_id, transaction_id=payment_id)
    for body in (json.dumps(content), webhook.body):
        webhooks.store(routing.gateways()[provider], webhook.headers, body.encode())
    world.run_jobs("payments", "conversions", "operations")
    assert deposit.state is DepositState.CREDITED


def test_an_event_whose_reading_crashes_holds_up_no_other(world, provider, monkeypatch):
    deposits, _ = paid_deposits(world, 2)
    gateway = type(routing.gateways()[provider])
    get_payment = gateway.get_payment

    def crash_on_the_first(self, payment_id):
        report = get_payment(self, payment_id)
        if report.reference == first_reference:
            raise RuntimeError("poisoned")
        return report

    first_reference = deposits[0].reference
    monkeypatch.setattr(gateway, "get_payment", crash_on_the_first)
    wait_for_all_but_the_first(world, deposits, DepositState.CREDITED, "payments", "conversions", "operations")


@pytest.mark.parametrize("count", [2, LIST_FROM + 1], ids=["one by one", "in a burst"])
def test_a_payment_that_cannot_be_recorded_holds_up_no_other(world, provider, poison, count):
    deposits, _ = paid_deposits(world, count)
    poison("payments", f"reference = '{deposits[0].reference}'")
    wait_for_all_but_the_first(world, deposits, DepositState.CREDITED)


@pytest.mark.parametrize("keeper", list(Keeper))
def test_an_operation_that_cannot_be_finished_holds_up_no_other(world, poison, keeper):
    deposits, _ = paid_deposits(world, 3, keeper=keeper)
    poison("operations", f"reference = '{deposits[0].reference}' AND state = 'done'")
    wait_for_all_but_the_first(world, deposits, DepositState.CREDITED)


@pytest.mark.parametrize("state", ["sending", "paid"])
def test_a_payout_that_cannot_be_sent_or_finished_holds_up_no_other(world, provider, poison, state):
    world.deposit()
    withdrawals = [world.withdraw(20) for _ in range(2)]
    poison("withdrawals", f"id = {withdrawals[0].id} AND state = '{state}'")
    for withdrawal in withdrawals:
        approval.approve(withdrawal.id, world.staff)
    wait_for_all_but_the_first(world, withdrawals, WithdrawalState.PAID)


def test_an_investment_that_cannot_be_settled_holds_up_no_other(world, poison):
    world.deposit()
    plan = wallets.new_plan(world)
    investments = [wallets.invest(world, plan) for _ in range(2)]
    for investment in investments:
        wallets.age(world, investment, 31)
        wallets.confirm_result(world, investment, 5)
    poison("investments", f"id = {investments[0].id} AND state = 'paying'")
    wait_for_all_but_the_first(world, investments, InvestmentState.COMPLETED, *wallets.SETTLING)
