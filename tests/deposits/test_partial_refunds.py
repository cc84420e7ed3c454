"""A partial refund at Midtrans takes back only its part, wherever the payment is by then."""

from decimal import Decimal

import pytest

from cashier.core.errors import Refused
from cashier.deposits.payments import record
from cashier.gateways.transport import JsonApi
from cashier.providers.routing import gateways
from cashier.withdrawals import approval, requests
from models.ledger import Book
from models.withdrawals import Withdrawal


@pytest.fixture(autouse=True)
def midtrans(world):
    world.use_provider("midtrans")


def read(deposit):
    for _ in range(2):
        assert record("midtrans", gateways()["midtrans"].order_payments(deposit.reference)).failed == []


def refund(world, deposit, amount_idr):
    world.sandbox.refund_payment(deposit.reference, amount_idr, deliveries=0)
    read(deposit)


def on_mt5(world):
    return world.sandbox.account(int(world.account.login)).balance


def test_each_refund_takes_back_only_its_part_at_the_deposits_rate(world):
    deposit = world.deposit(10_000_000)
    world.set_rate(17_000)
    for amount_idr, left_idr, left in ((50_000, 9_950_000, "621.87"), (1_950_000, 8_000_000, "500")):
        refund(world, deposit, amount_idr)
        world.run_jobs()
        assert (on_mt5(world), -world.book(Book.PROVIDER), deposit.state) == (Decimal(left), left_idr, "credited")
    refund(world, deposit, 8_000_000)
    world.run_jobs()
    assert (on_mt5(world), world.book(Book.PROVIDER), deposit.state, world.open_items()) == (0, 0, "reversed", [])


def test_a_report_brings_a_refund_whose_notification_was_lost(world, reconciler):
    deposit = world.deposit(10_000_000)
    for _ in range(2):
        world.sandbox.refund_payment(deposit.reference, 800_000, deliveries=0)
        reconciler.import_report(reconciler.export("midtrans"))
    world.run_jobs()
    assert (on_mt5(world), world.open_items()) == (525, [])


@pytest.mark.parametrize("has_rate", [True, False])
def test_a_payment_first_seen_with_a_refund_leaves_the_rest(world, has_rate):
    if not has_rate:
        world.set_rate(None)
    deposit = world.start_deposit(method="va-bri")
    world.pay(deposit.reference, deliveries=0)
    refund(world, deposit, 1_000_000)
    world.set_rate(16_000)
    world.run_until(lambda: on_mt5(world) == 250 and world.account.balance == 250)
    assert (-world.book(Book.PROVIDER), world.book(Book.SUSPENSE), world.open_items()) == (4_000_000, 0, [])


def test_a_payment_first_seen_with_a_refund_is_recorded_in_the_same_commit_as_others(world, caplog):
    deposits = [world.start_deposit(method="va-bri") for _ in range(2)]
    for deposit in deposits:
        world.pay(deposit.reference, deliveries=0)
    world.sandbox.refund_payment(deposits[1].reference, 1_000_000, deliveries=0)
    payments = [each for deposit in deposits for each in gateways()["midtrans"].order_payments(deposit.reference)]
    assert record("midtrans", payments).failed == []
    assert "a batch failed" not in caplog.text
    assert -world.book(Book.PROVIDER) == 9_000_000


def test_a_reversal_after_a_refund_voids_a_credit_that_was_not_sent(world):
    deposit = world.start_deposit(method="va-permata")
    world.pay(deposit.reference, deliveries=0)
    refund(world, deposit, 1_000_000)
    refund(world, deposit, 4_000_000)
    world.run_jobs()
    assert world.deals() == []
    assert {world.book(book, currency) for book in Book for currency in ("IDR", "USD")} == {0}


def test_a_part_that_cannot_be_collected_blocks_withdrawals_until_it_is_written_off(world, queue):
    deposit = world.deposit()
    world.sandbox.set_trading(int(world.account.login), profit=-300)
    refund(world, deposit, 1_600_000)
    world.run_jobs()
    with pytest.raises(Refused, match=rf"{deposit.reference} .* USD.100\.00"):
        world.withdraw(10)
    queue.use("Write off")
    queue.confirm()
    assert (world.book(Book.WRITE_OFFS, "USD"), world.open_items()) == (-100, [])


def test_only_the_rest_of_a_payment_in_suspense_is_credited(world, queue):
    deposit = world.start_deposit(method="va-bri")
    world.pay(deposit.reference, 8_000_000)
    world.run_jobs()
    world.sandbox.refund_payment(deposit.reference, 3_200_000, deliveries=0)  # the remedy learns of it by asking
    queue.use("Credit what was received")
    assert (on_mt5(world), world.book(Book.SUSPENSE)) == (300, 0)


def test_a_part_taken_from_a_payment_that_kasir_is_refunding_is_no_loss_once_that_is_rejected(world, queue):
    deposit, bank = world.start_deposit(method="va-bri"), world.new_destination(world.customer)
    world.pay(deposit.reference, 8_000_000)
    world.run_jobs()
    queue.use("Refund to the bank", destination=bank.id)
    refund(world, deposit, 3_000_000)
    assert world.book(Book.WRITE_OFFS) == -3_000_000
    requests.reject(world.all(Withdrawal)[0].id, "the provider refunded a part", world.second_staff)
    assert (world.book(Book.WRITE_OFFS), world.book(Book.SUSPENSE)) == (0, 5_000_000)


def test_kasir_does_not_refund_in_full_a_payment_that_the_provider_has_refunded_in_part(world, queue):
    world.deposit(10_000_000)
    deposit, bank = world.start_deposit(method="va-bri"), world.new_destination(world.customer)
    world.pay(deposit.reference, 8_000_000)
    world.run_jobs()
    queue.use("Refund to the bank", destination=bank.id)
    (withdrawal,) = world.all(Withdrawal)
    for by in (world.second_staff, world.staff):
        approval.approve(withdrawal.id, by)
    refund(world, deposit, 3_000_000)
    world.run_jobs()
    assert (withdrawal.state, world.sandbox.payouts()) == ("approved", [])


def test_a_refund_of_no_stated_amount_moves_nothing_and_goes_to_staff(world, queue, monkeypatch):
    deposit, call = world.deposit(), JsonApi.call

    def answer_without_an_amount(*arguments, **options):
        reply = call(*arguments, **options)
        reply.body["transaction_status"] = "partial_chargeback"
        return reply

    monkeypatch.setattr(JsonApi, "call", answer_without_an_amount)
    read(deposit)
    world.run_jobs()
    assert on_mt5(world) == Decimal("312.50")
    assert "did not say how much" in queue.first.visit(queue.url()).words
