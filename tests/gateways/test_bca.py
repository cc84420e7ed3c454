"""BCA's SNAP calls against the sandbox, and against replies that do not add up."""

from datetime import datetime, timedelta

import pytest
import responses
from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cashier.gateways.bank import bca
from cashier.gateways.fields import WIB
from cashier.gateways.provider import ProviderError
from sandbox.settings import BANK_ACCOUNTS, BANK_OPENING_BALANCE

NUMBER = BANK_ACCOUNTS["bca"]


@pytest.fixture
def connect(sandbox, monkeypatch):
    def connect(**changes):
        for name, value in (sandbox.environment() | changes).items():
            monkeypatch.setenv(name, value)
        return bca.BcaFeed.from_environment()

    return connect


def test_the_signature_equals_one_computed_with_openssl():
    body = (
        '{"partnerServiceId":"   99999","customerNo":"0000000001","virtualAccountNo":"   999990000000001",'
        '"paymentRequestId":"202503030000000001"}'
    )
    path, timestamp = "/openapi/v1.0/transfer-va/status", "2025-03-03T10:00:00+07:00"
    assert bca.request_signature("example-client-secret", path, "EXAMPLETOKEN", body, timestamp) == (
        "jwlS45+uzly9NXqPq12XzdsIr8lWec1nhgCxTYJisvIKj1GdX/yaG8ntQCi082dgAqDphj98fTQCJXfCyNOI0w=="
    )


def test_the_sandbox_refuses_another_key_secret_or_account(connect):
    pem = generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    for changes, number, code in [
        ({"BCA_PRIVATE_KEY": pem}, NUMBER, "4017300"),
        ({"BCA_CLIENT_SECRET": "another"}, NUMBER, "4011100"),
        ({}, "9999999999", "4041111"),
    ]:
        with pytest.raises(ProviderError, match=code):
            connect(**changes).balance(number)


def test_the_token_is_reused_and_renewed_when_the_bank_forgets_it(connect, sandbox):
    feed = connect()
    assert feed.balance(NUMBER) == feed.balance(NUMBER) == BANK_OPENING_BALANCE
    assert sandbox.counts().calls["POST /bca/openapi/v1.0/access-token/b2b"] == 1
    sandbox.reset()
    assert feed.balance(NUMBER) == BANK_OPENING_BALANCE


def test_days_too_full_for_one_reply_are_read_in_parts_oldest_first(connect, sandbox, monkeypatch):
    now = datetime.now(WIB)
    for days_ago in range(7, -1, -1):
        sandbox.bank_transfer(100 - days_ago, at=now - timedelta(days=days_ago))
    monkeypatch.setattr(bca, "MOST_LINES", 4)
    parts = list(connect().statements(NUMBER, (now - timedelta(days=7)).date(), now.date()))
    assert len(parts) > 1
    assert [line.amount for part in parts for line in part.lines] == list(range(93, 101))


@responses.activate
@pytest.mark.parametrize(("count", "ending", "cause"), [("2", "5.00", "totalCreditEntries"), ("1", "6.00", "ending")])
def test_a_statement_that_does_not_add_up_is_an_error(connect, sandbox_server, count, ending, cause):
    url, today = f"{sandbox_server.url}/bca/openapi/v1.0", datetime.now(WIB).date()
    responses.post(f"{url}/access-token/b2b", json={"responseCode": "2007300", "accessToken": "t", "expiresIn": "900"})
    five, nothing = {"value": "5.00", "currency": "IDR"}, {"value": "0.00", "currency": "IDR"}
    body = {
        "responseCode": "2001400",
        "balance": [{"startingBalance": nothing, "endingBalance": {"value": ending}}],
        "totalCreditEntries": {"numberOfEntries": count, "amount": five},
        "totalDebitEntries": {"numberOfEntries": "0", "amount": nothing},
        "detailData": [{"amount": five, "transactionDate": f"{today}T00:00:00+07:00", "type": "CREDIT"}],
    }
    responses.post(f"{url}/bank-statement", json=body)
    with pytest.raises(ProviderError, match=cause):
        list(connect().statements(NUMBER, today, today))
