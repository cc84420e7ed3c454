from datetime import timedelta

import pytest

from cashier.core.times import now
from cashier.db.transactions import lock, transaction
from cashier.gateways.provider import PayoutStatus, ProviderPayout
from cashier.withdrawals import payment_refunds, payout_calls, payout_status
from models.alarms import Alarm, AlarmKind
from models.ledger import Book
from models.payments import Payment
from models.providers import ProviderEvent
from models.withdrawals import WaitReason
from models.withdrawals import WithdrawalState as State
from tests.support.withdrawals import (
    approved,
    assert_paid_once,
    assert_refunded_once,
    fault_on_send,
    run_until_notified,
    settle,
)
from tests.support.world import wait_until


def test_an_approved_withdrawal_is_paid_once_at_the_rate_of_its_approval(funded, provider):
    withdrawal = approved(funded)
    funded.set_rate(17_000)
    assert_paid_once(funded, withdrawal)
    assert [(payout.provider, payout.amount_idr) for payout in funded.sandbox.payouts()] == [(provider, 1_600_000)]


@pytest.mark.parametrize(
    "effect", ["drop_reply", "error_after", "html_after", "drop_request", "error_before", "rate_limit"]
)
def test_a_send_with_no_usable_answer_ends_in_one_payout_at_the_same_provider(funded, provider, effect):
    fault_on_send(funded, provider, effect, count=2)
    withdrawal = approved(funded)
    funded.run_jobs("payouts", rounds=1)
    assert withdrawal.state is State.UNKNOWN
    assert_paid_once(funded, withdrawal)
    assert withdrawal.provider == provider


@pytest.mark.parametrize("moment", ["hold_request", "hold_reply"])
def test_a_worker_killed_before_or_after_the_provider_acts_pays_once(funded, provider, processes, moment):
    withdrawal = approved(funded)
    fault_on_send(funded, provider, moment)
    processes.start("clock")
    worker = processes.start("worker", "money", LEASE_SECONDS="600")
    funded.sandbox.wait_until_held(timeout_seconds=90)
    worker.kill()
    worker.wait()
    funded.sandbox.release(drop=True)
    assert len(funded.sandbox.payouts()) == (moment == "hold_reply")

    funded.make_all_due()
    assert (withdrawal.state, withdrawal.payout_id) == (State.SENDING, None)
    processes.start("worker", "money")
    wait_until(lambda: withdrawal.state is State.PAID, 90)
    assert_paid_once(funded, withdrawal)


def test_a_failed_payout_is_refunded_once_with_its_fee(funded, provider):
    funded.sandbox.set_payouts("fail", delay_seconds=0)
    assert_refunded_once(funded, approved(funded), State.FAILED)


def test_a_reversal_after_success_is_refunded_once(funded, provider):
    withdrawal = approved(funded)
    assert_paid_once(funded, withdrawal)
    funded.sandbox.reverse_payout(withdrawal.reference)
    assert_refunded_once(funded, withdrawal, State.RETURNED)


def test_a_success_that_arrives_after_its_reversal_changes_nothing(funded, provider):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    settle(funded)
    seen = payout_calls.snapshot(withdrawal)
    funded.sandbox.reverse_payout(withdrawal.reference)
    settle(funded)
    ended_as = withdrawal.state
    payout_status.apply(seen, ProviderPayout(seen.payout_id, PayoutStatus.PAID, seen.amount_idr))
    assert ended_as is {"xendit": State.RETURNED, "midtrans": State.FAILED}[provider]  # Iris has one word for both
    assert_refunded_once(funded, withdrawal, ended_as)
    assert not funded.open_items()


@pytest.mark.parametrize("order", ["in_order", "reversed"])
def test_webhooks_of_a_success_and_a_reversal_refund_once_in_either_order(funded, provider, live_server, order):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    settle(funded)
    funded.change(withdrawal, due_at=None)  # so that only a webhook can prompt a look
    funded.sandbox.reverse_payout(withdrawal.reference, webhooks=order)
    wait_until(lambda: len(funded.all(ProviderEvent, ProviderEvent.subject == "payout")) == 2)
    funded.run_jobs()
    assert withdrawal.state in (State.RETURNED, State.FAILED)
    assert_refunded_once(funded, withdrawal, withdrawal.state)


def test_iris_releases_only_a_payout_whose_id_is_stored(funded):
    funded.use_provider("midtrans")
    fault_on_send(funded, "midtrans", "drop_reply")
    withdrawal = approved(funded)
    funded.run_jobs("payouts", rounds=1)
    assert ([payout.status for payout in funded.sandbox.payouts()], withdrawal.payout_id) == (["queued"], None)
    assert_paid_once(funded, withdrawal)


@pytest.mark.parametrize("effect", ["drop_request", "drop_reply"])
def test_an_iris_approval_with_no_answer_ends_in_one_payout(funded, effect):
    funded.use_provider("midtrans")
    funded.sandbox.add_fault("iris", "/payouts/approve", effect, count=2)
    assert_paid_once(funded, approved(funded))


def test_low_balances_hold_a_payout_and_alarm_until_one_is_topped_up(funded, provider):
    def alarmed():
        standing = funded.all(Alarm, Alarm.kind == AlarmKind.PROVIDER_BALANCE_LOW, Alarm.cleared_at.is_(None))
        return {alarm.cause for alarm in standing}

    for name in ("xendit", "midtrans"):
        funded.sandbox.set_balance(name, 1_600_000)  # the amount, without the provider's fee
    withdrawal = approved(funded)
    settle(funded)
    assert (withdrawal.state, withdrawal.wait_reason, alarmed()) == (
        State.APPROVED,
        WaitReason.BALANCE_LOW,
        {"xendit", "midtrans"},
    )
    funded.sandbox.set_balance(provider, 2_000_000)
    assert_paid_once(funded, withdrawal)
    assert (withdrawal.provider, alarmed()) == (provider, set())


def test_after_23_hours_a_payout_with_no_answer_goes_to_a_person_and_is_neither_sent_nor_refunded(funded, provider):
    fault_on_send(funded, provider, "drop_request")
    withdrawal = approved(funded)
    funded.run_jobs("payouts", rounds=1)
    funded.change(withdrawal, replay_until=now() - timedelta(seconds=1))
    settle(funded)
    assert (withdrawal.state, withdrawal.refunded_at, funded.sandbox.payouts()) == (State.UNKNOWN, None, [])
    assert [item.evidence["why"] for item in funded.open_items()] == ["no_answer"]


def test_a_payment_given_back_returns_to_suspense_when_its_payout_fails_and_can_go_again(world, provider, sign_in):
    world.pay(world.start_deposit(method="va-bri").reference, 4_000_000)
    world.run_jobs()
    (payment,), destination, staff = world.all(Payment), world.new_destination(world.customer), world.staff
    for outcome, state, in_suspense_idr in (("fail", State.FAILED, 4_000_000), ("succeed", State.PAID, 0)):
        world.sandbox.set_payouts(outcome, delay_seconds=0)
        with transaction():
            refund = payment_refunds.request(lock(Payment, payment.id), destination.id, staff, "Paid short")
        assert refund.reference in sign_in(staff).visit("/admin/withdrawals").words
        sign_in(staff).submit(f"/admin/withdrawals/{refund.reference}", "Approve withdrawal")
        run_until_notified(world, lambda refund=refund: refund.finished_at)
        assert (refund.state, world.book(Book.SUSPENSE)) == (state, in_suspense_idr)
        assert "Refund of your payment" in sign_in(world.customer).visit(f"/forex/withdraw/{refund.reference}").words
