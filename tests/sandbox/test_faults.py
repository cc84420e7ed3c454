import time

import pytest

from sandbox.control import SandboxError


@pytest.fixture
def deposit(standins):
    return {"login": standins.add_logins(1)[0], "type": 2, "balance": 5}


@pytest.mark.parametrize(("effect", "deals"), [("drop_reply", 1), ("drop_request", 0)])
def test_a_dropped_connection_does_not_say_whether_the_deal_was_booked(standins, manager, deposit, effect, deals):
    standins.add_fault("mt5", "/trade/balance", effect)
    with pytest.raises(ConnectionError):
        manager("trade/balance", **deposit)
    assert len(standins.deals()) == deals


@pytest.mark.parametrize(
    ("effect", "reply", "deals"),
    [
        ("rate_limit", 429, 0),
        ("error_before", 503, 0),
        ("error_after", 503, 1),
        ("html_after", 503, 1),
        ("retcode_before", {"retcode": "10012 Error"}, 0),
        ("retcode_after", {"retcode": "10012 Error"}, 1),
    ],
)
def test_a_false_reply_comes_once_before_or_after_acting(standins, manager, deposit, effect, reply, deals):
    standins.add_fault("mt5", "/trade/balance", effect)
    assert manager("trade/balance", **deposit) == reply
    assert len(standins.deals()) == deals
    assert manager("trade/balance", **deposit)["retcode"] == "0 Done"


@pytest.mark.parametrize(("effect", "deals_while_held"), [("hold_reply", 1), ("hold_request", 0)])
def test_a_held_request_waits_for_its_release(standins, manager, deposit, effect, deals_while_held):
    standins.add_fault("mt5", "/trade/balance", effect)
    manager.send("trade/balance", **deposit)
    assert standins.wait_until_held()[0].query["balance"] == "5"
    assert len(standins.deals()) == deals_while_held
    standins.release()
    assert manager.receive()["retcode"] == "0 Done"
    assert len(standins.deals()) == 1


def test_a_request_can_be_booked_after_its_connection_has_gone(standins, manager, deposit):
    standins.add_fault("mt5", "/trade/balance", "act_late", seconds=0.2)
    with pytest.raises(ConnectionError):
        manager("trade/balance", **deposit)
    for _ in range(400):
        if standins.deals():
            break
        time.sleep(0.05)
    assert len(standins.deals()) == 1


def test_a_seed_repeats_its_faults(standins, manager):
    def run():
        standins.clear_faults()
        standins.add_fault("mt5", "*", "error_before", probability=0.5, seed=7)
        return [manager("test/access") == 503 for _ in range(30)]

    first = run()
    assert set(first) == {True, False}
    assert run() == first


def test_an_outage_touches_only_its_own_system(standins, manager, call):
    standins.switch("midtrans", on=False)
    standins.switch("mt5", on=False)
    assert [call(path).status_code for path in ("/iris/api/v1/balance", "/xendit/balance")] == [503, 200]
    with pytest.raises(ConnectionError):
        manager("test/access")


@pytest.mark.parametrize(("effect", "statuses"), [("lose_webhook", []), ("repeat_webhook", [200, 200])])
def test_a_webhook_can_be_lost_or_repeated(standins, listener, xendit_order, effect, statuses):
    standins.add_fault("xendit", "*", effect)
    xendit_order()
    assert standins.pay("dep-1").webhook_statuses == statuses
    assert listener.heard.qsize() == len(statuses)


def test_a_refused_webhook_is_sent_again(standins, listener, xendit_order):
    standins.configure(webhook_retry_seconds=[0])
    listener.statuses.append(503)
    xendit_order()
    assert standins.pay("dep-1").webhook_statuses == [503]
    assert listener.next().body == listener.next().body


def test_a_mistyped_setting_is_named(standins):
    with pytest.raises(SandboxError, match="no setting called latency"):
        standins.configure(latency=1)
