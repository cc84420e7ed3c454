from datetime import timedelta

import pytest

from cashier.controls import pauses
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.gateways.provider import PaymentPage
from cashier.providers.routing import gateways, set_status
from models.alarms import Alarm, AlarmKind
from models.deposits import DepositState
from models.operations import Operation
from models.payments import Payment
from models.reconciliation import Run, RunState
from models.reviews import ReviewKind


@pytest.fixture(autouse=True)
def listing_provider(world):
    world.use_provider("xendit")


def test_a_payment_whose_webhook_is_lost_is_credited_once(world):
    deposit = world.start_deposit()
    world.pay(deposit.reference, deliveries=0)
    world.run_jobs("sweep")
    world.run_jobs()
    assert deposit.state is DepositState.CREDITED
    assert len(world.deals()) == 1
    assert [(run.state, run.repaired) for run in world.all(Run)] == [(RunState.DONE, 1)]


def test_a_sweep_with_no_news_leaves_no_run(world):
    world.deposit()
    world.run_jobs("sweep")
    assert world.all(Run) == []


def test_a_reversal_that_sends_no_webhook_is_found(world):
    deposit = world.deposit()
    world.sandbox.reverse_payment(deposit.reference, deliveries=0)
    world.run_jobs("sweep")
    assert deposit.state is DepositState.REVERSED


def test_a_sweep_of_days_goes_on_from_the_page_where_it_was_stopped(world, monkeypatch):
    with transaction():
        set_status("xendit", polled_until=now() - timedelta(days=4))
    reference = world.start_deposit(20_000, method="va-bri").reference
    days_ago = now() - timedelta(days=3)
    world.sandbox.pay_many([{"reference": reference, "deliveries": 0, "late": True, "paid_at": days_ago}] * 120)
    gateway, cursors = gateways()["xendit"], []
    list_payments = gateway.list_payments

    def failing_once(since, until, cursor):
        cursors.append(cursor)
        if len(cursors) == 2:
            world.sandbox.add_fault("xendit", "transactions", "rate_limit")
        return list_payments(since, until, cursor)

    monkeypatch.setattr(gateway, "list_payments", failing_once)
    world.run_jobs("sweep", rounds=1)
    assert (len(world.all(Payment)), world.all(Run)[0].error) == (50, None)
    world.make_all_due()
    world.run_jobs("sweep", rounds=1)
    assert len(world.all(Payment)) == 120
    assert cursors[1] == cursors[2] is not None


def test_an_unreadable_row_becomes_one_item(world, monkeypatch):
    monkeypatch.setattr(gateways()["xendit"], "list_payments", lambda *_: PaymentPage([], None, ["txn_1"]))
    world.run_jobs("sweep")
    assert [(item.kind, item.evidence["row"]) for item in world.open_items()] == [
        (ReviewKind.UNEXPLAINED_LINE, "txn_1")
    ]


def test_an_overdue_credit_sounds_an_alarm_that_clears_by_itself(world):
    deposit = world.start_deposit()
    pauses.pause(pauses.MONEY, "test", None)
    world.pay(deposit.reference)
    world.run_jobs("payments", "overdue_credits")
    assert world.all(Alarm) == []
    world.change(deposit, paid_at=now() - timedelta(minutes=5))
    world.change(world.all(Operation)[0], created_at=now() - timedelta(minutes=5))
    world.run_jobs("overdue_credits")
    assert [(alarm.kind, alarm.cleared_at) for alarm in world.all(Alarm)] == [(AlarmKind.CREDIT_OVERDUE, None)]
    pauses.resume(pauses.MONEY, None)
    world.run_jobs("operations", "overdue_credits")
    assert world.all(Alarm)[0].cleared_at
