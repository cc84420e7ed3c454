"""Iris's payout details say that a payout failed. Only its signed notification says why."""

import json

import pytest

from cashier.core.times import now
from cashier.providers import webhooks
from cashier.withdrawals.payout_status import WAIT_FOR_CODE
from models.withdrawals import WithdrawalState as State
from sandbox.midtrans.bodies import iris_signature
from sandbox.settings import IRIS_MERCHANT_KEY
from tests.support.withdrawals import approved, assert_refunded_once, gateway, settle


@pytest.fixture
def withdrawal(funded):
    """On its way at Iris."""
    funded.use_provider("midtrans")
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    settle(funded)
    return withdrawal


def notify(withdrawal, code):
    body = json.dumps({"reference_no": withdrawal.payout_id, "status": "failed", "error_code": code})
    webhooks.store(gateway("midtrans"), {"Iris-Signature": iris_signature(body, IRIS_MERCHANT_KEY)}, body.encode())


def run_without_notifications(world):
    world.make_all_due()
    world.run_jobs()


def test_a_wrong_account_number_is_refunded_without_staff_even_if_the_poll_comes_first(funded, withdrawal, sign_in):
    funded.sandbox.finish_payout(withdrawal.payout_id, "failed", failure_code="002")
    run_without_notifications(funded)
    assert (withdrawal.state, funded.open_items()) == (State.SENDING, [])
    assert withdrawal.due_at <= now() + WAIT_FOR_CODE

    assert_refunded_once(funded, withdrawal, State.FAILED)
    assert (
        "did not accept this account" in sign_in(funded.customer).visit(f"/forex/withdraw/{withdrawal.reference}").words
    )


def test_a_failure_whose_notification_is_lost_goes_to_staff_until_the_notification_comes(funded, withdrawal):
    funded.sandbox.finish_payout(withdrawal.payout_id, "failed", failure_code="002")
    run_without_notifications(funded)
    funded.change(withdrawal, failure_seen_at=now() - WAIT_FOR_CODE)
    run_without_notifications(funded)
    assert (withdrawal.state, [item.evidence["why"] for item in funded.open_items()]) == (State.UNKNOWN, ["no_code"])

    assert_refunded_once(funded, withdrawal, State.FAILED)
    assert funded.open_items() == []


@pytest.mark.parametrize("code", ["002", "016"])
def test_a_notification_that_the_details_do_not_confirm_changes_nothing(funded, withdrawal, code):
    notify(withdrawal, code)
    run_without_notifications(funded)
    assert (withdrawal.state, withdrawal.attempt) == (State.SENDING, 1)


def test_notifications_that_give_different_codes_go_to_staff(funded, withdrawal):
    funded.sandbox.finish_payout(withdrawal.payout_id, "failed", failure_code="002")
    notify(withdrawal, "005"), notify(withdrawal, "002")
    run_without_notifications(funded)
    assert [item.evidence["failure_code"] for item in funded.open_items()] == ["002, 005"]
