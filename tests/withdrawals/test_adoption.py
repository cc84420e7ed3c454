from decimal import Decimal

import pytest

from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.gateways.provider import PayoutRequest, PayoutStatus, ProviderPayout
from cashier.withdrawals import approval, requests
from cashier.withdrawals.payout_restore import adopt
from models.reviews import ReviewKind
from models.withdrawals import WithdrawalState as State
from tests.support.withdrawals import assert_paid_once, assert_refunded_once, gateway


def sent_before_the_restore(provider, withdrawal):
    sender, to = gateway(provider), withdrawal.destination
    body = sender.payout_body(PayoutRequest(withdrawal.reference, 1_600_000, to.bank, to.number, to.holder_name))
    payout_id = sender.send_payout(withdrawal.payout_key, body).payout_id
    sender.release_payout(payout_id)
    return sender.get_payout(payout_id)


@pytest.mark.parametrize("restored_as", [State.REQUESTED, State.HELD, State.APPROVED])
def test_a_forgotten_payout_is_booked_once_and_can_be_neither_cancelled_nor_sent(funded, provider, restored_as):
    ask = requests.Ask(funded.account.id, Decimal(100), funded.new_destination(funded.customer).id)
    withdrawal = requests.request(funded.customer, ask, new_token())
    if restored_as is not State.REQUESTED:
        funded.run_jobs()
    if restored_as is State.APPROVED:
        approval.approve(withdrawal.id, funded.staff)
    funded.set_denomination(daily_cap=1)
    report = sent_before_the_restore(provider, withdrawal)

    assert [adopt(provider, withdrawal.reference, report) for _ in range(2)] == [True, True]
    with pytest.raises(Refused, match="no longer"):
        requests.cancel(funded.customer, withdrawal.reference)
    assert_paid_once(funded, withdrawal)
    assert (withdrawal.rate, funded.open_items()) == (16_000, [])


def test_a_forgotten_payout_that_failed_is_refunded_once(funded, provider):
    funded.sandbox.set_payouts("fail", delay_seconds=0)
    withdrawal = funded.withdraw(100)
    adopt(provider, withdrawal.reference, sent_before_the_restore(provider, withdrawal))
    assert_refunded_once(funded, withdrawal, State.FAILED)


def test_a_payout_for_a_cancelled_or_unknown_withdrawal_is_not_taken_over(funded):
    withdrawal, report = funded.withdraw(100), ProviderPayout("sample", PayoutStatus.PAID, 1_600_000)
    requests.cancel(funded.customer, withdrawal.reference)
    assert (adopt("xendit", "0000000000", report), adopt("xendit", withdrawal.reference, report)) == (False, True)
    assert [item.kind for item in funded.open_items()] == [ReviewKind.PAID_AFTER_REFUND]
    assert withdrawal.state is State.CANCELLED
