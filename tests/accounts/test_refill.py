import time
from decimal import Decimal

import pytest

from cashier.accounts import login_checks, pool_stock, practice_money
from cashier.accounts.provisioning import ensure_accounts
from cashier.core.times import now
from cashier.gateways.mt5 import Connection, Mt5Group
from cashier.providers.mt5_servers import pool_for
from models.accounts import Account, AccountType
from models.alarms import Alarm, AlarmKind
from models.ledger import Entry

FIRST = 880_001


def refill_alarms(world):
    standing = world.all(Alarm, Alarm.kind == AlarmKind.POOL_REFILL_FAILED, Alarm.cleared_at.is_(None))
    return [alarm.evidence for alarm in standing]


def want_demo_logins(world, target=1, group="demo\\std"):
    world.change(world.server, demo_pool_target=target, demo_pool_group=group, next_login=FIRST)


@pytest.mark.parametrize("fault", ["drop_reply", "drop_request"])
def test_refill_reaches_its_target_despite_a_lost_call_and_a_taken_login(world, sandbox, fault):
    sandbox.add_logins([880_002])
    targets = {"live_pool_target": 3, "live_pool_group": "real\\std", "next_login": 880_001}
    world.change(world.server, **targets)
    sandbox.add_fault("mt5", "user/add", fault)
    world.run_until(lambda: pool_stock.levels()[1].in_stock == 3, "pool_refill", "logins")
    world.run_jobs("pool_refill")
    on_server = {str(each.login): each.password for each in sandbox.accounts() if each.login != 880_002}
    assert {row.login: row.password for row in world.all(Account)} == on_server
    assert sorted(on_server) == ["880001", "880003", "880004"]


def test_a_refused_refill_sounds_an_alarm_and_uses_up_no_logins(world):
    want_demo_logins(world, 5, "demo\\missing")
    world.run_jobs("pool_refill", "logins")
    assert refill_alarms(world) == [{"retcode": 8}]
    assert (world.server.next_login, pool_stock.levels()[0].in_stock) == (880_002, 0)


def test_a_new_demo_login_has_practice_money_and_a_new_live_one_has_none(world, sandbox, sign_in):
    want_demo_logins(world)
    world.change(world.server, live_pool_target=1, live_pool_group="real\\std")
    world.run_jobs("pool_refill", "logins")
    customer = world.new_customer()
    demo, live = map(ensure_accounts(customer).get, (AccountType.DEMO, AccountType.LIVE))
    assert [sandbox.account(int(each.login)).balance for each in (demo, live)] == [10_000, 0]
    assert "10,000.00" in sign_in(customer).visit("/forex/dashboard").page.select_one("#demo").text
    assert not world.all(Entry)


def test_a_demo_login_in_a_real_group_gets_no_money_and_is_not_stock(world, sandbox):
    want_demo_logins(world, group="real\\std")
    world.run_jobs("pool_refill", "logins")
    assert (pool_stock.levels()[0].in_stock, world.all(Account)[0].balance, sandbox.deals()) == (0, 0, [])


@pytest.mark.parametrize("group", ["Demo\\std", "real\\demo", "demo\\unknown"])
def test_a_group_that_only_looks_like_a_demo_one_gets_no_money(world, sandbox, monkeypatch, group):
    (login,) = sandbox.add_logins(1, group=group)
    if group != "demo\\unknown":  # the sandbox has no such groups, so answer as for a dollar one
        monkeypatch.setattr(Connection, "group", lambda *_: Mt5Group("USD", 2))
    given = pool_for(world.server.id).call(lambda mt5: practice_money.give(mt5, str(login), time.monotonic() + 60))
    assert (given, sandbox.deals()) == (0, [])


@pytest.mark.parametrize("fault", ["drop_request", "drop_reply", "retcode_after"])
def test_an_unanswered_posting_waits_out_the_quiet_period_and_is_booked_once(world, sandbox, fault):
    want_demo_logins(world)
    sandbox.add_fault("mt5", "trade/balance", fault)
    world.run_jobs("pool_refill", rounds=1)
    (row,), deals = world.all(Account), sandbox.deals()
    login_checks.check_again(row.id)
    world.run_jobs("pool_refill", "logins")
    assert (row.to_create, pool_stock.levels()[0].in_stock, sandbox.deals()) == (True, 0, deals)

    world.change(row, check_due_at=now())
    world.run_until(lambda: pool_stock.levels()[0].in_stock == 1, "pool_refill", "logins")
    assert ([deal.amount for deal in sandbox.deals()], row.balance) == ([Decimal(10_000)], 10_000)


def test_a_refused_posting_sounds_an_alarm_and_is_tried_again_without_waiting(world, sandbox):
    want_demo_logins(world)
    sandbox.add_fault("mt5", "trade/balance", "retcode_before", retcode=8)
    world.run_jobs("pool_refill", "logins", rounds=1)
    assert (refill_alarms(world), pool_stock.levels()[0].in_stock) == ([{"retcode": 8}], 0)
    world.run_jobs("pool_refill", "logins")
    assert (refill_alarms(world), sandbox.account(FIRST).balance, len(sandbox.accounts())) == ([], 10_000, 1)
