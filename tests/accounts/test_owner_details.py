"""What MT5 is told about a login's owner, and what stopping an account stops."""

from decimal import Decimal

import pytest

from cashier.account_admin import editing
from cashier.accounts.provisioning import ensure_accounts
from cashier.core.errors import Refused
from cashier.withdrawals import approval, caps
from models.accounts import AccountType, Keeper, Problem
from models.alarms import Alarm, AlarmKind
from models.deposits import DepositState
from models.reviews import ReviewKind
from models.servers import Group
from models.withdrawals import WithdrawalState


def on_server(world, account):
    world.run_jobs("login_owners")
    return world.sandbox.account(int(account.login))


def delete(world, staff, account):
    page = f"/admin/forex/account/{account.id}"
    staff.visit(page)
    world.run_jobs("balances")
    staff.submit(page, "Delete the account", reason="Closed")


def test_mt5_learns_the_owner_and_follows_each_change(world, mt5_row):
    mt5_row(name="Kasir")
    mt5_row(None, AccountType.DEMO, group="demo\\std", name="Kasir")
    world.run_jobs("logins")
    customer = world.new_customer(verified=False)
    accounts = ensure_accounts(customer).values()

    def details():
        return {(each.name, each.email, each.phone, each.rights) for each in (on_server(world, a) for a in accounts)}

    assert details() == {("Kasir", customer.email, "", 0x163)}
    world.change(customer, legal_name="Contoh O'Tiga | Émas", phone="+6281234567890")
    assert details() == {("Contoh O'Tiga | Émas", customer.email, "+6281234567890", 0x163)}
    world.change(customer, email="new@example.com")
    assert details() == {("Contoh O'Tiga | Émas", "new@example.com", "+6281234567890", 0x163)}


def test_a_refused_update_sounds_an_alarm_and_is_tried_again(world, sandbox):
    sandbox.add_fault("mt5", "user/update", "retcode_before", retcode=8)
    assert on_server(world, world.account).name == "Demo Trader"
    (alarm,) = world.all(Alarm, Alarm.kind == AlarmKind.LOGIN_UPDATE_FAILED)
    world.make_all_due()
    assert on_server(world, world.account).name == "Contoh Satu"
    assert alarm.cleared_at


def test_a_real_login_typed_in_as_demo_is_neither_renamed_nor_disabled(world, mt5_row, sign_in):
    row = mt5_row(world.new_customer(), AccountType.DEMO, name="Orang Lain")
    assert on_server(world, row).name == "Orang Lain"
    assert row.problem is Problem.REAL_GROUP
    delete(world, sign_in(world.staff), row)
    assert on_server(world, row).rights == 0x163


def test_a_deleted_accounts_login_is_disabled_and_enabled_again_for_the_same_owner(world, sign_in):
    staff, old = sign_in(world.staff), world.account
    on_server(world, old)
    delete(world, staff, old)
    assert on_server(world, old).rights == 0x162
    fields = {"owner": old.customer.email, "login": old.login, "server": "Kasir-Live"}
    staff.submit("/admin/forex/account/new", "Save the account", **fields)
    world.run_jobs("logins")
    assert on_server(world, old).rights == 0x163


@pytest.mark.parametrize(("denomination", "cap"), [("FIAT USD", 100), ("FIAT IDR", 1_600_000)])
def test_a_replacement_keeps_the_caps_that_staff_set(world, sign_in, mt5_row, denomination, cap):
    staff = sign_in(world.staff)
    staff.submit(f"/admin/forex/account/{world.account.id}", "Save the account", daily_cap="100")
    delete(world, staff, world.account)
    mt5_row(group=world.add(Group(server_id=world.server.id, name="real\\new", denomination=denomination)).name)
    world.run_jobs("logins")
    replacement = ensure_accounts(world.customer)[AccountType.LIVE]
    assert replacement is not world.account
    assert caps.windows(replacement)[0].cap.amount == cap


def test_a_deactivated_account_neither_deposits_nor_withdraws_until_it_is_activated(world, sign_in):
    world.deposit()
    withdrawal, ordered = world.withdraw(100), world.start_deposit()
    editing.set_active([world.account.id], False, world.staff)
    for attempt in (
        world.start_deposit,
        lambda: world.withdraw(10),
        lambda: approval.approve(withdrawal.id, world.staff),
    ):
        with pytest.raises(Refused, match="deactivated"):
            attempt()
    world.pay(ordered.reference)
    world.run_jobs()
    (item,), staff = world.open_items(), sign_in(world.staff)
    assert (item.kind, ordered.state) == (ReviewKind.ACCOUNT_STOPPED, DepositState.REVIEW)
    staff.submit(f"/admin/review/{item.id}", "Credit what was received", reason="Paid", expect=409)
    assert "deactivated" in sign_in(world.customer).visit("/forex/dashboard").words

    editing.set_active([world.account.id], True, world.staff)
    staff.submit(f"/admin/review/{item.id}", "Credit what was received", reason="Paid")
    world.run_jobs()
    assert world.sandbox.account(int(world.account.login)).balance == 525


def test_an_approved_payout_waits_once_its_account_is_deactivated(world):
    world.deposit()
    withdrawal = world.withdraw(100)
    approval.approve(withdrawal.id, world.staff)
    editing.set_active([world.account.id], False, world.staff)
    world.run_jobs()
    assert (withdrawal.state, world.sandbox.payouts()) == (WithdrawalState.APPROVED, [])


def test_an_account_that_waits_for_a_login_stays_fundable(world):
    account = ensure_accounts(world.new_customer())[AccountType.LIVE]
    editing.set_active([account.id], False, world.staff)
    world.deposit(account=account)
    assert (account.active, account.keeper, account.balance) == (False, Keeper.KASIR, Decimal("312.50"))
