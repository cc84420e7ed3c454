import csv
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha512

import midtransclient
import pytest
from midtransclient.error_midtrans import MidtransAPIError

from sandbox.midtrans.bodies import iris_signature, signature

IRIS = "/iris/api/v1"
PAYOUT = {
    "beneficiary_name": "Contoh Satu",
    "beneficiary_account": "12345",
    "beneficiary_bank": "bca",
    "amount": "750000",
    "notes": "WD 1",
}


@pytest.fixture
def official(standins):
    standins.configure(midtrans_notifies_pending=False)
    client = midtransclient.CoreApi(server_key="SB-Mid-server-sandbox")
    client.api_config.CORE_SANDBOX_BASE_URL = f"{standins.url}/midtrans"
    return client


def order(payment_type="bank_transfer", **more):
    return {
        "payment_type": payment_type,
        "transaction_details": {"order_id": "DEP-1", "gross_amount": 1_500_000},
    } | more


def test_signatures_match_known_vectors():
    assert signature("DEP-0001", "200", "1500000.00", "SB-Mid-server-EXAMPLEKEY").startswith("d8ae579bc5990254eca4dea1")
    body = '{"reference_no":"ref0001","amount":"750000.0","status":"completed","updated_at":"2025-03-03T03:15:00Z"}'
    assert iris_signature(body, "IRIS-merchant-EXAMPLEKEY").startswith("c95097963203b820f3579429")


@pytest.mark.parametrize(
    ("charge", "field"),
    [
        (order("qris"), "actions"),
        (order(bank_transfer={"bank": "bca"}), "va_numbers"),
        (order(bank_transfer={"bank": "permata"}), "permata_va_number"),
        (order("echannel", echannel={"bill_info1": "Deposit", "bill_info2": "1"}), "bill_key"),
    ],
)
def test_the_official_client_charges_and_reads_a_notification_back(official, standins, listener, charge, field):
    created = official.charge(charge)
    assert (created["status_code"], created["gross_amount"]) == ("201", "1500000.00")
    assert created[field]
    standins.pay("DEP-1")
    notification = listener.next().body
    assert notification["signature_key"] == sha512(b"DEP-12001500000.00SB-Mid-server-sandbox").hexdigest()
    status = official.transactions.notification(notification)
    assert (status["transaction_status"], status["transaction_id"]) == ("settlement", created["transaction_id"])
    assert "qr_string" not in created and "actions" not in status


def test_the_official_client_finds_errors_inside_http_200(official):
    def refusal(call, argument):
        with pytest.raises(MidtransAPIError) as error:
            call(argument)
        assert error.value.http_status_code == 200
        return error.value.api_response_dict["status_code"]

    assert refusal(official.transactions.status, "DEP-1") == "404"
    assert refusal(official.charge, {"payment_type": "qris"}) == "400"
    official.charge(order())
    assert refusal(official.charge, order()) == "406"
    assert official.transactions.expire("DEP-1")["status_code"] == "407"
    assert refusal(official.transactions.cancel, "DEP-1") == "412"
    official.charge(order())
    assert official.transactions.cancel("DEP-1")["transaction_status"] == "cancel"
    official.api_config.server_key = "wrong"
    assert refusal(official.charge, order()) == "401"


def test_times_are_in_utc_plus_seven_and_an_order_expires_by_itself(official, listener):
    expiry = {"order_time": "2025-03-03 03:00:00 +0000", "expiry_duration": 60}
    assert official.charge(order(custom_expiry=expiry))["expiry_time"] == "2025-03-03 11:00:00"
    notification = listener.next().body
    assert (notification["transaction_status"], notification["status_code"]) == ("expire", "202")


def test_a_settlement_can_turn_to_deny(official, standins):
    official.charge(order())
    standins.pay("DEP-1")
    standins.reverse_payment("DEP-1")
    assert official.transactions.status("DEP-1")["transaction_status"] == "deny"
    [row] = csv.DictReader(standins.settlement_file("midtrans/transactions").decode().splitlines())
    assert (row["Order ID"], row["Transaction status"]) == ("DEP-1", "Failure")


def test_later_payments_into_a_reusable_va_are_its_children(official, standins):
    official.charge(order(bank_transfer={"bank": "bni"}))
    standins.pay_many({"reference": "DEP-1", "amount": amount} for amount in (5_000, 10_000, 20_000))
    newer, older = official.transactions.statusb2b("DEP-1")["transactions"]
    assert (newer["gross_amount"], older["gross_amount"]) == ("20000.00", "10000.00")
    assert re.fullmatch(r"DEP-1-\d{15}", newer["order_id"])
    assert official.transactions.status(older["order_id"]) == older
    assert official.transactions.status("DEP-1")["gross_amount"] == "5000.00"


def test_a_charge_key_replays_its_reply_even_for_another_body(call):
    key = {"Idempotency-Key": "one"}
    first = call("/midtrans/v2/charge", order("qris"), headers=key).json()
    assert call("/midtrans/v2/charge", order(), headers=key).json() == first


def test_an_iris_payout_moves_only_once_the_approver_releases_it(standins, listener, call):
    standins.set_payouts("fail", delay_seconds=0, failure_code="005")
    key = {"X-Idempotency-Key": "one"}
    created = call(f"{IRIS}/payouts", {"payouts": [PAYOUT]}, headers=key).json()
    assert call(f"{IRIS}/payouts", {"payouts": [PAYOUT]}, headers=key).json() == created
    assert call(f"{IRIS}/payouts", {"payouts": [PAYOUT | {"amount": "1"}]}, headers=key).status_code == 400
    [payout] = standins.payouts()
    assert (payout.status, payout.account_number) == ("queued", "0000012345")

    roles = ("creator", "approver", "approver")
    replies = [
        call(f"{IRIS}/payouts/approve", {"reference_nos": [payout.id]}, key=f"IRIS-{role}-sandbox") for role in roles
    ]
    assert [reply.status_code for reply in replies] == [401, 202, 400]
    notification = listener.next()
    assert notification.headers["Iris-Signature"] == sha512(notification.raw + b"IRIS-merchant-sandbox").hexdigest()
    assert (notification.body["status"], notification.body["error_code"]) == ("failed", "005")
    assert call(f"{IRIS}/payouts/{payout.id}").json()["bank"] == "Bank Central Asia"
    statement = call(f"{IRIS}/statements", params={"from_date": datetime.now(UTC).date() - timedelta(1)}).json()
    assert [row["type"] for row in statement] == ["Refund", "Refund", "Payout fee", "Payout"]


def test_the_name_inquiry_masks_wallets_and_knows_missing_accounts(standins, call):
    def inquire(bank, account):
        return call(f"{IRIS}/account_validation", params={"bank": bank, "account": account}).json()

    standins.set_holder_names({"081200000001": "Contoh Satu", "1111111111": None})
    assert inquire("gopay", "081200000001")["account_name"] == "Cxxxxx Sxxx"
    assert inquire("bca", "2222222222")["account_name"] == "DEMO TRADER"
    assert inquire("bca", "1111111111")["errors"] == {"account": ["Account does not exist"]}
