from decimal import Decimal

import pytest

from cashier.accounts import pool_stock
from cashier.accounts.provisioning import ensure_accounts
from models.accounts import AccountType, Keeper, LoginSource, Problem
from models.alarms import Alarm, AlarmKind
from models.mail import Mail
from models.policy import FIAT_IDR
from models.servers import Group
from models.users import StaffRole

DEPOSITED = Decimal("312.50")


def standing(world, kind):
    return world.all(Alarm, Alarm.kind == kind, Alarm.cleared_at.is_(None))


@pytest.fixture
def funded_before_credentials(world, mt5_row):
    """An account that took a deposit in the ledger, on a server that is connected afterwards."""

    def funded(**on_server):
        credentials = {name: getattr(world.server, name) for name in ("api_url", "manager_login", "manager_password")}
        world.change(world.server, **dict.fromkeys(credentials))
        account = mt5_row(world.new_customer(), **on_server)
        world.deposit(account=account)
        assert account.balance == DEPOSITED
        world.change(world.server, **credentials)
        return account

    return funded


def test_a_login_is_offered_only_once_checked_and_is_then_kept_by_mt5(world, mt5_row):
    row = mt5_row()
    assert (pool_stock.levels()[1].in_stock, pool_stock.unchecked()) == (0, 1)
    world.run_jobs("logins")
    live = ensure_accounts(world.new_customer())[AccountType.LIVE]
    assert (live.id, live.keeper, live.group, live.active) == (row.id, Keeper.MT5, world.group, True)


def test_a_demo_login_with_practice_money_passes_and_stays_with_kasir(world, mt5_row):
    row = mt5_row(account_type=AccountType.DEMO, group="demo\\std", balance=10_000)
    world.run_jobs("logins")
    assert (pool_stock.levels()[0].in_stock, row.keeper, row.balance) == (1, Keeper.KASIR, 0)


def test_unfit_logins_are_withheld_and_shown_with_their_reason(world, mt5_row, sign_in):
    rows = [mt5_row(balance=5), mt5_row(group="real\\cent"), mt5_row(group="demo\\std"), mt5_row(), mt5_row()]
    world.change(rows[3], login="999999")
    world.change(rows[4], login=f"0{rows[4].login}")
    world.run_jobs("logins", "pool_stock")
    problems = [Problem.NOT_EMPTY, Problem.UNKNOWN_GROUP, Problem.DEMO_GROUP, Problem.NOT_FOUND, Problem.LEADING_ZERO]
    assert [row.problem for row in rows] == problems
    assert pool_stock.levels()[1].in_stock == 0
    assert standing(world, AlarmKind.POOL_LOGIN_UNFIT)
    client = sign_in(world.staff)
    assert "Its group, real\\cent, is not configured" in client.visit("/admin/forex/pool").words

    world.add(Group(server_id=world.server.id, name="real\\cent", denomination="FIAT USD", multiplier=100))
    client.submit("/admin/forex/pool", "Check again")
    world.run_jobs("logins")
    assert pool_stock.levels()[1].in_stock == 1


def test_an_outage_does_not_make_a_login_unfit(world, mt5_row, sandbox):
    row = mt5_row()
    sandbox.add_fault("mt5", "user/get", "drop_reply")
    world.run_jobs("logins", rounds=1)
    assert (row.problem, row.checked_at) == (None, None)
    world.change(row, check_due_at=row.created_at)
    world.run_until(lambda: row.keeper is Keeper.MT5, "logins")


def imported(world, mt5_row, **on_server):
    row = mt5_row(world.new_customer(), name="Contoh Satu", **on_server)
    return world.change(row, login_source=LoginSource.TWO_PEOPLE)


def test_a_client_who_brings_money_in_mt5_is_handed_over_with_no_posting_or_mail(world, mt5_row):
    account = world.change(imported(world, mt5_row, balance=900), active=False)
    deals = world.deals(account)
    world.run_jobs("logins", "operations")
    assert (account.keeper, account.balance, account.active) == (Keeper.MT5, 0, False)
    assert world.deals(account) == deals
    assert not world.all(Mail, Mail.template == "account_ready")


def test_a_deposit_to_an_unchecked_login_waits_and_then_goes_to_mt5(world, mt5_row, sandbox):
    account = imported(world, mt5_row, balance=900)
    deposit = world.deposit(account=account)
    assert (deposit.state, account.balance) == ("paid", 0)
    world.run_jobs("logins", "operations")
    assert (deposit.state, sandbox.account(int(account.login)).balance) == ("credited", 900 + DEPOSITED)


def test_waiting_money_goes_to_the_ledger_if_the_server_loses_its_credentials(world, mt5_row):
    account = mt5_row(world.new_customer())
    world.deposit(account=account)
    world.change(world.server, api_url=None, manager_login=None, manager_password=None)
    world.run_jobs("pool_stock", "operations")
    assert (account.keeper, account.balance) == (Keeper.KASIR, DEPOSITED)


def test_a_server_that_gains_credentials_takes_over_the_ledger_balance(world, funded_before_credentials, sandbox):
    account = funded_before_credentials()
    withdrawal = world.withdraw(100, account=account)
    assert withdrawal.state == "requested"
    world.run_jobs("logins", "operations")
    assert (account.keeper, withdrawal.state) == (Keeper.MT5, "held")
    assert [deal.amount for deal in world.deals(account)] == [DEPOSITED, -100]


@pytest.mark.parametrize(("choice", "balance"), [("accept", 300), ("move", 300 + DEPOSITED)])
def test_two_balances_move_nothing_until_staff_choose(
    world, funded_before_credentials, sandbox, sign_in, choice, balance
):
    account = funded_before_credentials(balance=300)
    world.run_jobs("logins", "operations")
    withdrawal = world.withdraw(100, account=account)
    assert (account.keeper, withdrawal.state, account.balance) == (Keeper.KASIR, "requested", DEPOSITED)
    (alarm,) = standing(world, AlarmKind.KEEPER_CHANGE_BLOCKED)

    answer = {"choice": choice, "reason": "Compared the deals"}
    sign_in(world.new_staff(StaffRole.OPERATIONS)).forge(f"{alarm.link}/keeper", expect=403, **answer)
    client = sign_in(world.staff)
    page = client.visit(alarm.link)
    other_answer = answer | {"choice": "move" if choice == "accept" else "accept"}
    second = sign_in(world.second_staff)
    second.submit(alarm.link, "Hand the account to MT5", **other_answer)
    for _ in range(2):
        assert "Needs a second person" in client.submit(page, "Hand the account to MT5", **answer).words
    world.run_jobs("logins", "operations")
    assert account.keeper is Keeper.KASIR

    second.submit(alarm.link, "Hand the account to MT5", **answer)
    client.submit(page, "Hand the account to MT5", expect=409, **answer)
    world.run_jobs("logins", "operations")
    assert (account.keeper, sandbox.account(int(account.login)).balance) == (Keeper.MT5, balance - 100)
    assert not standing(world, AlarmKind.KEEPER_CHANGE_BLOCKED)


def test_a_login_in_another_currency_is_blocked_and_can_be_corrected(
    world, funded_before_credentials, sandbox, sign_in
):
    world.add(Group(server_id=world.server.id, name="real\\idr", denomination=FIAT_IDR))
    account = funded_before_credentials(group="real\\idr")
    world.run_jobs("logins", "operations")
    assert (account.problem, account.keeper, world.deals(account)) == (Problem.OTHER_DENOMINATION, Keeper.KASIR, [])
    (login,) = sandbox.add_logins(1, name="Contoh Satu")
    sign_in(world.staff).submit(f"/admin/forex/account/{account.id}", "Save the account", login=login)
    world.run_jobs("logins", "operations")
    assert (account.keeper, sandbox.account(login).balance) == (Keeper.MT5, DEPOSITED)
    assert not standing(world, AlarmKind.KEEPER_CHANGE_BLOCKED)


def test_customers_in_an_unknown_group_raise_one_alarm(world, mt5_row):
    for _ in range(3):
        mt5_row(world.new_customer(), group="real\\cent")
    world.run_jobs("logins", "pool_stock")
    assert [alarm.evidence["group"] for alarm in standing(world, AlarmKind.KEEPER_CHANGE_BLOCKED)] == ["real\\cent"]


def test_a_paid_deposit_that_waits_for_a_rate_keeps_its_account_out_of_another_currency(world, mt5_row):
    world.add(Group(server_id=world.server.id, name="real\\idr", denomination=FIAT_IDR))
    account = mt5_row(world.new_customer(), group="real\\idr")
    world.set_rate(None)
    deposit = world.deposit(account=account)
    assert (deposit.state, deposit.amount) == ("paid", None)
    world.run_jobs("logins")
    assert (account.problem, account.keeper) == (Problem.OTHER_DENOMINATION, Keeper.KASIR)
