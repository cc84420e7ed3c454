"""Shared steps and checks for the withdrawal tests."""

import threading
from decimal import Decimal

import pytest

from cashier.core.errors import Refused
from cashier.providers import routing, webhooks
from cashier.withdrawals import approval, manual_payouts
from models.ledger import Book
from models.providers import ProviderEvent
from models.withdrawals import WithdrawalState as State

FEE = 2
START = Decimal("312.50")
SYSTEMS = {"xendit": "xendit", "midtrans": "iris"}


@pytest.fixture
def funded(world):
    """The world, with USD 312.50 on its account and a fee of USD 2."""
    world.set_denomination(withdrawal_fee=FEE)
    world.deposit()
    return world


def approved(world, amount=100):
    withdrawal = world.withdraw(amount)
    approval.approve(withdrawal.id, world.staff)
    return withdrawal


def fault_on_send(world, provider, effect, **options):
    return world.sandbox.add_fault(SYSTEMS[provider], "/payouts", effect, method="POST", **options)


def gateway(provider):
    return routing.gateways()[provider]


def settle(world):
    """Make all work due and run the jobs, twice, as if every lease and back-off had run out."""
    for _ in range(2):
        deliver_failure_notifications(world)
        world.make_all_due()
        world.run_jobs(rounds=2)


def deliver_failure_notifications(world):
    """Hand Kasir, once each, the webhooks of the payouts that have failed. At Iris only these give the code."""
    stored = {event.subject_id for event in world.all(ProviderEvent, ProviderEvent.event.like("%failed"))}
    for payout in world.sandbox.payouts():
        is_its_only_explanation = payout.provider == "midtrans" and payout.status == "reversed"
        if (payout.status == "failed" or is_its_only_explanation) and payout.id not in stored:
            webhook = world.sandbox.payout_webhook(payout.id)
            webhooks.store(gateway(payout.provider), webhook.headers, webhook.body.encode())


def run_until_notified(world, condition):
    world.run_until(lambda: deliver_failure_notifications(world) or condition())


def run_short(world, withdrawal):
    """Make the payout fail for lack of funds after the balance was read, and leave both providers empty."""
    world.sandbox.set_payouts("hold")
    world.run_until(lambda: world.sandbox.payouts() and world.sandbox.payouts()[-1].status == "pending")
    payout = world.sandbox.payouts()[-1]
    code = {"xendit": "INSUFFICIENT_BALANCE", "midtrans": "016"}[payout.provider]
    world.sandbox.finish_payout(payout.id, "failed", failure_code=code)
    for provider in SYSTEMS:
        world.sandbox.set_balance(provider, 0)
    run_until_notified(world, lambda: withdrawal.state not in (State.SENDING, State.UNKNOWN))
    return withdrawal


def top_up(world, provider, outcome="succeed"):
    world.sandbox.set_payouts(outcome, delay_seconds=0)
    world.sandbox.set_balance(provider, 100_000_000)


def on_mt5(world):
    return world.sandbox.account(int(world.account.login)).balance


def assert_paid_once(world, withdrawal):
    world.run_until(lambda: withdrawal.state is State.PAID)
    settle(world)
    payouts = [(payout.status, payout.amount_idr) for payout in world.sandbox.payouts()]
    assert payouts == [("succeeded", withdrawal.amount_idr)]
    assert (withdrawal.state, on_mt5(world)) == (State.PAID, START - withdrawal.gross)
    assert (world.book(Book.FEES, "USD"), world.book(Book.TRANSIT, "USD")) == (FEE, 0)
    assert world.book(Book.PROVIDER) == withdrawal.amount_idr - 5_000_000
    assert world.account.daily_used == world.account.monthly_used == withdrawal.gross


def assert_refunded_once(world, withdrawal, state):
    run_until_notified(world, lambda: withdrawal.refunded_at)
    settle(world)
    assert [deal.comment[:3] for deal in world.deals()] == ["DEP", "WDR", "RFD"]
    assert (withdrawal.state, on_mt5(world), world.account.balance) == (state, START, START)
    assert (world.book(Book.FEES, "USD"), world.book(Book.TRANSIT, "USD")) == (0, 0)
    assert world.book(Book.PROVIDER) == -5_000_000
    assert world.account.daily_used == world.account.monthly_used == 0


def at_once(app, *calls):
    """Run each call on its own thread and connection. Return each result or refusal; any other exception fails."""
    results, start = [None] * len(calls), threading.Barrier(len(calls))

    def run(place, call):
        with app.app_context():
            start.wait()
            try:
                results[place] = call()
            except Exception as error:
                results[place] = error

    threads = [threading.Thread(target=run, args=pair) for pair in enumerate(calls)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    crashes = [result for result in results if isinstance(result, Exception) and not isinstance(result, Refused)]
    assert not crashes, crashes
    return results


def pay_by_hand(world, withdrawal, bank_reference="FT0001"):
    """Have two people mark the withdrawal as paid."""
    for person in (world.staff, world.second_staff):
        manual_payouts.mark_paid(withdrawal.id, bank_reference, person)
