"""A payout that fails because the broker's own balance is short waits for funds, and is then paid once."""

from dataclasses import replace

import pytest

from cashier.gateways.provider import PayoutStatus, ProviderPayout
from cashier.withdrawals import manual_payouts, payout_calls, payout_status, requests
from models.alarms import Alarm, AlarmKind
from models.ledger import Book
from models.mail import Mail
from models.reviews import ReviewKind
from models.withdrawals import WaitReason
from models.withdrawals import WithdrawalState as State
from tests.support.withdrawals import (
    START,
    approved,
    assert_refunded_once,
    fault_on_send,
    gateway,
    on_mt5,
    run_short,
    settle,
    top_up,
)


def sent(world):
    return [(payout.reference, payout.idempotency_key, payout.status) for payout in world.sandbox.payouts()]


def low_balance_alarms(world):
    return world.all(Alarm, Alarm.kind == AlarmKind.PROVIDER_BALANCE_LOW, Alarm.cleared_at.is_(None))


def provider_says(monkeypatch, provider, payout_id, status=PayoutStatus.PAID):
    """No provider is documented to pay what it has failed, so the sandbox cannot do this."""
    read = gateway(provider).get_payout
    said = ProviderPayout(payout_id, status, 1_600_000)
    monkeypatch.setattr(gateway(provider), "get_payout", lambda asked: said if asked == payout_id else read(asked))


def test_a_late_shortage_waits_alerts_staff_and_is_paid_at_the_same_rate_under_a_new_key(funded, provider):
    withdrawal = run_short(funded, approved(funded))
    reference = withdrawal.reference
    settle(funded)
    assert (withdrawal.state, withdrawal.wait_reason) == (State.APPROVED, WaitReason.BALANCE_LOW)
    assert (on_mt5(funded), funded.account.daily_used, funded.open_items()) == (START - 102, 102, [])
    assert provider in {alarm.cause for alarm in low_balance_alarms(funded)}
    assert not funded.all(Mail, Mail.template == "withdrawal_finished")

    funded.set_rate(17_000)
    top_up(funded, provider)
    funded.run_until(lambda: withdrawal.state is State.PAID)
    settle(funded)
    assert sent(funded) == [
        (reference, f"kasir-{reference}", "failed"),
        (f"{reference}R2", f"kasir-{reference}R2", "succeeded"),
    ]
    assert [payout.amount_idr for payout in funded.sandbox.payouts()] == [1_600_000] * 2
    assert (on_mt5(funded), funded.account.daily_used, low_balance_alarms(funded)) == (START - 102, 102, [])


def test_the_next_attempt_may_use_the_other_provider_and_survives_a_lost_answer(funded, provider):
    other = {"xendit": "midtrans", "midtrans": "xendit"}[provider]
    withdrawal = run_short(funded, approved(funded))
    fault_on_send(funded, other, "drop_reply", count=2)
    top_up(funded, other)
    funded.run_until(lambda: withdrawal.state is State.PAID)
    payouts = [(payout.provider, payout.status) for payout in funded.sandbox.payouts()]
    assert payouts == [(provider, "failed"), (other, "succeeded")]


@pytest.mark.parametrize("status", [status for status in PayoutStatus if status is not PayoutStatus.PAID])
def test_news_of_an_earlier_attempt_neither_refunds_nor_resends(funded, status):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    settle(funded)
    stale = payout_calls.snapshot(withdrawal)
    news = ProviderPayout(stale.payout_id, status, 1_600_000, "INVALID_DESTINATION")
    run_short(funded, withdrawal)
    payout_status.apply(stale, news)
    assert (withdrawal.state, withdrawal.payout_id) == (State.APPROVED, None)

    top_up(funded, "xendit", outcome="hold")
    funded.run_until(lambda: withdrawal.payout_id)
    payout_status.apply(stale, news)
    payout_status.apply(payout_calls.snapshot(withdrawal), news)
    settle(funded)
    assert (withdrawal.state, withdrawal.attempt, len(sent(funded)), funded.open_items()) == (State.SENDING, 2, 2, [])


def test_a_worker_that_stalled_during_an_earlier_attempt_sends_nothing(funded):
    fault_on_send(funded, "xendit", "drop_request", count=1)
    withdrawal = approved(funded)
    funded.run_jobs("payouts", rounds=1)
    stale = payout_calls.snapshot(withdrawal)
    run_short(funded, withdrawal)
    fault_on_send(funded, "midtrans", "drop_request")
    top_up(funded, "midtrans")
    funded.run_until(lambda: withdrawal.state is State.UNKNOWN)

    watch = fault_on_send(funded, "xendit", "error_before")
    payout_calls.follow(gateway("xendit"), stale)
    assert [fault.fired for fault in funded.sandbox.faults() if fault.id == watch] == [0]
    assert (withdrawal.provider, withdrawal.payout_id) == ("midtrans", None)


def test_an_earlier_attempt_that_turns_out_paid_pays_the_waiting_withdrawal(funded, monkeypatch):
    withdrawal = run_short(funded, approved(funded))
    provider_says(monkeypatch, "xendit", funded.sandbox.payouts()[0].id)
    funded.run_until(lambda: withdrawal.state is State.PAID)
    top_up(funded, "xendit")
    settle(funded)
    assert (withdrawal.payout_id, funded.open_items()) == (funded.sandbox.payouts()[0].id, [])
    assert len(sent(funded)) == 1


@pytest.mark.parametrize("kind", [ReviewKind.UNKNOWN_PAYOUT, ReviewKind.PAID_AFTER_REFUND])
def test_an_earlier_attempt_that_turns_out_paid_after_the_end_goes_to_staff(funded, monkeypatch, kind):
    withdrawal = run_short(funded, approved(funded))
    if kind is ReviewKind.PAID_AFTER_REFUND:
        requests.cancel(funded.customer, withdrawal.reference)
    top_up(funded, "xendit")
    funded.run_until(lambda: withdrawal.finished_at)
    first_id = funded.sandbox.payouts()[0].id
    provider_says(monkeypatch, "xendit", first_id)
    settle(funded)
    assert [(item.kind, item.evidence["payout_id"]) for item in funded.open_items()] == [(kind, first_id)]


def test_a_withdrawal_that_waits_for_funds_can_be_cancelled_or_taken_by_hand(funded, provider):
    withdrawal = run_short(funded, approved(funded))
    requests.cancel(funded.customer, withdrawal.reference)
    assert_refunded_once(funded, withdrawal, State.CANCELLED)

    top_up(funded, provider)
    by_hand = run_short(funded, approved(funded))
    manual_payouts.take(by_hand.id, funded.staff)
    top_up(funded, provider)
    settle(funded)
    assert (by_hand.provider, [status for *_, status in sent(funded)]) == ("bank", ["failed", "failed"])


def test_a_later_attempt_that_fails_for_another_reason_is_refunded_once(funded, provider):
    withdrawal = run_short(funded, approved(funded))
    top_up(funded, provider, outcome="fail")
    assert_refunded_once(funded, withdrawal, State.FAILED)


def test_each_attempt_in_doubt_gets_its_own_review_item(funded):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    for _ in range(2):
        funded.run_until(lambda: withdrawal.payout_id)
        live = gateway("xendit").get_payout(withdrawal.payout_id)
        payout_status.apply(payout_calls.snapshot(withdrawal), replace(live, amount_idr=1))
        assert [item.kind for item in funded.open_items()] == [ReviewKind.PAYOUT_IN_DOUBT]
        run_short(funded, withdrawal)
        assert funded.open_items() == []
        top_up(funded, "xendit", outcome="hold")


def test_reports_search_and_the_timeline_know_every_attempt(funded, provider, reconciler, sign_in):
    withdrawal = run_short(funded, approved(funded))
    top_up(funded, provider)
    funded.run_until(lambda: withdrawal.state is State.PAID)
    reconciler.reconcile()
    reconciler.import_report(reconciler.export("xendit/balance" if provider == "xendit" else "midtrans/transactions"))
    assert funded.open_items() == []

    staff = sign_in(funded.staff)
    for payout in funded.sandbox.payouts():
        for typed in (payout.id, payout.reference):
            assert staff.visit(f"/admin/search?q={typed}").path == f"/admin/movements/{withdrawal.reference}"
        assert payout.id in staff.visit(f"/admin/withdrawals/{withdrawal.reference}").words
    failure_event = {"xendit": "v3_payout.failed", "midtrans": "failed"}[provider]
    assert failure_event in staff.visit(f"/admin/movements/{withdrawal.reference}").words


def test_a_report_that_brings_the_first_news_of_a_shortage_opens_no_item(funded, reconciler):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    settle(funded)
    funded.sandbox.finish_payout(withdrawal.payout_id, "failed", failure_code="INSUFFICIENT_BALANCE", webhooks="lost")
    reconciler.import_report(reconciler.export("xendit/balance"))
    assert (withdrawal.state, funded.open_items()) == (State.APPROVED, [])


def paid_after_all_during_the_next_attempt(world, monkeypatch):
    withdrawal = run_short(world, approved(world))
    top_up(world, "xendit", outcome="hold")
    world.run_until(lambda: withdrawal.payout_id)
    provider_says(monkeypatch, "xendit", world.sandbox.payouts()[0].id)
    settle(world)
    assert [item.kind for item in world.open_items()] == [ReviewKind.UNKNOWN_PAYOUT]
    return withdrawal


@pytest.mark.parametrize("code", ["INVALID_DESTINATION", "INSUFFICIENT_BALANCE"])
def test_a_failure_after_an_earlier_attempt_turned_out_paid_is_neither_refunded_nor_resent(funded, monkeypatch, code):
    withdrawal = paid_after_all_during_the_next_attempt(funded, monkeypatch)
    first, second = funded.sandbox.payouts()
    funded.sandbox.finish_payout(second.id, "failed", failure_code=code)
    settle(funded)
    assert (withdrawal.state, withdrawal.payout_id, len(sent(funded))) == (State.PAID, first.id, 2)
    assert (on_mt5(funded), funded.open_items()) == (START - 102, [])


def test_a_second_payout_that_was_written_off_is_no_loss_once_it_comes_back(funded, monkeypatch, queue):
    paid_after_all_during_the_next_attempt(funded, monkeypatch)
    first, second = funded.sandbox.payouts()
    funded.sandbox.finish_payout(second.id, "succeeded")
    queue.use("Write off")
    queue.confirm()
    assert funded.book(Book.WRITE_OFFS) == -1_600_000
    provider_says(monkeypatch, "xendit", first.id, PayoutStatus.RETURNED)
    settle(funded)
    assert (funded.book(Book.WRITE_OFFS), on_mt5(funded), funded.open_items()) == (0, START - 102, [])
