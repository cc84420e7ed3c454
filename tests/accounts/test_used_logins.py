"""A login that a customer has had is never stock again, and stock on a connected server really works."""

import io

import pytest

from cashier.account_admin import pool_import
from cashier.accounts import used_logins
from cashier.accounts.provisioning import ensure_accounts
from models.accounts import Account, AccountType, Problem
from models.audit import AuditEntry, Event

LIST, SAVE = "/admin/forex/account", "Save the account"


@pytest.fixture
def staff(world, sign_in):
    return sign_in(world.staff)


@pytest.fixture
def first(world, stock_plain):
    """The DEMO login 7001, claimed from the pool."""
    stock_plain(1, AccountType.DEMO)
    return ensure_accounts(world.new_customer())[AccountType.DEMO]


@pytest.fixture(params=["replace", "delete", "remove the owner"])
def given_up(request, first, staff):
    page = f"{LIST}/{first.id}"
    if request.param == "delete":
        staff.submit(page, "Delete the account", reason="Closed")
    else:
        staff.submit(page, SAVE, **{"login": "9"} if request.param == "replace" else {"owner": ""})


def login_of_a_stranger(world):
    return ensure_accounts(world.new_customer())[AccountType.DEMO].login


@pytest.mark.parametrize("spelling", ["7001", "007001"])
def test_no_path_returns_a_used_login_to_stock(world, staff, plain_server, given_up, spelling):
    file = io.BytesIO(f"Login,Server,Password,Type\n{spelling},kasir-plain,Pool#123,DEMO\n".encode())
    assert pool_import.load(pool_import.preview(file), world.staff) == 0
    fields = {"login": spelling, "server": "Kasir-Plain", "password": "Pool#123", "type": "DEMO"}
    staff.submit(f"{LIST}/new", SAVE, **fields, expect=409)
    assert login_of_a_stranger(world) is None


def test_the_database_keeps_a_used_login_out_of_stock_whatever_inserts_it(world, staff, first, plain_server):
    staff.submit(f"{LIST}/{first.id}", SAVE, login="9")
    row = world.add(Account(type=AccountType.DEMO, server=plain_server, login="7001", password="x", mt_version=5))
    world.change(row, problem=None)
    assert login_of_a_stranger(world) is None
    assert row.problem is Problem.USED_BEFORE


def test_the_refill_skips_a_number_that_a_customer_had(world, mt5_row):
    row = mt5_row(world.new_customer())
    used = int(row.login)
    world.change(row, login="9")
    world.change(world.server, live_pool_target=1, live_pool_group="real\\std", next_login=used)
    world.run_jobs("pool_refill", rounds=1)
    assert [each.login for each in world.all(Account, Account.customer_id.is_(None))] == [str(used + 1)]


def test_only_its_own_former_owner_may_be_given_a_used_login(world, staff, first):
    staff.submit(f"{LIST}/{first.id}", SAVE, login="9")
    owners, stranger = used_logins.owners_of(["07001"]), world.new_customer()
    asked = (first.customer_id, stranger.id, None)
    assert [used_logins.may_give(owners, "Kasir-Plain", "07001", each) for each in asked] == [True, False, False]
    assert used_logins.may_give(owners, "Kasir-Live", "7001", None)


def test_giving_a_used_login_to_another_customer_takes_two_and_is_on_both_trails(world, staff, first, confirm_all):
    former, stranger = first.customer, world.new_customer()
    staff.submit(f"{LIST}/{first.id}", SAVE, owner=stranger.email, password="Fresh#123")
    staff.submit(LIST, "Activate selected", ids=[first.id])
    staff.submit(f"{LIST}/{first.id}", SAVE, status="active")
    assert (first.active, first.problem) == (False, Problem.UNCONFIRMED)
    confirm_all()
    assert (first.active, first.problem, world.open_items()) == (True, None, [])
    edits = world.all(AuditEntry, AuditEntry.event == Event.ACCOUNT_EDITED)
    assert {each.customer_id for each in edits if "customer_id" in each.details["changes"]} == {former.id, stranger.id}


def test_removing_an_owner_is_on_that_customers_trail(world, staff, first):
    former_id = first.customer_id
    staff.submit(f"{LIST}/{first.id}", SAVE, owner="")
    (entry,) = world.all(AuditEntry, AuditEntry.event == Event.ACCOUNT_EDITED)
    assert (entry.customer_id, entry.details["changes"]["customer_id"]) == (former_id, [former_id, None])


@pytest.mark.parametrize(
    ("account_type", "on_server", "problem"),
    [
        (AccountType.LIVE, {"password": "Other#456"}, Problem.WRONG_PASSWORD),
        (AccountType.DEMO, {"password": "Other#456", "group": "demo\\std"}, Problem.WRONG_PASSWORD),
        (AccountType.DEMO, {"group": "real\\std"}, Problem.REAL_GROUP),
    ],
)
def test_unusable_stock_is_not_handed_out(world, mt5_row, account_type, on_server, problem):
    row = mt5_row(None, account_type, **on_server)
    world.run_jobs("logins")
    assert ensure_accounts(world.new_customer())[account_type].login is None
    assert row.problem is problem


def test_a_corrected_password_puts_the_login_in_stock(world, staff, mt5_row):
    row = mt5_row(password="Other#456")
    world.run_jobs("logins")
    staff.submit(f"{LIST}/{row.id}", SAVE, password="Other#456")
    world.run_jobs("logins")
    assert ensure_accounts(world.new_customer())[AccountType.LIVE].password == "Other#456"


def test_a_wrong_password_typed_over_checked_stock_takes_it_out(world, staff, mt5_row):
    row = mt5_row()
    world.run_jobs("logins")
    staff.submit(f"{LIST}/{row.id}", SAVE, password="Slip#456")
    world.run_jobs("logins")
    assert row.problem is Problem.WRONG_PASSWORD
