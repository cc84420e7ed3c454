import re
import threading
import time
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import pytest

from cashier.gateways.mt5 import (
    Connection,
    Mt5Error,
    Mt5Group,
    NotSent,
    Pool,
    Rejected,
    SignInRefused,
    check_url,
    new_password,
    wire,
)
from cashier.gateways.mt5 import pool as pool_module
from cashier.gateways.mt5.passwords import answer_challenge

ALL_TIME = (0, 2**32 - 1)


@pytest.fixture
def connection(endpoint):
    with Connection(endpoint) as connection:
        yield connection


@pytest.fixture
def login(outside):
    return str(outside.add_logins(balance=0)[0])


def post(connection, login, amount="303.03"):
    return connection.post_balance(login, Decimal(amount), "DEP:7K2M9QX4AB-0123456789abcdef", time.monotonic() + 30)


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def calls(outside, path):
    return sum(count for route, count in outside.counts().calls.items() if route.endswith(path))


@pytest.mark.parametrize(
    ("password", "challenge", "answer"),
    [
        ("Password1", "73007dc7184747ce0f7c98516ef1c851", "77fe51827f7fa69dd80fbec9aa33f1bb"),
        ("Password1", "4db98fec17aab4dc5a240bdc659e8395", "1732021b1b332f51660b2b315eed3a35"),
        ("Kasir#2025é", "000102030405060708090a0b0c0d0e0f", "f0483ff78fb393d57fd6970a36c09727"),
    ],
)
def test_the_sign_in_hash_matches_the_known_vectors(password, challenge, answer):
    assert answer_challenge(password, bytes.fromhex(challenge)) == answer


def test_new_passwords_have_all_four_classes():
    for password in (new_password() for _ in range(200)):
        assert len(password) == 16
        assert all(re.search(pattern, password) for pattern in ("[a-z]", "[A-Z]", "[0-9]", r"\W"))


@pytest.mark.parametrize(
    "url",
    ["http://example.com", "http://127.0.0.1.example.com", "http://localhost@example.com", "ftp://localhost", "mt5"],
)
def test_an_address_that_would_expose_secrets_is_refused(url):
    with pytest.raises(ValueError, match=r"address|plain"):
        check_url(url)


@pytest.mark.parametrize("lower_case_keys", [False, True])
def test_a_deal_is_booked_and_read_back(outside, connection, login, lower_case_keys):
    outside.configure(mt5_lower_case_keys=lower_case_keys)
    ticket = post(connection, login, "303.03000000")

    (deal,) = connection.deals([login, login], *ALL_TIME)
    assert (deal.ticket, deal.login, deal.action, deal.amount) == (ticket, login, 2, Decimal("303.03"))
    assert deal.comment == "DEP:7K2M9QX4AB-0123456789abcdef"
    assert connection.deal(ticket) == deal
    assert connection.group_deals(["real\\std"], *ALL_TIME) == [deal]
    assert connection.deal_count(login, *ALL_TIME) == 1
    assert connection.account(login).margin_free == Decimal("303.03")


@pytest.mark.parametrize(("amount", "known", "retcode"), [("-1", True, 10019), ("2e9", True, 4005), ("1", False, 13)])
def test_a_code_that_means_not_booked_is_rejected_and_keeps_the_connection(connection, login, amount, known, retcode):
    with pytest.raises(Rejected) as raised:
        post(connection, login if known else "42", amount)
    assert raised.value.retcode == retcode
    assert connection.is_usable()


@pytest.mark.parametrize(
    ("effect", "how"),
    [
        ("drop_reply", {}),
        ("error_after", {}),
        ("html_after", {"status": 200}),
        ("retcode_after", {"retcode": 10012}),
        ("retcode_after", {"retcode": 0}),
    ],
)
def test_any_other_outcome_is_unknown_and_is_never_sent_again(outside, connection, login, effect, how):
    outside.add_fault("mt5", "trade/balance", effect, **how)
    with pytest.raises(Mt5Error) as raised:
        post(connection, login)
    assert type(raised.value) is Mt5Error

    with pytest.raises(NotSent):
        post(connection, login)
    assert len(outside.deals()) == 1


def test_a_timeout_is_unknown(outside, endpoint, login):
    outside.add_fault("mt5", "trade/balance", "hold_reply")
    with Connection(replace(endpoint, timeout_seconds=1)) as connection, pytest.raises(Mt5Error) as raised:
        post(connection, login)
    assert type(raised.value) is Mt5Error


def test_nothing_is_written_after_the_deadline(outside, connection, login):
    with pytest.raises(NotSent, match="deadline"):
        connection.post_balance(login, Decimal(1), "late", time.monotonic())
    assert outside.deals() == []


def test_nothing_is_written_to_a_connection_that_the_server_closed(outside, connection, login):
    outside.drop_mt5_connections()
    wait_until(lambda: not connection.is_usable())
    with pytest.raises(NotSent):
        post(connection, login)


def test_nothing_is_written_after_a_long_silence(outside, connection, login, monkeypatch):
    monkeypatch.setattr(wire, "MAX_SILENCE_SECONDS", 0)
    with pytest.raises(NotSent):
        post(connection, login)
    assert outside.deals() == []


@pytest.mark.parametrize("retcode", [0, 1, 13])
def test_an_empty_history_is_empty_however_the_server_says_so(outside, connection, login, retcode):
    outside.configure(mt5_empty_history_retcode=retcode)
    assert connection.deals([login, "42"], *ALL_TIME) == []


@pytest.mark.parametrize("retcode", [0, 1, 13, 14])
def test_a_failed_search_is_not_an_empty_one(outside, connection, login, retcode):
    post(connection, login)
    outside.add_fault("mt5", "deal/get_batch", "retcode_before", retcode=retcode)
    with pytest.raises(Mt5Error):
        connection.deals([login], *ALL_TIME)


def test_an_oversized_reply_is_refused(connection, monkeypatch):
    monkeypatch.setattr(wire, "MAX_REPLY_BYTES", 10)
    with pytest.raises(Mt5Error, match="too large"):
        connection.server_time()


def test_an_account_is_opened_with_its_text_intact(connection):
    name, password, changed = "Contoh & Satu=é|+", new_password(), new_password()
    connection.add_user("5100001", "real\\cent", name, 200, password, new_password(), "kasir 7")
    user = connection.user("5100001")
    assert (user.name, user.group, user.leverage, user.comment) == (name, "real\\cent", 200, "kasir 7")
    assert user.enabled
    assert connection.group(user.group) == Mt5Group("USC", 2)

    connection.change_password("5100001", changed)
    assert connection.check_password("5100001", changed)
    assert not connection.check_password("5100001", password)


def test_what_does_not_exist_is_none(connection):
    assert {connection.user("42"), connection.account("42"), connection.deal(42), connection.group("none")} == {None}


def test_a_quote_is_exact(outside, connection):
    outside.set_rate("16250.50")
    quote = connection.quote("USDIDR")
    assert quote.bid <= Decimal("16250.50") <= quote.ask


def test_a_pool_runs_tasks_side_by_side_and_knows_the_server_s_zone(endpoint):
    together = threading.Barrier(3, timeout=20)
    with closing(Pool(endpoint, 3)) as pool:
        assert round(pool.server_offset_seconds() / 900) == 12
        futures = [pool.submit(lambda connection: (together.wait(), connection)[1]) for _ in range(3)]
        assert len({future.result() for future in futures}) == 3
    with pytest.raises(NotSent, match="closed"):
        pool.call(Connection.ping)


def test_a_wrong_password_is_tried_once(outside, endpoint):
    with closing(Pool(replace(endpoint, password="Wrong#123"), 4)) as pool:
        for _ in range(3):
            with pytest.raises(SignInRefused) as raised:
                pool.call(Connection.ping)
    assert calls(outside, "auth/answer") == 1
    assert "Wrong#123" not in f"{raised.value} {pool.endpoint}"


def test_a_403_at_the_first_step_is_a_refusal_too(outside, endpoint):
    outside.add_fault("mt5", "auth/start", "error_before", status=403)
    with pytest.raises(SignInRefused):
        Connection(endpoint).open()


def test_an_idle_login_without_a_trade_state_still_has_its_balance(outside, connection, login):
    post(connection, login, "12.50")
    outside.add_fault("mt5", "user/account/get", "retcode_before", retcode=13)
    funds = connection.account(login)
    assert (funds.balance, funds.margin_free, funds.margin) == (Decimal("12.50"), Decimal("12.50"), 0)


def test_a_batch_of_users_lacks_only_the_logins_that_do_not_exist(outside, connection, login):
    outside.add_fault("mt5", "user/get_batch", "retcode_before", retcode=13)
    assert [list(connection.users([login, "42"])) for _ in range(2)] == [[login], [login]]


def test_a_slow_handshake_is_not_taken_for_a_wrong_password(endpoint, monkeypatch):
    monkeypatch.setattr(wire, "HANDSHAKE_SECONDS", 0)
    with pytest.raises(NotSent) as raised:
        Connection(replace(endpoint, password="Wrong#123")).open()
    assert type(raised.value) is NotSent


def test_a_server_that_does_not_know_the_password_is_refused(outside, endpoint):
    outside.add_fault("mt5", "auth/answer", "retcode_before", retcode=0)
    with pytest.raises(SignInRefused, match="prove"):
        Connection(endpoint).open()


def test_tasks_fail_without_connecting_while_the_pool_backs_off(outside, endpoint, monkeypatch):
    monkeypatch.setattr(pool_module, "FIRST_BACK_OFF_SECONDS", 600)
    outside.add_fault("mt5", "auth/start", "error_before")
    with closing(Pool(endpoint, 4)) as pool:
        for _ in range(5):
            with pytest.raises(NotSent, match="503"):
                pool.call(Connection.ping)
    assert calls(outside, "auth/start") == 1


def test_a_pool_recovers_from_an_outage(outside, endpoint, login):
    with closing(Pool(endpoint, 2)) as pool:
        pool.call(Connection.ping)
        outside.switch("mt5", on=False)
        wait_until(lambda: isinstance(pool.submit(Connection.ping).exception(), NotSent))
        outside.switch("mt5", on=True)
        wait_until(lambda: pool.submit(Connection.ping).exception() is None)
        assert pool.call(lambda connection: post(connection, login)) == outside.deals()[0].ticket


def test_an_idle_pool_pings(outside, endpoint, monkeypatch):
    monkeypatch.setattr(pool_module, "PING_AFTER_SECONDS", 0.02)
    with closing(Pool(endpoint, 1)):
        wait_until(lambda: calls(outside, "test/access") >= 2)
    assert calls(outside, "auth/answer") == 1
