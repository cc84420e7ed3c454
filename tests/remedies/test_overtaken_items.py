"""An item waits while money goes on moving. Its remedies must not count the same money again."""

from decimal import Decimal

import pytest

from cashier.accounts import operations
from cashier.providers.routing import gateways
from cashier.remedies.differences import shortfall_idr
from cashier.remedies.offers import Remedy, offered
from cashier.withdrawals import payout_restore, requests
from models.operations import Flow
from models.payments import Payment
from models.reviews import ReviewKind as Kind
from tests.remedies.test_every_break import (
    WRITE_OFF,
    assert_all_agree,
    iris_row,
    login,
    paid_after_a_refund_by_staff,
    send_unknown_payout,
)
from tests.support.withdrawals import settle


def write_off(queue, kind=None):
    queue.use(WRITE_OFF, kind)
    queue.confirm(kind)


@pytest.fixture
def forgotten_refund(world, reconciler):
    """As after a restore: MT5 has the refund of a withdrawal that Kasir shows as held."""
    world.deposit()
    withdrawal = world.withdraw(100)
    comment = operations.comment_for(Flow.REFUND, withdrawal.reference, withdrawal.reference)
    world.sandbox.add_deal(login(world), 100, comment)
    reconciler.reconcile()
    return withdrawal


def test_a_stray_refund_is_not_taken_back_while_its_withdrawal_could_claim_it(world, queue, forgotten_refund):
    queue.first.forge(f"{queue.url()}/correct", reason="x", expect=409)
    assert "may still claim this deal" in queue.first.visit(queue.url()).words


def test_a_stray_deal_that_a_movement_has_claimed_since_cannot_be_corrected(world, queue, forgotten_refund):
    requests.reject(forgotten_refund.id, "refunded already", world.staff)
    world.run_jobs()
    for remedy in ("correct", "write_off"):
        queue.first.forge(f"{queue.url()}/{remedy}", reason="x", expect=409)
    assert_all_agree(world)


def test_one_person_cannot_refund_a_payment_that_was_credited_before_a_restore(world, reconciler, queue):
    world.use_provider("xendit")
    world.deposit()
    world.pay("NOBODYS", 1_600_000, provider="xendit")
    world.run_jobs()
    comment = operations.comment_for(Flow.DEPOSIT, "0123456789", world.all(Payment)[1].cause)
    ticket = world.sandbox.add_deal(login(world), 100, comment).ticket
    reconciler.reconcile("--restored")
    assert {item.kind: offered(item) for item in world.open_items()} == {
        Kind.UNKNOWN_REFERENCE: [Remedy.PLACE, Remedy.WRITE_OFF],
        Kind.STRAY_DEAL: [Remedy.DISMISS],
    }
    words = queue.first.visit(queue.url(Kind.UNKNOWN_REFERENCE)).words
    assert "MT5 already has a deal for this payment" in words and f"Ticket in question {ticket}" in words


def test_a_payout_of_a_cancelled_withdrawal_is_one_item_with_its_amount(world, reconciler, queue):
    world.deposit()
    withdrawal = world.withdraw(100)
    requests.cancel(world.customer, withdrawal.reference)
    payout_id = send_unknown_payout(world, reference=withdrawal.reference)
    payout_restore.adopt("xendit", withdrawal.reference, gateways()["xendit"].get_payout(payout_id))
    reconciler.reconcile()
    assert [(item.kind, shortfall_idr(item)) for item in world.open_items()] == [(Kind.PAID_AFTER_REFUND, 70_000)]
    write_off(queue)
    assert_all_agree(world)


def test_a_payout_is_written_off_once_though_two_checks_find_it(world, reconciler, queue):
    world.use_provider("xendit")
    paid_after_a_refund_by_staff(world)
    reconciler.reconcile()
    write_off(queue, Kind.UNKNOWN_PAYOUT)
    assert [offered(item) for item in world.run_until(world.open_items)] == [[Remedy.DISMISS]]


def test_a_payment_that_was_reversed_since_is_not_written_off_as_well(world, reconciler):
    world.use_provider("xendit")
    deposit = world.deposit()
    reconciler.import_report(reconciler.export("xendit").replace("5000000", "4999000"))
    world.sandbox.reverse_payment(deposit.reference)
    reconciler.reconcile()
    assert [offered(item) for item in world.open_items()] == [[Remedy.DISMISS]]


def test_a_return_that_was_confirmed_since_is_not_written_off_as_well(world, reconciler):
    world.use_provider("midtrans")
    world.deposit()
    withdrawal = reconciler.pay_out(world.withdraw(100))
    reconciler.import_report(iris_row(withdrawal.payout_id, "Refund", "Credit", 1_600_000))
    world.sandbox.reverse_payout(withdrawal.reference)
    settle(world)
    assert [offered(item) for item in world.open_items()] == [[Remedy.DISMISS]]
    assert world.account.balance == Decimal("312.50")


def test_the_return_of_an_unknown_payout_is_found(world, reconciler, queue):
    world.deposit()
    payout_id = send_unknown_payout(world)
    reconciler.reconcile()
    write_off(queue)
    world.sandbox.reverse_payout(payout_id)
    reconciler.reconcile()
    assert reconciler.open_kinds() == [Kind.UNEXPLAINED_LINE]
    write_off(queue)
    assert_all_agree(world)
