"""Each cause writes its event, once, in its own transaction."""

import json
from decimal import Decimal

import jsonschema_rs
import pytest

from cashier.account_admin import editing
from cashier.accounts import provisioning
from cashier.controls.policy import levels
from cashier.core.times import now
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import lock, transaction
from cashier.deposits import fixed_vas, suspense
from cashier.deposits.payments import record
from cashier.events import publishing
from cashier.providers.routing import gateways
from cashier.users import verification
from models.accounts import Account, AccountType
from models.deposits import Deposit, DepositState
from models.events import EventType, OutgoingEvent
from models.payments import Payment
from models.withdrawals import WithdrawalState
from tests.support import wallets
from tests.support.events import published
from tests.support.scene import IDENTITY
from tests.support.withdrawals import approved, run_until_notified


def idr(amount):
    return {"amount": amount, "currency": "IDR"}


def usd(amount):
    return {"amount": amount, "currency": "USD"}


def types(events):
    return [event["type"] for event in events]


@pytest.fixture(autouse=True)
def every_body_fits_the_openapi_document(world):
    yield
    components = json.loads(world.app.test_client().get("/api/v1/openapi.json").text)["components"]
    components["schemas"]["EventData"]["additionalProperties"] = False
    for event in published(world):
        jsonschema_rs.validate({"$ref": "#/components/schemas/Event", "components": components}, event)


def test_a_credit_and_its_reversal(world):
    world.change(world.customer, external_id="crm-7")
    deposit, by = world.deposit(), world.staff
    with transaction():
        suspense.reverse_by_staff(lock(Deposit, deposit.id), by, "Wrong customer")
    credited, reversal = published(world, "deposit.")
    assert types([credited, reversal]) == ["deposit.credited", "deposit.reversed"]
    assert credited["data"] == {
        "customer_id": world.customer.id,
        "external_id": "crm-7",
        "reference": deposit.reference,
        "account_id": world.account.id,
        "method": "va-bri",
        "paid": idr("5000000"),
        "amount": usd("312.50"),
        "ticket": world.deals()[0].ticket,
    }


def test_a_change_that_is_rolled_back_leaves_no_event(world):
    deposit = world.deposit()
    with pytest.raises(ZeroDivisionError), transaction():
        audit.move(lock(Deposit, deposit.id), DepositState.REVERSED)
        assert any_row(OutgoingEvent.type == EventType.DEPOSIT_REVERSED)
        raise ZeroDivisionError
    assert types(published(world, "deposit.")) == ["deposit.credited"]


def test_a_short_payment_is_held_with_what_was_really_paid_and_then_closed(world):
    deposit, by = world.start_deposit(method="va-bri"), world.staff
    world.pay(deposit.reference, 4_000_000, deliveries=3)
    world.run_jobs()
    with transaction():
        suspense.write_off(lock(Payment, deposit.payment_id), by, "Nobody wants it")
    events = published(world, "deposit.")
    assert types(events) == ["deposit.held", "deposit.closed"]
    assert [(each["data"]["paid"], each["data"]["amount"]) for each in events] == [(idr("4000000"), None)] * 2


def test_a_second_payment_or_one_into_a_fixed_va_is_held_without_touching_a_deposit(world):
    deposit = world.deposit()
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    world.pay(deposit.reference, 5_000_000)
    world.run_jobs()
    world.pay(va.reference, 500)
    world.run_jobs()
    held = [(each["data"]["reference"], each["data"]["paid"]) for each in published(world, "payment.held")]
    assert held == [(deposit.reference, idr("5000000")), (va.reference, idr("500"))]
    assert types(published(world, "deposit.")) == ["deposit.credited"]


def test_each_partial_refund_says_what_is_taken_back(world):
    world.use_provider("midtrans")
    deposit = world.deposit()
    for _ in range(2):
        world.sandbox.refund_payment(deposit.reference, 160_000, deliveries=0)
        record("midtrans", gateways()["midtrans"].order_payments(deposit.reference))
    first, second = published(world, "deposit.partly_refunded")
    assert (second["data"]["refunded"], second["data"]["amount"]) == (idr("160000"), usd("10.00"))
    assert first["id"] != second["id"]


@pytest.mark.parametrize(("code", "amount"), [("FIAT USD", 8_000_000), ("SPOT USDT", 100)])
def test_a_bank_transfer_is_one_credit_and_is_never_reported_as_held(world, code, amount):
    wallets.book(world, wallets.announce(world, amount, wallets.wallet_of(world, code)))
    (event,) = published(world, "deposit.")
    assert (event["type"], event["data"]["method"]) == ("deposit.credited", "bank-transfer")
    assert Decimal(event["data"]["paid"]["amount"]) == amount


def test_each_step_of_a_withdrawal(funded):
    withdrawal = approved(funded)
    funded.run_until(lambda: withdrawal.state is WithdrawalState.PAID)
    funded.sandbox.reverse_payout(funded.sandbox.payouts()[0].id)
    run_until_notified(funded, lambda: withdrawal.state is WithdrawalState.RETURNED)
    events = published(funded, "withdrawal.")
    steps = ["requested", "held", "approved", "sending", "paid", "returned"]
    assert types(events) == [f"withdrawal.{step}" for step in steps]
    assert [each["data"]["payout"] for each in events] == [None] * 2 + [idr("1600000")] * 4
    assert (events[0]["data"]["amount"], events[0]["data"]["fee"]) == (usd("100.00"), usd("2.00"))
    assert {f"withdrawal.{state}" for state in WithdrawalState} <= set(EventType)


def test_verification_events_carry_no_identity(world):
    customer, level = world.new_customer(verified=False), levels()[-1]
    for decide in (
        lambda row: verification.reject(row.id, "Blurred", world.staff),
        lambda row: verification.approve(row.id, level.id, world.staff),
    ):
        verification.keep_photos(customer, dict.fromkeys(verification.Photo, b"photo"))
        decide(verification.submit(customer, IDENTITY))
    events = published(world)
    assert types(events) == [f"verification.{state}" for state in ("pending", "rejected", "pending", "approved")]
    assert events[-1]["data"] == {"customer_id": customer.id, "external_id": None, "level": level.name}


def test_a_login_is_announced_once_whether_it_was_in_stock_or_waited_for(world, stock_plain):
    first, second = world.new_customer(), world.new_customer()
    stock_plain()
    provisioning.ensure_accounts(first)
    waiting = provisioning.ensure_accounts(second)[AccountType.LIVE]
    assert [each["data"]["customer_id"] for each in published(world)] == [first.id]

    stock_plain()
    provisioning.fill_waiting()
    world.change(waiting, leverage=50)
    _first, event = published(world)
    assert (event["type"], event["data"]["account_type"]) == ("login.ready", "LIVE")
    assert (event["data"]["account_id"], event["data"]["login"]) == (waiting.id, waiting.login)
    assert event["data"]["server"] == waiting.server.name


def test_a_login_that_staff_activate_later_is_announced_then(world):
    columns = {"server_id": world.server.id, "login": "777", "mt_version": 4, "active": False}
    account = world.add(Account(customer=world.new_customer(), type=AccountType.LIVE, **columns))
    assert published(world) == []
    editing.set_active([account.id], True, world.staff)
    assert types(published(world)) == ["login.ready"]


def test_a_credit_that_is_booked_again_after_a_restore_keeps_its_id(world):
    deposit = world.deposit()
    (original,) = published(world, "deposit.")
    again = OutgoingEvent(id=10**6, created_at=now(), type=EventType.DEPOSIT_CREDITED, reference=deposit.reference)
    assert publishing._public_id(again) == original["id"]
