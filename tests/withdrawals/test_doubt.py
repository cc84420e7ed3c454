from dataclasses import replace
from datetime import timedelta

import pytest

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.gateways.provider import PayoutStatus
from cashier.withdrawals import payout_calls, payout_in_doubt, payout_status
from models.proposals import Proposal
from models.reviews import ReviewKind
from models.withdrawals import WithdrawalState as State
from tests.support.withdrawals import (
    SYSTEMS,
    approved,
    assert_paid_once,
    assert_refunded_once,
    fault_on_send,
    gateway,
    run_until_notified,
    settle,
)
from tests.support.world import wait_until

DOUBTFUL = [("xendit", "UNKNOWN_BANK_NETWORK_ERROR"), ("midtrans", "005"), ("midtrans", "006"), ("midtrans", "007")]


def rule(world, withdrawal, was_paid, by=None):
    return payout_in_doubt.resolve(
        withdrawal.reference, was_paid=was_paid, by=by or world.staff, reason="The bank confirmed it"
    )


def refund(world, withdrawal):
    assert [rule(world, withdrawal, False, by) for by in (world.staff, world.second_staff)] == [False, True]


def unanswered(world, provider):
    """In doubt after a send that the provider shows nothing of."""
    fault_on_send(world, provider, "drop_request")
    withdrawal = approved(world)
    world.run_jobs("payouts", rounds=1)
    world.change(withdrawal, replay_until=now() - timedelta(seconds=1))
    settle(world)
    return withdrawal


def land_late(world, withdrawal):
    provider = gateway(withdrawal.provider)
    provider.release_payout(provider.send_payout(withdrawal.payout_key, withdrawal.payout_body).payout_id)


@pytest.mark.parametrize("was_paid", [True, False])
@pytest.mark.parametrize(("name", "code"), DOUBTFUL)
def test_a_code_under_which_the_bank_may_have_paid_waits_for_one_lasting_verdict(funded, name, code, was_paid):
    funded.use_provider(name)
    funded.sandbox.set_payouts("fail", delay_seconds=0, failure_code=code)
    withdrawal = approved(funded)
    run_until_notified(funded, funded.open_items)
    settle(funded)
    assert (withdrawal.state, len(funded.deals())) == (State.UNKNOWN, 2)

    assert [rule(funded, withdrawal, was_paid) for _ in range(2)] == [False] * 2
    assert rule(funded, withdrawal, was_paid, funded.second_staff)
    with pytest.raises(Refused, match="has been settled"):
        rule(funded, withdrawal, not was_paid)
    settle(funded)
    if was_paid:
        assert (withdrawal.state, len(funded.deals())) == (State.PAID, 2)
    else:
        assert_refunded_once(funded, withdrawal, State.FAILED)
    assert (funded.open_items(), withdrawal.reason) == ([], None)


def test_a_refund_waits_out_the_last_send_and_nothing_is_sent_afterwards(funded, provider):
    withdrawal = unanswered(funded, provider)
    stale = payout_calls.snapshot(withdrawal)
    with pytest.raises(Refused, match="may still reach"):
        rule(funded, withdrawal, False)
    funded.change(withdrawal, calling_until=now())
    refund(funded, withdrawal)
    payout_calls.follow(gateway(provider), stale)
    assert_refunded_once(funded, withdrawal, State.FAILED)
    assert not funded.sandbox.payouts()


def test_a_verdict_that_the_provider_contradicts_is_refused(funded, provider):
    withdrawal = funded.change(unanswered(funded, provider), calling_until=now())
    funded.sandbox.set_payouts("hold")
    land_late(funded, withdrawal)
    with pytest.raises(Refused, match="on its way"):
        rule(funded, withdrawal, False)
    funded.sandbox.finish_payout(withdrawal.reference)
    with pytest.raises(Refused, match="settled as paid"):
        rule(funded, withdrawal, False)
    assert_paid_once(funded, withdrawal)


def test_one_person_cannot_call_a_payout_paid_that_the_provider_never_had(funded, provider, queue):
    withdrawal = funded.change(unanswered(funded, provider), calling_until=now())
    words = queue.first.visit(queue.url()).words
    assert "It was paid Two people" in words and "It was not paid Two people" in words
    assert "A second person must confirm" in queue.first.submit(queue.url(), "It was paid", reason="I think so").words
    (proposal,) = funded.all(Proposal)
    confirm = f"{queue.url()}/proposals/{proposal.id}/confirm"
    queue.first.forge(confirm, expect=403)
    assert "Needs a second person" in queue.second.visit("/admin/review").words
    queue.second.submit(queue.url(), "Decline")
    queue.second.forge(confirm, expect=409)
    assert withdrawal.state is State.UNKNOWN
    queue.use("It was not paid")
    queue.confirm()
    assert_refunded_once(funded, withdrawal, State.FAILED)


def test_the_provider_is_asked_again_when_a_verdict_is_confirmed(funded, provider, queue):
    withdrawal = funded.change(unanswered(funded, provider), calling_until=now())
    queue.use("It was not paid")
    funded.sandbox.set_payouts("hold")
    land_late(funded, withdrawal)
    assert "on its way" in queue.second.submit(queue.url(), "Confirm", expect=409).words
    funded.sandbox.finish_payout(withdrawal.reference)
    assert_paid_once(funded, withdrawal)
    assert [proposal.state for proposal in funded.all(Proposal)] == ["lapsed"]


def test_no_verdict_is_taken_while_the_provider_is_down(funded, provider):
    withdrawal = funded.change(unanswered(funded, provider), calling_until=now())
    funded.sandbox.add_fault(SYSTEMS[provider], "", "error_before", probability=1)
    with pytest.raises(Refused, match="did not answer"):
        rule(funded, withdrawal, False)


def test_a_payout_that_lands_after_a_refund_by_verdict_is_reported(funded, provider):
    withdrawal = funded.change(unanswered(funded, provider), calling_until=now())
    refund(funded, withdrawal)
    land_late(funded, withdrawal)
    assert [item.kind for item in funded.run_until(funded.open_items)] == [ReviewKind.PAID_AFTER_REFUND]


def test_a_paid_payout_that_turns_doubtful_can_be_refunded(funded, provider):
    withdrawal = approved(funded)
    assert_paid_once(funded, withdrawal)
    funded.sandbox.set_payouts("hold")
    paid = gateway(provider).get_payout(withdrawal.payout_id)
    doubtful = replace(paid, status=PayoutStatus.DOUBTFUL, failure_code="005")
    payout_status.apply(payout_calls.snapshot(withdrawal), doubtful)
    with pytest.raises(Refused, match="is paid"):
        rule(funded, withdrawal, False)
    funded.sandbox.finish_payout(withdrawal.reference, "reversed", failure_code="005")
    # Xendit's reversal is final, and needs nobody. Iris gives no code with it, so two people decide.
    assert rule(funded, withdrawal, False) == (provider == "xendit")
    assert rule(funded, withdrawal, False, funded.second_staff)
    assert_refunded_once(funded, withdrawal, State.RETURNED)


def test_a_return_to_a_deleted_account_waits_for_a_person(funded, provider):
    withdrawal = approved(funded)
    assert_paid_once(funded, withdrawal)
    funded.change(funded.account, deleted_at=now())
    funded.sandbox.reverse_payout(withdrawal.reference)
    run_until_notified(funded, funded.open_items)
    assert [item.evidence["why"] for item in funded.open_items()] == ["source_closed"]
    funded.change(funded.account, deleted_at=None)
    assert_refunded_once(funded, withdrawal, State.RETURNED)
    assert not funded.open_items()


def test_a_worker_that_stalls_after_getting_leave_sends_nothing(funded, provider, monkeypatch):
    withdrawal = approved(funded)
    with monkeypatch.context() as patch:
        patch.setattr(payout_calls, "START_WITHIN", timedelta(seconds=-1))
        settle(funded)
    assert (withdrawal.state, funded.sandbox.payouts()) == (State.UNKNOWN, [])
    assert_paid_once(funded, withdrawal)


def test_asking_the_provider_from_the_page_sends_nothing_and_books_what_it_finds(funded, provider, sign_in):
    withdrawal, staff = unanswered(funded, provider), sign_in(funded.staff)
    asked = staff.submit(f"/admin/withdrawals/{withdrawal.reference}", "Ask the provider now")
    assert "no such payout" in asked.words
    assert "review queue" in asked.words
    assert not funded.sandbox.payouts()
    land_late(funded, withdrawal)
    wait_until(lambda: funded.sandbox.payouts()[0].status == "succeeded")
    assert "Money delivered" in staff.submit(asked, "Ask the provider now").words
    assert not funded.open_items()
