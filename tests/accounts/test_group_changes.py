"""A dealer moves an owned login to a group in which its numbers are worth something else."""

import threading
from decimal import Decimal

import pytest

from cashier.accounts import login_checks
from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.withdrawals import approval, requests
from models.accounts import Blocker
from models.alarms import Alarm, AlarmKind
from models.deposits import DepositState
from models.policy import FIAT_USD
from models.reviews import ReviewKind
from models.servers import Group
from models.withdrawals import WithdrawalState
from tests.support.world import wait_until

CENT, STANDARD = "real\\cent", "real\\std"


@pytest.fixture
def cent(world):
    return world.add(Group(server_id=world.server.id, name=CENT, denomination=FIAT_USD, multiplier=100))


def move(world, group):
    world.sandbox.set_group(int(world.account.login), group)


def amounts(world):
    return [deal.amount for deal in world.deals()]


def group_alarms(world):
    return world.all(Alarm, Alarm.kind == AlarmKind.GROUP_CHANGED, Alarm.cleared_at.is_(None))


def read_again(world):
    login_checks.check_again(world.account.id)
    world.run_jobs("balances", rounds=1)


@pytest.mark.parametrize("group", [CENT, "real\\idr", "demo\\std"])
def test_a_withdrawal_from_a_moved_login_waits_under_an_alarm_until_it_is_moved_back(world, cent, group):
    world.deposit(32_000_000)
    move(world, group)
    withdrawal = world.withdraw(1900)
    assert (withdrawal.state, amounts(world)) == (WithdrawalState.REQUESTED, [2000])
    assert [item.kind for item in world.open_items()] == [ReviewKind.GROUP_CHANGED]
    assert len(group_alarms(world)) == 1
    with pytest.raises(Refused, match="under review"):
        world.start_deposit()

    move(world, STANDARD)
    world.run_until(lambda: withdrawal.state is WithdrawalState.HELD, "balances", "operations")
    assert (amounts(world), world.open_items(), group_alarms(world)) == ([2000, -1900], [], [])


def test_two_people_accept_the_new_group_and_the_waiting_credit_is_booked_in_cents(world, cent, sign_in, confirm_all):
    world.deposit(1_600_000)
    deposit = world.start_deposit(3_200_000)
    move(world, CENT)
    world.pay(deposit.reference)
    world.run_jobs()
    assert (deposit.state, amounts(world)) == (DepositState.PAID, [100])

    staff = sign_in(world.staff)
    staff.submit(f"/admin/review/{world.open_items()[0].id}", "Accept the new group", reason="The customer asked")
    assert "USD 100.00 → USD 1.00" in " ".join(staff.visit("/admin/proposals").words.split())
    confirm_all(world.staff)
    world.run_until(lambda: True)
    assert amounts(world) == [100]
    confirm_all()
    world.run_jobs()
    assert (deposit.state, amounts(world), world.account.group) == (DepositState.CREDITED, [100, 20_000], cent)
    assert (world.open_items(), world.account.blocker) == ([], None)


def test_a_group_in_another_currency_cannot_be_accepted(world, sign_in):
    world.add(Group(server_id=world.server.id, name="real\\idr", denomination="FIAT IDR", multiplier=1))
    world.deposit()
    move(world, "real\\idr")
    read_again(world)
    staff, page = sign_in(world.staff), f"/admin/forex/account/{world.account.id}"
    assert "Have the login moved back" in staff.visit(page).words
    staff.forge(f"{page}/accept-group", reason="Anyway")
    assert "No proposals here" in staff.visit("/admin/proposals").words


def test_a_move_to_a_group_of_the_same_value_is_followed(world):
    vip = world.add(Group(server_id=world.server.id, name="real\\vip", denomination=FIAT_USD, multiplier=1))
    world.deposit()
    move(world, vip.name)
    assert world.withdraw(100).state is WithdrawalState.HELD
    read_again(world)
    assert (world.account.group, world.account.mt5_balance, world.open_items()) == (vip, Decimal("212.50"), [])


def test_a_moved_logins_cents_are_never_shown_as_dollars(world, cent, sign_in):
    world.deposit()
    move(world, CENT)
    world.sandbox.set_trading(int(world.account.login), profit=90_000)
    read_again(world)
    words = sign_in(world.customer).visit("/forex/dashboard").words
    assert (world.account.mt5_balance, world.account.blocker) == (None, Blocker.GROUP)
    assert "under review" in words


def test_one_moved_login_holds_up_no_other_in_its_batch(world, cent):
    other = world.new_account()
    deposits = [world.start_deposit(), world.start_deposit(account=other)]
    move(world, CENT)
    for deposit in deposits:
        world.pay(deposit.reference)
    world.run_jobs()
    assert [deposit.state for deposit in deposits] == [DepositState.PAID, DepositState.CREDITED]


def test_no_deal_is_sent_while_the_group_cannot_be_read(world, sandbox):
    faults = [
        sandbox.add_fault("mt5", path, "retcode_before", retcode=8, count=1000)
        for path in ("user/get_batch", "user/get")
    ]
    deposit = world.deposit()
    assert (deposit.state, amounts(world)) == (DepositState.PAID, [])
    for fault in faults:
        sandbox.clear_faults(fault)
    world.run_until(lambda: deposit.state is DepositState.CREDITED)


@pytest.mark.parametrize("retcode", [13, 8])
def test_without_the_batch_call_each_login_is_read_once_and_a_moved_one_still_waits(world, cent, sandbox, retcode):
    def single_reads():
        return sum(count for call, count in sandbox.counts().calls.items() if call.endswith("/user/get"))

    deposits = [world.start_deposit(), *(world.start_deposit(account=world.new_account()) for _ in range(3))]
    move(world, CENT)
    for deposit in deposits:
        world.pay(deposit.reference)
    sandbox.add_fault("mt5", "user/get_batch", "retcode_before", retcode=retcode, count=1000)
    before = single_reads()
    world.run_jobs("payments", "operations", rounds=1)
    assert [deposit.state for deposit in deposits] == [DepositState.PAID, *[DepositState.CREDITED] * 3]
    assert single_reads() - before == 4


def in_background(world):
    def run():
        with world.app.app_context():
            world.run_jobs("operations", rounds=1)

    thread = threading.Thread(target=run)
    thread.start()
    return thread


def test_the_group_is_read_while_the_history_is_searched(world, sandbox):
    world.pay(world.start_deposit().reference)
    world.run_jobs("payments")
    for path in ("user/get", "deal/get_batch"):
        sandbox.add_fault("mt5", path, "hold_request")
    worker = in_background(world)
    wait_until(lambda: len(sandbox.held()) == 2, timeout_seconds=10)  # neither waits for the other's answer
    sandbox.release()
    worker.join()
    assert amounts(world) == [Decimal("312.50")]


def test_a_move_between_the_read_and_the_deal_stops_the_payout_even_after_a_move_back(world, cent, sandbox):
    world.deposit(32_000_000)
    destination = world.new_destination(world.customer)
    withdrawal = requests.request(
        world.customer, requests.Ask(world.account.id, Decimal(1900), destination.id), new_token()
    )
    sandbox.add_fault("mt5", "trade/balance", "hold_request")
    worker = in_background(world)
    wait_until(sandbox.held)
    move(world, CENT)
    sandbox.release()
    worker.join()
    move(world, STANDARD)
    read_again(world)
    (item,) = world.open_items()
    assert (withdrawal.state, item.evidence["deals_in_doubt"]) == (WithdrawalState.HELD, [withdrawal.reference])
    with pytest.raises(Refused, match="under review"):
        approval.approve(withdrawal.id, world.staff)


def test_the_first_read_after_an_upgrade_finds_a_move_and_stops_an_unpaid_withdrawal(world, cent, sign_in):
    world.deposit(32_000_000)
    withdrawal = world.withdraw(1900)
    move(world, CENT)
    world.run_jobs("login_owners", rounds=1)
    (item,) = world.open_items()
    assert withdrawal.reference in sign_in(world.staff).visit(f"/admin/review/{item.id}").words
    with pytest.raises(Refused, match="under review"):
        approval.approve(withdrawal.id, world.staff)
