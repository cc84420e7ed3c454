"""What the rules rely on, checked against the sandbox for every registered provider."""

from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
import requests

from cashier.gateways.provider import (
    ForgedWebhook,
    OrderRequest,
    PayoutRequest,
    PayoutStatus,
    ProviderBusy,
    ProviderError,
    ProviderRefused,
    SettlementKind,
)
from cashier.gateways.registry import PROVIDERS, configured_gateways
from cashier.parsing.sheets import read_rows

REFERENCE = "7K2M9QX4AB"
AMOUNT_IDR = 5_000_000


@pytest.fixture(params=PROVIDERS)
def gateway(request, outside):
    outside.set_payouts("hold")
    return configured_gateways()[request.param]


@pytest.fixture
def payout_system(gateway):
    return {"midtrans": "iris"}.get(gateway.name, gateway.name)


def hours_from_now(hours):
    return datetime.now(UTC) + timedelta(hours=hours)


def order(gateway, method="va-permata", reference=REFERENCE):
    return gateway.create_order(OrderRequest(reference, method, "Contoh", AMOUNT_IDR, hours_from_now(1)))


def payout_body(gateway, amount_idr=AMOUNT_IDR):
    return gateway.payout_body(PayoutRequest(REFERENCE, amount_idr, "bca", "0234509876", "Contoh"))


def released_payout(gateway):
    payout = gateway.send_payout("key-1", payout_body(gateway))
    gateway.release_payout(payout.payout_id)
    return payout.payout_id


def test_every_method_gives_the_code_and_expiry_that_the_provider_holds(gateway, outside):
    outside.configure(midtrans_sends_qr_string=True)
    for number, method in enumerate(gateway.methods):
        instructions = order(gateway, method, f"REFERENCE{number}")
        (held,) = outside.orders(f"REFERENCE{number}")
        assert (held.channel, held.code, held.amount_idr) == (method.removeprefix("va-"), instructions.code, AMOUNT_IDR)
        assert abs(instructions.expires_at - held.expires_at) < timedelta(seconds=1)
    assert not gateway.is_live


@pytest.mark.parametrize("spelling", ["prefixed", "bare"])
def test_a_payment_has_one_id_whichever_way_it_is_read(gateway, outside, spelling):
    outside.configure(xendit_id_spelling=spelling)
    order(gateway, "va-bni")
    assert gateway.order_payments(REFERENCE) == []
    receipt = outside.pay(REFERENCE, AMOUNT_IDR - 1, deliveries=0)

    notice = gateway.read_webhook(receipt.webhook.headers, receipt.webhook.body.encode())
    assert (notice.subject, notice.reference, notice.says_paid) == ("payment", REFERENCE, True)
    payment = gateway.get_payment(notice.subject_id)
    assert (payment.payment_id, payment.reference) == (receipt.payment_id, REFERENCE)
    assert (payment.amount_idr, payment.reversed) == (AMOUNT_IDR - 1, False)
    assert abs(payment.paid_at - outside.payments()[0].paid_at) < timedelta(seconds=1)
    assert gateway.order_payments(REFERENCE) == [payment]


def test_a_webhook_made_with_other_secrets_is_forged(gateway, outside, configure):
    order(gateway)
    webhook = outside.pay(REFERENCE, deliveries=0).webhook
    configure(XENDIT_CALLBACK_TOKEN="other", MIDTRANS_SERVER_KEY="other")
    with pytest.raises(ForgedWebhook):
        configured_gateways()[gateway.name].read_webhook(webhook.headers, webhook.body.encode())


@pytest.mark.parametrize("payment_id", ["00000000-0000-4000-8000-000000000001", "a?b#c"])
def test_a_payment_that_the_provider_does_not_have_is_none(gateway, payment_id):
    assert gateway.get_payment(payment_id) is None


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_reversal_is_seen(gateway, outside, mirrored):
    outside.configure(midtrans_mirrors_http_status=mirrored)
    order(gateway)
    payment_id = outside.pay(REFERENCE, deliveries=0).payment_id
    outside.reverse_payment(payment_id, deliveries=0)
    assert gateway.get_payment(payment_id).reversed
    assert [payment.reversed for payment in gateway.order_payments(REFERENCE)] == [True]


def test_each_payment_into_a_reusable_va_is_its_own(gateway, outside):
    gateway.create_order(OrderRequest(REFERENCE, "va-bri", "Contoh Satu", None, None))
    assert gateway.order_payments(REFERENCE) == []
    paid = {outside.pay(REFERENCE, amount, deliveries=0).payment_id: amount for amount in (70_000, 80_000)}

    payments = gateway.order_payments(REFERENCE)
    assert {payment.payment_id: payment.amount_idr for payment in payments} == paid
    assert {payment.reference for payment in payments} == {REFERENCE}
    assert [gateway.get_payment(payment.payment_id) for payment in payments] == payments


def test_cancelling_twice_is_no_error(gateway, outside):
    order_id = order(gateway).order_id
    gateway.cancel_order(order_id)
    gateway.cancel_order(order_id)
    assert outside.orders()[0].status == "cancelled"
    assert gateway.order_payments(REFERENCE) == []


def test_the_list_pages_through_every_payment_where_there_is_one(gateway, outside):
    if not gateway.lists_payments:
        with pytest.raises(ProviderRefused):
            gateway.list_payments(hours_from_now(-1), None, None)
        return
    gateway.create_order(OrderRequest(REFERENCE, "va-bri", "Contoh Satu", None, None))
    receipts = outside.pay_many({"reference": REFERENCE, "amount": 10_000, "deliveries": 0} for _ in range(60))
    first = gateway.list_payments(hours_from_now(-1), None, None)
    second = gateway.list_payments(hours_from_now(-1), None, first.cursor)
    assert second.cursor is None
    listed = [payment.payment_id for payment in (*first.payments, *second.payments)]
    assert sorted(listed) == sorted(receipt.payment_id for receipt in receipts)
    assert not gateway.list_payments(hours_from_now(-2), hours_from_now(-1), None).payments


@pytest.mark.parametrize(
    ("effect", "status"), [("drop_reply", 200), ("error_before", 503), ("html_before", 404), ("html_before", 200)]
)
def test_a_failed_read_is_not_a_missing_payment(gateway, outside, effect, status):
    outside.add_fault(gateway.name, "", effect, status=status)
    with pytest.raises(ProviderError):
        gateway.get_payment("00000000-0000-4000-8000-000000000001")


def test_a_rate_limit_is_busy(gateway, outside):
    outside.add_fault(gateway.name, "", "rate_limit")
    with pytest.raises(ProviderBusy):
        order(gateway)


def test_a_payout_whose_reply_was_lost_is_replayed_and_paid_once(gateway, outside, payout_system):
    outside.add_fault(payout_system, "payouts", "drop_reply")
    with pytest.raises(ProviderError) as raised:
        gateway.send_payout("key-1", payout_body(gateway))
    assert type(raised.value) is ProviderError

    payout_id = released_payout(gateway)
    gateway.release_payout(payout_id)
    assert gateway.get_payout(payout_id).status is PayoutStatus.IN_FLIGHT
    outside.finish_payout(REFERENCE, webhooks="lost")
    payout = gateway.get_payout(payout_id)
    assert (payout.status, payout.amount_idr) == (PayoutStatus.PAID, AMOUNT_IDR)
    assert [held.account_number for held in outside.payouts()] == ["0234509876"]
    assert gateway.find_payout(REFERENCE, payout_body(gateway), hours_from_now(-24 * 40)) == payout
    assert gateway.find_payout("OTHER00001", payout_body(gateway), hours_from_now(-1)) is None
    assert list(gateway.list_payouts(hours_from_now(-1))) == [(REFERENCE, payout)]


def test_a_key_clash_is_not_a_refusal(gateway):
    released_payout(gateway)
    with pytest.raises(ProviderError) as raised:
        gateway.send_payout("key-1", payout_body(gateway, AMOUNT_IDR + 1))
    assert type(raised.value) is ProviderError


def test_an_invalid_payout_is_refused(gateway, outside):
    with pytest.raises(ProviderRefused):
        gateway.send_payout("key-1", payout_body(gateway, 0))
    assert outside.payouts() == []


def test_a_wrong_key_is_not_a_refusal(gateway, configure):
    configure(XENDIT_API_KEY="mistyped", MIDTRANS_IRIS_CREATOR_KEY="mistyped")
    with pytest.raises(ProviderError, match="401") as raised:
        configured_gateways()[gateway.name].send_payout("key-1", payout_body(gateway))
    assert type(raised.value) is ProviderError


@pytest.mark.parametrize("ending", ["failed", "reversed"])
def test_money_that_came_back_is_final(gateway, outside, ending):
    payout_id = released_payout(gateway)
    outside.finish_payout(REFERENCE, ending, webhooks="lost")
    status, webhook = gateway.get_payout(payout_id).status, outside.payout_webhook(payout_id)
    if gateway.name == "midtrans":  # only its notification says that the failure is certain
        assert status is PayoutStatus.DOUBTFUL
        status = gateway.failure_status(gateway.read_webhook(webhook.headers, webhook.body.encode()).failure_code)
    assert status in (PayoutStatus.FAILED, PayoutStatus.RETURNED)


def test_every_payout_bank_can_be_routed(gateway, outside):
    for bank in gateway.payout_banks:
        number = {"bca": "1234509876", "bni": "1234509876", "bri": "123456789012345"}.get(bank, "0812345678901")
        gateway.send_payout(bank, gateway.payout_body(PayoutRequest(REFERENCE, 50_000, bank, number, "Ma'ruf Contoh")))
    assert len(outside.payouts()) == len(gateway.payout_banks) > 0


def test_the_balance_and_the_holder_s_name_are_read(gateway, outside):
    outside.set_balance(gateway.name, 123_456)
    outside.set_holder_names({"1234509876": "CONTOH SATU", "1234500000": None})
    assert gateway.balance_idr() == 123_456
    if (name := gateway.account_name("bca", "1234509876")) is not None:
        assert name == "CONTOH SATU"
        with pytest.raises(ProviderRefused):
            gateway.account_name("bca", "1234500000")


def test_a_fetched_report_names_movements_as_the_api_does(gateway, outside):
    order(gateway)
    payment_id, payout_id = outside.pay(REFERENCE, deliveries=0).payment_id, released_payout(gateway)
    outside.finish_payout(REFERENCE, webhooks="lost")
    report_id, file = gateway.request_report(hours_from_now(-1), hours_from_now(1)), BytesIO()
    if report_id is None:
        with pytest.raises(ProviderRefused):
            gateway.download_report("any", file)
        return
    assert any(gateway.download_report(report_id, file) for _ in range(5))
    file.seek(0)
    amounts = {(line.kind, line.subject_id): line.amount_idr for line in gateway.read_report(read_rows(file))}
    assert amounts[SettlementKind.PAYMENT, payment_id] == amounts[SettlementKind.PAYOUT, payout_id] == AMOUNT_IDR
    assert amounts[SettlementKind.FEE, payment_id] == outside.payments()[0].fee_idr


@pytest.mark.parametrize("export", ["xendit/transactions", "xendit/balance", "midtrans/transactions"])
def test_a_dashboard_export_shows_a_payment_and_its_reversal(outside, export):
    outside.configure(instant_settlement=True)
    gateway = configured_gateways()[export.partition("/")[0]]
    order(gateway)
    payment_id = outside.pay(REFERENCE, deliveries=0).payment_id
    outside.reverse_payment(payment_id, deliveries=0)

    file = BytesIO(requests.get(f"{outside.url}/files/{export}.csv", timeout=10).content)
    lines = {line.kind: line for line in gateway.read_report(read_rows(file))}
    for line in (lines[SettlementKind.PAYMENT], lines[SettlementKind.PAYMENT_REVERSAL]):
        assert (line.subject_id, line.reference, line.amount_idr) == (payment_id, REFERENCE, AMOUNT_IDR)
        assert hours_from_now(-0.5) < line.at < hours_from_now(0.5)
