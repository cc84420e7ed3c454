"""What must still stop a payout after approval, and which refunds take two people."""

import pytest
from sqlalchemy import func, select, text

from cashier.core.errors import Refused
from cashier.db.transactions import NO_CUSTOMER, lock, transaction
from cashier.deposits import suspense
from cashier.withdrawals import approval, manual_payouts, payment_refunds, requests
from cashier.withdrawals.destinations import review
from models.base import db
from models.ledger import Book
from models.payments import Payment
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State
from tests.support.people import PASSWORD
from tests.support.proposals import LIST, waiting
from tests.support.withdrawals import (
    approved,
    assert_refunded_once,
    fault_on_send,
    pay_by_hand,
    run_until_notified,
    settle,
)


@pytest.fixture
def refund(world):
    world.pay(world.start_deposit(method="va-bri").reference, 4_000_000)
    world.run_jobs()
    (payment,), destination, staff = world.all(Payment), world.new_destination(world.customer), world.staff
    with transaction():
        return payment_refunds.request(lock(Payment, payment.id), destination.id, staff, "Paid short")


def reverse(refund):
    with transaction():
        suspense.reverse_by_provider(lock(Payment, refund.payment_id))


def test_the_refund_of_a_reversed_payment_cannot_be_approved_and_rejecting_it_undoes_the_loss(world, refund):
    reverse(refund)
    for decide in (approval.approve, manual_payouts.take):
        with pytest.raises(Refused, match="taken this payment back"):
            decide(refund.id, world.staff)
    requests.reject(refund.id, "Reversed", world.staff)
    assert [world.book(book) for book in (Book.WRITE_OFFS, Book.TRANSIT, Book.PROVIDER)] == [0, 0, 0]


def test_undoing_the_refund_of_nobodys_payment_waits_for_no_second_lock(world):
    """`mark_paid` and the recording of payments hold nobody's lock while they wait for a customer's."""
    world.pay("NOBODYS", 1_600_000, provider="xendit")
    world.run_jobs()
    (payment,), destination, staff = world.all(Payment), world.new_destination(world.customer), world.staff
    with transaction():
        refund = payment_refunds.request(lock(Payment, payment.id), destination.id, staff, "Theirs")
    with db.engine.connect() as other:
        other.execute(select(func.pg_advisory_xact_lock(NO_CUSTOMER)))
        db.session.execute(text("SET LOCAL lock_timeout = '2s'"))
        requests.reject(refund.id, "Not theirs after all", staff)
    assert [(item.payment.state, item.customer_id) for item in world.open_items()] == [("suspense", None)]


def test_an_approved_refund_is_not_sent_once_its_payment_is_reversed(world, refund):
    approval.approve(refund.id, world.staff)
    reverse(refund)
    settle(world)
    assert (refund.state, world.sandbox.payouts()) == (State.APPROVED, [])


def test_a_lost_send_is_not_replayed_once_its_payment_is_reversed(world, provider, refund):
    fault_on_send(world, provider, "drop_request")
    approval.approve(refund.id, world.staff)
    world.run_jobs("payouts", rounds=1)
    reverse(refund)
    settle(world)
    assert (refund.state, world.sandbox.payouts()) == (State.UNKNOWN, [])


def test_a_lost_send_is_not_replayed_to_a_destination_that_staff_have_rejected(funded, provider):
    fault_on_send(funded, provider, "drop_request")
    withdrawal = approved(funded)
    funded.run_jobs("payouts", rounds=1)
    review.reject(withdrawal.destination_id, "Not the customer's", funded.staff)
    settle(funded)
    assert (withdrawal.state, funded.sandbox.payouts()) == (State.UNKNOWN, [])


def taken(world, *, is_large=False):
    withdrawal = world.withdraw(100)
    if is_large:
        world.set_denomination(second_approval_above=50)
        approval.approve(withdrawal.id, world.second_staff)
    return manual_payouts.take(withdrawal.id, world.staff)


@pytest.mark.parametrize("case", ["their own", "large", "paid", "a colleague's"])
def test_one_person_cannot_refund_a_payout_by_hand_that_is(funded, sign_in, case):
    withdrawal = taken(funded, is_large=case == "large")
    if case == "paid":
        pay_by_hand(funded, withdrawal)
    first, second = sign_in(funded.staff), sign_in(funded.second_staff)
    if case == "a colleague's":
        first, second = second, first
    url, before = f"/admin/withdrawals/{withdrawal.reference}", withdrawal.state
    button = "It came back: refund it" if case == "paid" else "Not paid: refund it"
    for _ in range(2):
        page = first.submit(url, button, reason="The account is closed")
    settle(funded)
    assert (withdrawal.state, len(funded.deals())) == (before, 2)
    assert "A second person" in page.words
    second.submit(url, button, reason="The account is closed")
    assert_refunded_once(funded, withdrawal, State.RETURNED if case == "paid" else State.FAILED)
    assert not funded.open_items()


def test_a_colleague_can_overrule_a_return_and_the_next_one_needs_two_again(funded, sign_in, confirm_all):
    withdrawal = taken(funded)
    pay_by_hand(funded, withdrawal)
    manual_payouts.mark_failed(withdrawal.id, "It came back", funded.staff)
    sign_in(funded.second_staff).submit(LIST, "Decline selected", references=[waiting(funded)[0].reference])
    assert (waiting(funded), withdrawal.state, withdrawal.reason) == ([], State.PAID, None)
    manual_payouts.mark_failed(withdrawal.id, "It came back", funded.second_staff)
    settle(funded)
    assert withdrawal.state is State.PAID
    confirm_all(funded.staff)
    assert_refunded_once(funded, withdrawal, State.RETURNED)


def test_two_people_who_disagree_about_a_payout_by_hand_settle_nothing(funded):
    withdrawal = taken(funded)
    assert not manual_payouts.mark_failed(withdrawal.id, "Nobody sent it", funded.second_staff)
    assert not manual_payouts.mark_paid(withdrawal.id, "FT0001", funded.staff)
    assert not manual_payouts.mark_paid(withdrawal.id, "FT0002", funded.second_staff)
    assert (withdrawal.state, withdrawal.payout_id) == (State.SENDING, None)
    assert manual_payouts.mark_paid(withdrawal.id, "ft-0002", funded.staff)
    assert (waiting(funded), withdrawal.state, withdrawal.payout_id) == ([], State.PAID, "FT0002")


def test_one_person_cannot_mark_a_payout_by_hand_as_paid(funded, sign_in, confirm_all):
    withdrawal, client = taken(funded), sign_in(funded.staff)
    url = f"/admin/withdrawals/{withdrawal.reference}"
    assert "at least one digit" in client.submit(url, "Mark as paid", bank_reference="abcd", expect=422).words
    for _ in range(2):
        client.submit(url, "Mark as paid", bank_reference="abcd1")
    listed = client.visit(LIST).words
    assert ("Bank reference: ABCD1" in listed, "Rp 1,600,000" in listed) == (True, True)
    confirm_all(funded.staff)
    assert (withdrawal.state, funded.book(Book.PROVIDER)) == (State.SENDING, -5_000_000)
    confirm_all()
    assert (withdrawal.state, withdrawal.payout_id) == (State.PAID, "ABCD1")


def test_even_a_small_payout_in_doubt_is_refunded_only_when_two_people_say_so(funded, queue):
    funded.use_provider("midtrans")
    funded.sandbox.set_payouts("fail", delay_seconds=0, failure_code="005")
    withdrawal = approved(funded)
    run_until_notified(funded, funded.open_items)
    page = queue.first.visit(queue.url())
    assert "It was not paid Two people" in page.words
    for _ in range(2):
        assert "A second person must confirm" in queue.first.submit(page, "It was not paid", reason="x").words
    settle(funded)
    assert (withdrawal.state, len(funded.deals())) == (State.UNKNOWN, 2)
    queue.confirm()
    assert_refunded_once(funded, withdrawal, State.FAILED)


def test_a_fee_that_changes_after_it_was_shown_is_not_charged(funded, sign_in):
    funded.new_destination(funded.customer)
    customer = sign_in(funded.customer)
    confirming = customer.submit("/forex/withdraw", "Review withdrawal", amount="100")
    funded.set_denomination(withdrawal_fee=20)
    refused = customer.submit(confirming, "Confirm withdrawal", password=PASSWORD, expect=409)
    assert ("The fee has changed" in refused.words, funded.all(Withdrawal)) == (True, [])
