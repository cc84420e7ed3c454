import time
from decimal import Decimal

import pytest

from sandbox.mt5.api import proof
from tests.support.sandbox import running_sandbox

ALWAYS = {"from": 0, "to": 4_000_000_000}
NEW_USER = {"group": "real\\\\cent", "name": "Contoh Satu", "leverage": 100}
PASSWORDS = {"PassMain": "Main#1234", "PassInvestor": "Look#1234"}


@pytest.fixture
def login(standins):
    return standins.add_logins(1, balance=100)[0]


def post(manager, login, amount, comment="DEP:1"):
    return manager("trade/balance", login=login, type=2, balance=amount, comment=comment, check_margin=1)


@pytest.mark.parametrize(
    ("password", "challenge", "answer"),
    [
        ("Password1", "73007dc7184747ce0f7c98516ef1c851", "77fe51827f7fa69dd80fbec9aa33f1bb"),
        ("Kasir#2025é", "000102030405060708090a0b0c0d0e0f", "f0483ff78fb393d57fd6970a36c09727"),
    ],
)
def test_the_handshake_matches_known_vectors(password, challenge, answer):
    assert proof(password, bytes.fromhex(challenge)) == answer


def test_the_server_proves_itself_with_the_vendors_vector(connect_to_mt5):
    assert connect_to_mt5().sign_in()["cli_rand_answer"] == "1732021b1b332f51660b2b315eed3a35"


def test_a_sign_in_belongs_to_its_connection(manager, connect_to_mt5, standins):
    other = connect_to_mt5()
    assert other("test/access") == 403
    assert other.sign_in("wrong") == 403
    assert manager("test/access") == {"retcode": "0 Done"}
    assert (standins.counts().mt5_connections, standins.counts().mt5_sign_ins) == (2, 1)


def test_a_silent_connection_is_dropped(connect_to_mt5):
    with running_sandbox("--mt5-idle-seconds", 0.1) as quick:
        client = connect_to_mt5(quick.url)
        assert client("test/access") == 403
        assert client.connection.sock.recv(1) == b""


def test_a_repeated_call_books_twice_and_long_comments_are_cut(manager, login, standins):
    tickets = {post(manager, login, "1.50", "x" * 40)["answer"]["Ticket"] for _ in range(2)}
    deals = manager("deal/get_batch", login=login, **ALWAYS)["answer"]
    assert {deal["Deal"] for deal in deals} == tickets
    assert [(deal["Profit"], deal["Comment"]) for deal in deals] == [("1.50", "x" * 31)] * 2
    assert standins.account(login).balance == Decimal(103)


@pytest.mark.parametrize(
    ("amount", "code"),
    [("-40.00", 0), ("-40.01", 10019), ("1000000000.01", 4005), ("0", 3), ("1.001", 3), ("NaN", 3), ("1e2", 3)],
)
def test_a_balance_call_is_checked_against_free_margin_and_limits(manager, login, standins, amount, code):
    standins.set_trading(login, margin=50, floating=-10)
    assert post(manager, login, amount)["retcode"].split()[0] == str(code)
    assert len(standins.deals()) == (code == 0)


def test_a_window_that_ends_at_utc_now_misses_a_fresh_deal(manager, login):
    post(manager, login, 5)
    server_now = int(manager("time/server")["answer"]["Time"].split()[0])
    assert manager("deal/get_total", login=login, **ALWAYS | {"to": int(time.time())})["answer"] == {"Total": "0"}
    assert manager("deal/get_total", login=login, **ALWAYS | {"to": server_now})["answer"] == {"Total": "1"}


def test_lagging_history_hides_a_booked_deal(manager, login, standins):
    standins.configure(mt5_history_lag_seconds=600, mt5_lower_case_keys=True)
    ticket = post(manager, login, 5)["answer"]["ticket"]
    assert manager("deal/get_batch", login=login, **ALWAYS)["answer"] == []
    assert [deal.ticket for deal in standins.deals()] == [int(ticket)]


def test_deals_are_found_by_group_ticket_and_page(manager, login, standins):
    [demo_login] = standins.add_logins(1, group="demo\\std")
    real, demo = standins.add_deal(login, 1), standins.add_deal(demo_login, 2)

    def tickets(command, **query):
        return [int(deal["Deal"]) for deal in manager(command, **query)["answer"]]

    assert tickets("deal/get_batch", group="*,!demo\\*", **ALWAYS) == [real.ticket]
    assert tickets("deal/get_batch", ticket=f"{demo.ticket},1") == [demo.ticket]
    assert tickets("deal/get_page", login=login, offset=1, total=100, **ALWAYS) == []
    standins.delete_deal(real.ticket)
    assert tickets("deal/get_batch", login=f"{login},{demo_login}", **ALWAYS) == [demo.ticket]


def test_a_user_is_added_once_and_its_password_can_change(manager):
    assert manager("user/add", PASSWORDS | {"PassMain": "weak"}, **NEW_USER)["retcode"].startswith("3006")
    assert manager("user/add", PASSWORDS, login=77, **NEW_USER)["answer"]["Group"] == "real\\cent"
    assert manager("user/add", PASSWORDS, login=77, **NEW_USER)["retcode"].startswith("3004")
    new = {"Login": "77", "Type": "main", "Password": "Next#1234"}
    assert manager("user/check_password", new)["retcode"].startswith("3006")
    manager("user/change_password", new)
    assert manager("user/check_password", new)["retcode"] == "0 Done"
    assert manager("group/get", group="real\\cent")["answer"]["Currency"] == "USC"


def test_the_tick_follows_the_set_rate(manager, standins):
    standins.set_rate(17_000)
    [tick] = manager("tick/last", symbol="USDIDR", trans_id=0)["answer"]
    assert (tick["Bid"], tick["Ask"]) == ("16995.00", "17005.00")
