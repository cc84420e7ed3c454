import binascii
import csv
from datetime import UTC, datetime, timedelta

import pytest
import requests


def every_page(call, **params):
    page = call("/xendit/transactions", params=params | {"limit": 50}).json()
    yield from page["data"]
    while page["has_more"]:
        page = call("/xendit" + page["links"][0]["href"]).json()
        yield from page["data"]


def test_a_qris_is_well_formed_and_its_payment_is_announced(standins, listener, xendit_order, call):
    code = xendit_order().json()["actions"][0]["value"]
    assert int(code[-4:], 16) == binascii.crc_hqx(code[:-4].encode(), 0xFFFF)
    receipt = requests.post(f"{standins.url}/pay", {"reference": "dep-1", "amount": "5.000", "deliveries": 3}).json()
    assert receipt["webhook_statuses"] == [200] * 3
    webhook = listener.next()
    assert (webhook.path, webhook.headers["x-callback-token"]) == ("/webhooks/xendit", "sandbox-callback-token")
    assert webhook.body["data"]["captures"][0]["capture_amount"] == 5000
    assert call(f"/xendit/v3/payments/py-{receipt['payment_id']}").json() == webhook.body["data"]


def test_bad_requests_get_xendits_errors(call, xendit_order):
    assert call("/xendit/balance", key="wrong").status_code == 401
    assert call("/xendit/v3/payments/py-1", headers={"api-version": "1"}).status_code == 400
    assert call("/xendit/v3/payments/py-1").json()["error_code"] == "DATA_NOT_FOUND"
    assert call("/xendit/transactions?limit=51").status_code == call("/xendit/transactions?page=2").status_code == 400
    assert xendit_order(request_amount=10_000_001).json()["error_code"] == "INVALID_VALUE_ERROR"


def test_a_late_payment_leaves_its_request_expired(standins, xendit_order, call):
    issued = xendit_order().json()
    payment = call(f"/xendit/v3/payments/py-{standins.pay('dep-1', late=True).payment_id}").json()
    paid_at = datetime.fromisoformat(payment["captures"][0]["capture_timestamp"])
    assert paid_at > datetime.fromisoformat(issued["channel_properties"]["expires_at"])
    assert call(f"/xendit/v3/payment_requests/{issued['payment_request_id']}").json()["status"] == "EXPIRED"


@pytest.mark.parametrize("count", [120, 1100])
def test_paging_lists_each_payment_once_in_both_id_spellings(standins, xendit_order, call, count):
    order = xendit_order(type="REUSABLE_PAYMENT_CODE", request_amount=None, channel_code="BRI_VIRTUAL_ACCOUNT").json()
    receipts = standins.pay_many([{"reference": order["actions"][0]["value"], "amount": 50_000}] * count)
    listed = list(every_page(call))
    ids = [transaction["product_id"] for transaction in listed]
    assert sorted(id.removeprefix("py-") for id in ids) == sorted(receipt.payment_id for receipt in receipts)
    assert {id.startswith("py-") for id in ids} == {True, False}
    assert [each["created"] for each in listed] == sorted((each["created"] for each in listed), reverse=True)
    before = call("/xendit/transactions", params={"before_id": listed[60]["id"]}).json()
    assert before["data"] == listed[50:60]


def test_a_reversal_shows_only_in_the_transaction_list(standins, listener, call):
    since = datetime.now(UTC) - timedelta(hours=1)
    standins.pay("old", 100_000, provider="xendit", paid_at=since - timedelta(days=9), deliveries=0)
    assert standins.reverse_payment("old") == []
    assert list(every_page(call, **{"created[gte]": since.isoformat()})) == []
    assert [each["status"] for each in every_page(call, **{"updated[gte]": since.isoformat()})] == ["REVERSED"]


def test_each_endpoint_has_its_own_rate_limit(standins, call):
    assert call("/xendit/balance").headers["Rate-Limit-Limit"] == "600"
    standins.configure(xendit_requests_per_minute=2)
    assert [call("/xendit/transactions").status_code for _ in range(3)] == [200, 200, 429]
    assert call("/xendit/balance").status_code == 200


def test_a_payout_key_replays_the_first_payout(standins, xendit_payout):
    standins.add_fault("xendit", "/v3/payouts", "drop_reply")
    with pytest.raises(requests.ConnectionError):
        xendit_payout()
    assert [xendit_payout().json()["payout_id"]] == [payout.id for payout in standins.payouts()]
    assert xendit_payout(amount=1).status_code == 409
    xendit_payout(key="key-2")
    assert len(standins.payouts()) == 2


@pytest.mark.parametrize(("order", "step"), [("in_order", 1), ("reversed", -1)])
def test_a_returned_payout_is_announced_in_either_order(standins, listener, xendit_payout, call, order, step):
    standins.set_balance("xendit", 5_000_000)
    standins.set_payouts("reverse", delay_seconds=0, webhooks=order)
    xendit_payout()
    assert [listener.next().body["event"] for _ in range(2)][::step] == ["v3_payout.succeeded", "v3_payout.reversed"]
    assert call("/xendit/balance").json() == {"balance": 5_000_000}


def test_too_little_balance_fails_a_payout_later(standins, listener, xendit_payout):
    standins.set_balance("xendit", 3_000_000)
    standins.set_payouts(delay_seconds=0)
    assert xendit_payout().json()["status"] == "ACCEPTED"
    assert listener.next().body["data"]["failure_code"] == "INSUFFICIENT_BALANCE"


def test_reports_hold_fees_and_vat_and_an_unsettled_qris_is_not_in_the_balance(standins, xendit_order, call):
    def report(kind):
        period = {name: (datetime.now(UTC) + timedelta(days)).isoformat() for name, days in (("from", -1), ("to", 1))}
        asked = call("/xendit/reports", {"type": kind, "filter": period, "report_version": "VERSION_2"}).json()
        url = call(f"/xendit/reports/{asked['id']}").json()["url"]
        return list(csv.DictReader(requests.get(url).text.splitlines()))

    xendit_order()
    standins.pay("dep-1")
    standins.pay("=1+1", 2_500_000, provider="xendit")
    assert {row["Reference"]: row["Net Amount"] for row in report("TRANSACTIONS")} == {
        "dep-1": "744756",
        "'=1+1": "2495560",
    }
    lines = [(row["Line Type"], row["Amount"], row["Debit or Credit"]) for row in report("BALANCE_HISTORY")]
    assert lines == [("TRANSACTION", "2500000", "CREDIT"), ("FEE", "4000", "DEBIT"), ("VAT", "440", "DEBIT")]
