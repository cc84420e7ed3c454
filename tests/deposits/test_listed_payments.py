"""A row of Xendit's transaction list books money only when it agrees with a webhook or with the payment itself."""

from decimal import Decimal

import pytest

from cashier.deposits import fixed_vas
from cashier.history import provider_refresh
from models.ledger import Book
from models.payments import Payment

MISMATCHES = [
    {"xendit_lists_reference": "foreign"},
    {"xendit_lists_product_id": "request"},
    {"xendit_lists_product_id": "request", "xendit_id_spelling": "bare", "xendit_lists_reference": "foreign"},
]


@pytest.fixture(autouse=True)
def xendit(world):
    world.use_provider("xendit")


@pytest.fixture(params=MISMATCHES, ids=["reference", "product id", "both"])
def mismatch(request, world):
    world.sandbox.configure(**request.param)


def payments_read(world):
    return sum(count for call, count in world.sandbox.counts().calls.items() if "/v3/payments/" in call)


def pay_four(world, deliveries=1):
    deposits = [world.start_deposit() for _ in range(4)]
    return deposits, [world.pay(deposit.reference, deliveries=deliveries) for deposit in deposits]


def test_a_burst_whose_rows_agree_with_their_webhooks_reads_no_payment(world):
    first, _ = pay_four(world)
    second, receipts = pay_four(world, deliveries=0)
    world.run_jobs()
    assert [deposit.state for deposit in first + second] == ["credited"] * 4 + ["waiting"] * 4
    for receipt in receipts:
        world.deliver(receipt)
    world.run_jobs()
    assert ({deposit.state for deposit in second}, payments_read(world)) == ({"credited"}, 0)


@pytest.mark.parametrize("deliveries", [1, 0])
def test_payments_are_credited_once_whatever_their_rows_say(world, reconciler, mismatch, deliveries):
    deposits, _ = pay_four(world, deliveries)
    world.run_jobs()
    assert {deposit.state for deposit in deposits} == {"credited" if deliveries else "waiting"}
    reconciler.reconcile()
    world.run_jobs()
    assert (world.account.balance, len(world.all(Payment)), world.open_items()) == (1250, 4, [])


def test_equal_payments_into_a_fixed_va_are_each_credited_and_charged_once(world, reconciler, mismatch):
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    for deliveries in (1, 1, 0):
        world.pay(va.reference, 1_600_000, deliveries=deliveries)
    world.run_jobs()
    for _ in range(2):
        reconciler.reconcile()
        reconciler.import_report(reconciler.export("xendit/balance"))
        world.run_jobs()
    assert (world.account.balance, -world.book(Book.PROVIDER_FEES), world.open_items()) == (300, 12_000, [])


def test_a_reversal_reaches_the_right_payment(world, reconciler, mismatch):
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    first, second = (world.pay(va.reference, 1_600_000) for _ in range(2))
    world.run_jobs()
    world.sandbox.reverse_payment(first.payment_id)
    reconciler.reconcile()
    world.run_jobs()
    states = {payment.payment_id: payment.state for payment in world.all(Payment)}
    assert states == {first.payment_id: "reversed", second.payment_id: "placed"}
    assert (world.account.balance, world.open_items()) == (100, [])


def test_a_row_whose_payment_cannot_be_read_credits_nothing_until_its_webhook_comes(world, reconciler):
    world.sandbox.configure(xendit_lists_product_id="request")
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    lost = world.pay(va.reference, 1_600_000, deliveries=0)
    world.pay(va.reference, 3_200_000)  # the request now names only this one
    world.run_jobs()
    reconciler.reconcile()
    world.run_jobs()
    assert (world.account.balance, set(reconciler.open_kinds())) == (200, {"missing_in_kasir"})
    world.deliver(lost)
    world.run_jobs()
    reconciler.reconcile()
    assert (world.account.balance, -world.book(Book.PROVIDER_FEES)) == (300, 8000)


def test_asking_about_a_deposit_finds_its_payment(world, mismatch):
    deposit = world.start_deposit()
    world.pay(deposit.reference, deliveries=0)
    assert "reported a change" in provider_refresh.ask_again(deposit.reference, world.staff)
    world.run_jobs()
    assert world.account.balance == Decimal("312.50")
