"""Replies and limits that Midtrans documents, or that its users report."""

import io
import json

import pytest
import segno

from cashier.deposits import fixed_vas
from cashier.gateways.provider import ForgedWebhook
from cashier.providers.routing import gateways
from models.payments import Payment


@pytest.fixture(autouse=True)
def midtrans(world):
    world.use_provider("midtrans")


@pytest.mark.parametrize("method", ["va-bca", "va-bni"])
def test_a_va_takes_more_than_fifty_million(world, method):
    world.set_policy(maximum_deposit_idr=10**9)
    deposit = world.deposit(160_000_000, method=method)
    assert (deposit.provider, world.account.balance) == ("midtrans", 10_000)


def test_a_fixed_va_is_asked_for_like_any_other_and_takes_many_payments(world):
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bni")
    for amount_idr in (1_600_000, 3_200_000):
        world.pay(va.reference, amount_idr)
    world.run_jobs()
    assert (world.sandbox.orders(va.reference)[0].echoed["metadata"], world.account.balance) == (None, 300)


def test_a_qris_reply_with_only_an_image_is_shown_from_kasirs_own_address(world, sign_in):
    deposit, expected = world.start_deposit(method="qris"), io.BytesIO()
    segno.make(world.sandbox.orders(deposit.reference)[0].code).save(expected, kind="png", scale=6)
    reply = sign_in(world.customer).get(f"/forex/deposit/{deposit.reference}/qris.png")
    assert (deposit.provider, reply.data) == ("midtrans", expected.getvalue())


def test_a_qris_string_is_used_when_there_is_one(world):
    world.sandbox.configure(midtrans_sends_qr_string=True)
    deposit = world.start_deposit(method="qris")
    assert (deposit.code, deposit.qr_image) == (world.sandbox.orders(deposit.reference)[0].code, None)


@pytest.mark.parametrize("variant", [{"midtrans_order_id": "transaction_id"}, {"midtrans_sends_numbers": True}])
def test_a_notification_in_another_form_is_credited(world, variant):
    world.sandbox.configure(**variant)
    deposit, va = world.start_deposit(1_600_000), fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    for reference in (deposit.reference, va.reference, va.reference):
        world.pay(reference, 1_600_000)
    world.run_jobs()
    assert (deposit.state, world.account.balance, world.open_items()) == ("credited", 300, [])


def test_a_changed_amount_fails_the_signature_as_a_number_too(world):
    world.sandbox.configure(midtrans_sends_numbers=True)
    webhook = world.pay(world.start_deposit().reference, deliveries=0).webhook
    with pytest.raises(ForgedWebhook):
        gateways()["midtrans"].read_webhook({}, json.dumps(json.loads(webhook.body) | {"gross_amount": 1}).encode())


@pytest.mark.parametrize("method", ["qris", "va-bri", "va-mandiri"])
def test_a_second_payment_of_a_one_time_order_is_found_without_its_notification(world, method):
    deposit = world.deposit(method=method)
    world.pay(deposit.reference, deliveries=0)
    world.run_until(world.open_items, "orders")
    assert ([item.kind for item in world.open_items()], len(world.all(Payment))) == (["second_payment"], 2)
