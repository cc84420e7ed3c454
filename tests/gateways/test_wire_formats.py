"""Replies and webhooks that the sandbox does not send."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import pytest
import responses
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.gateways.chat import ChatError, post_message
from cashier.gateways.jisdor import RateSourceError, latest_rate
from cashier.gateways.midtrans import Midtrans
from cashier.gateways.midtrans.settings import MidtransSettings
from cashier.gateways.provider import (
    ForgedWebhook,
    Notice,
    PayoutRequest,
    PayoutStatus,
    ProviderBusy,
    ProviderError,
    ProviderRefused,
    UnreadableWebhook,
)
from cashier.gateways.registry import configured_gateways
from cashier.gateways.settings import GatewayMisconfigured
from cashier.gateways.transport import Transport
from cashier.gateways.xendit import Xendit
from cashier.gateways.xendit.settings import XenditSettings

URL = "https://provider.example.com"
TOKEN = {"X-Callback-Token": "token"}
XENDIT = Xendit(XenditSettings(url=URL, api_key="xnd_production_secret", callback_token="token"), Transport())
MIDTRANS = Midtrans(
    MidtransSettings(
        url=URL,
        server_key="SB-Mid-server-EXAMPLEKEY",
        iris_url=URL,
        iris_creator_key="creator",
        iris_approver_key="approver",
        iris_merchant_key="IRIS-merchant-EXAMPLEKEY",
    ),
    Transport(),
)
SIGNED_SETTLEMENT = {
    "order_id": "DEP-0001",
    "status_code": "200",
    "gross_amount": "1500000.00",
    "signature_key": "d8ae579bc5990254eca4dea15f4f229dc0b5eba44b3b39740a021b849924616053aee4b2849f74e66946ef13f854fa12"
    "6e1fea4c74c52043317987c8c8e49016",
    "transaction_id": "t1",
    "transaction_status": "settlement",
    "transaction_time": "2025-03-03 10:00:00",
}
TRANSACTION = {
    "id": "txn_1",
    "product_id": "py-1",
    "type": "PAYMENT",
    "status": "SUCCESS",
    "reference_id": "R",
    "currency": "IDR",
    "amount": 750000.0,
    "created": "2027-01-04T03:10:02.000Z",
}


@pytest.fixture
def http():
    with responses.RequestsMock() as mock:
        yield mock


def test_no_settings_means_no_gateways():
    assert configured_gateways() == {}


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"XENDIT_API_KEY": "hush"}, "XENDIT_CALLBACK_TOKEN"),
        ({"MIDTRANS_IRIS_CREATOR_KEY": "hush"}, "MIDTRANS_SERVER_KEY"),
        ({"MIDTRANS_SERVER_KEY": "hush", "MIDTRANS_IRIS_CREATOR_KEY": "hush"}, "MIDTRANS_IRIS_APPROVER_KEY"),
        ({"MIDTRANS_SERVER_KEY": "hush", "MIDTRANS_URL": "http://example.com"}, "MIDTRANS_URL"),
        ({"MIDTRANS_SERVER_KEY": "hush", "MIDTRANS_REUSABLE_VA_BANKS": "bca,bcx"}, "MIDTRANS_REUSABLE_VA_BANKS"),
        ({"MIDTRANS_SERVER_KEY": "hush", "PROVIDER_CA_FILE": "missing.pem"}, "PROVIDER_CA_FILE"),
    ],
)
def test_half_configured_providers_name_the_variable_and_no_secret(configure, variables, named):
    configure(**variables)
    with pytest.raises(GatewayMisconfigured, match=named) as raised:
        configured_gateways()
    assert "hush" not in str(raised.value)


def test_midtrans_signatures_match_the_known_vectors():
    notice = MIDTRANS.read_webhook({}, json.dumps(SIGNED_SETTLEMENT).encode())
    assert notice == Notice("payment", "settlement", "t1", "DEP-0001", says_paid=True)
    with pytest.raises(ForgedWebhook):
        MIDTRANS.read_webhook({}, json.dumps(SIGNED_SETTLEMENT | {"gross_amount": "1500000"}).encode())

    body = b'{"reference_no":"ref0001","amount":"750000.0","status":"completed","updated_at":"2025-03-03T03:15:00Z"}'
    headers = {
        "Iris-Signature": "c95097963203b820f35794290fe7b2c3d9e23a3249fb7927009a8ac877ea10c12e53660189c68e98dedda2566dd2"
        "702dad381d0e3d7ac8a920e6bc5598226579"
    }
    assert MIDTRANS.read_webhook(headers, body) == Notice("payout", "completed", "ref0001")
    with pytest.raises(ForgedWebhook):
        MIDTRANS.read_webhook(headers, body + b"\n")


@pytest.mark.parametrize("headers", [{}, {"x-callback-token": ""}, {"x-callback-token": "tökén"}])
def test_a_missing_or_odd_token_is_forged(headers):
    with pytest.raises(ForgedWebhook):
        XENDIT.read_webhook(headers, b"{}")


@pytest.mark.parametrize(
    "body",
    [
        b"[]",
        b"\xff",
        b"[" * 60_000,
        b'{"a":' * 17 + b"1" + b"}" * 17,
        b'{"a":NaN}',
        b'{"a":1e99999999999999999999}',
        b'{"a":"' + b"x" * 70_000 + b'"}',
        b'{"event":"payment.capture","data":{"payment_id":"a\\u0000"}}',
        b'{"event":"payment.capture","data":{"payment_id":"\\ud800"}}',
        b'{"event":"payment.capture","data":{"payment_id":"' + b"x" * 256 + b'"}}',
    ],
    ids=lambda body: repr(body[-12:]),
)
def test_a_body_past_the_limits_is_unreadable(body):
    with pytest.raises(UnreadableWebhook):
        XENDIT.read_webhook(TOKEN, body)


FIELDS = st.sampled_from(["event", "data", "payment_id", "payout_id", "reference_id", *SIGNED_SETTLEMENT])
VALUES = st.none() | st.integers() | st.text() | st.sampled_from(["payment.capture", "v3_payout.failed", "py-"])


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(FIELDS, VALUES | st.lists(VALUES) | st.dictionaries(FIELDS, VALUES)))
def test_any_webhook_gives_a_storable_notice_or_a_named_refusal(changes):
    for gateway in (XENDIT, MIDTRANS):
        with suppress(ForgedWebhook, UnreadableWebhook):
            notice = gateway.read_webhook(TOKEN, json.dumps(SIGNED_SETTLEMENT | changes).encode())
            assert f"{notice.event}{notice.subject_id}{notice.reference}".isprintable()
            assert notice.subject == "other" or notice.subject_id


def test_one_bad_row_does_not_hide_the_others(http):
    changes = [{}, {"id": "txn_2", "amount": "10.5"}, {"currency": "USD"}, {"status": "PENDING"}]
    http.get(f"{URL}/transactions", json={"has_more": False, "data": [TRANSACTION | change for change in changes]})
    page = XENDIT.list_payments(datetime(2027, 1, 4, tzinfo=UTC), None, None)
    assert [(payment.payment_id, payment.amount_idr) for payment in page.payments] == [("1", 750_000)]
    assert page.unreadable == ["txn_2"]
    assert http.calls[0].request.params["updated[gte]"] == "2027-01-04T00:00:00.000Z"


def test_a_payment_without_captures_takes_its_amount_from_the_transaction(http):
    payment = {"payment_id": "py-1", "reference_id": "R", "status": "SUCCEEDED", "currency": "IDR", "request_amount": 9}
    http.get(f"{URL}/v3/payments/py-1", json=payment)
    http.get(f"{URL}/transactions", json={"has_more": False, "data": [TRANSACTION]})
    assert XENDIT.get_payment("1").amount_idr == 750_000


@pytest.mark.parametrize(
    "change", [{"currency": "USD"}, {"fraud_status": "challenge"}, {"transaction_status": "cancel"}]
)
def test_midtrans_code_200_alone_is_not_a_payment(http, change):
    http.get(f"{URL}/v2/t1/status", json=SIGNED_SETTLEMENT)
    http.get(f"{URL}/v2/t2/status", json=SIGNED_SETTLEMENT | change)
    assert MIDTRANS.get_payment("t1").paid_at == datetime(2025, 3, 3, 3, tzinfo=UTC)
    assert MIDTRANS.get_payment("t2") is None


@pytest.mark.parametrize(
    ("gateway", "status", "reply", "kind"),
    [
        (XENDIT, 400, {"error_code": "INVALID_VALUE_ERROR", "message": "xnd_production_secret"}, ProviderRefused),
        (XENDIT, 400, {"error_code": "DUPLICATE_ERROR"}, ProviderError),
        (XENDIT, 400, {"error_code": "SOMETHING_NEW"}, ProviderError),
        (XENDIT, 404, "Not found", ProviderError),
        (XENDIT, 200, {"status": "ACCEPTED"}, ProviderError),
        (XENDIT, 307, {}, ProviderError),
        (XENDIT, 429, {}, ProviderBusy),
        (MIDTRANS, 422, {"error_message": "Invalid", "errors": ["Bank is not supported"]}, ProviderRefused),
        (MIDTRANS, 400, {"error_message": "Invalid", "errors": "idempotency-key is not unique"}, ProviderError),
        (MIDTRANS, 403, {"error_message": "Invalid", "errors": "Forbidden"}, ProviderError),
    ],
)
def test_only_a_certain_validation_error_refuses_a_payout(http, gateway, status, reply, kind):
    path = "/v3/payouts" if gateway is XENDIT else "/payouts"
    http.post(URL + path, status=status, json=reply, headers={"Location": f"{URL}/elsewhere"})
    with pytest.raises(ProviderError) as raised:
        gateway.send_payout("key", gateway.payout_body(PayoutRequest("R", 50_000, "bca", "1234509876", "Contoh")))
    assert type(raised.value) is kind
    assert "secret" not in str(raised.value)
    assert len(http.calls) == 1


@pytest.mark.parametrize(
    ("status", "expected"),
    [("failed", PayoutStatus.DOUBTFUL), ("queued", PayoutStatus.UNRELEASED), ("brand_new", PayoutStatus.IN_FLIGHT)],
)
def test_iris_details_alone_never_make_a_failure_final(http, status, expected):
    http.get(f"{URL}/payouts/r1", json={"reference_no": "r1", "amount": "1.0", "status": status})
    assert MIDTRANS.get_payout("r1").status is expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("002", PayoutStatus.FAILED),
        ("016", PayoutStatus.UNFUNDED),
        *((code, PayoutStatus.DOUBTFUL) for code in ("005", "006", "007", "099", None)),
    ],
)
def test_an_iris_failure_is_final_only_under_a_code_that_says_so(code, expected):
    assert MIDTRANS.failure_status(code) is expected


def test_a_report_link_gets_no_key(http):
    http.get(f"{URL}/reports/r1", json={"status": "COMPLETED", "url": "https://files.example.com/r1?signature=s"})
    http.get("https://files.example.com/r1", body="rows")
    assert XENDIT.download_report("r1", file := BytesIO())
    assert file.getvalue() == b"rows"
    assert "Authorization" not in http.calls[1].request.headers


def test_jisdor_gives_the_newest_published_rate(outside):
    url = outside.environment()["JISDOR_URL"]
    outside.set_rate("16321.50", last_day=date(2025, 3, 7))
    assert latest_rate(url, date(2025, 3, 10)) == (date(2025, 3, 7), Decimal("16321.50"))
    assert latest_rate(url, date(2025, 4, 10)) is None


@pytest.mark.parametrize(
    "body", ["Error", "<html/>", "<DataSet><Table><jual_subkursasing>NaN</jual_subkursasing></Table></DataSet>"]
)
def test_a_jisdor_reply_without_rates_is_an_error(http, body):
    http.post(URL, body=body)
    with pytest.raises(RateSourceError):
        latest_rate(URL, date(2025, 3, 10))


def test_chat_text_stays_text_and_errors_hide_the_address(http):
    http.post(f"{URL}/hush", status=200)
    post_message(f"{URL}/hush", "<!channel>")
    assert json.loads(http.calls[0].request.body) == {"text": "&lt;!channel&gt;"}
    with pytest.raises(ChatError) as raised:
        post_message(f"{URL}/hush/unanswered", "Hello")
    assert "hush" not in str(raised.value)
