from decimal import Decimal

import pytest

from cashier.accounts.provisioning import ensure_accounts
from cashier.core.times import now
from models.accounts import Account, AccountType, Keeper
from models.audit import AuditEntry
from models.proposals import Proposal
from models.servers import Server
from models.users import StaffRole

LIST, SAVE = "/admin/forex/account", "Save the account"
LOGIN = {"login": "00123", "password": "Secret#99", "server": "Kasir-Plain"}


@pytest.fixture
def staff(world, sign_in, plain_server):
    return sign_in(world.staff)


def page_of(account):
    return f"{LIST}/{account.id}"


def test_a_blank_owner_stocks_the_pool_and_the_password_is_shown_nowhere(world, staff):
    response = staff.submit(f"{LIST}/new", SAVE, **LOGIN)
    (row,) = world.all(Account)
    assert (row.customer, row.login, row.password, row.balance, row.leverage) == (None, "00123", "Secret#99", 0, 1)
    assert "Secret#99" not in response.text + staff.visit(LIST).text + str([e.details for e in world.all(AuditEntry)])
    staff.submit(page_of(row), SAVE, leverage="1:500")
    assert (row.leverage, row.password) == (500, "Secret#99")


def test_the_trail_says_truly_whether_the_stored_password_changed(world, staff, stock_plain):
    row = stock_plain(1, AccountType.DEMO, customer=world.new_customer())
    staff.submit(page_of(row), SAVE, server="Kasir-Live")
    assert row.password == "Pool#123"
    staff.submit(page_of(row), SAVE, login="9")
    assert row.password is None
    edits = world.all(AuditEntry, AuditEntry.event == "account_edited")
    assert [entry.details["password_changed"] for entry in edits] == [False, True]


def test_staff_unbind_an_empty_account_on_its_page(world, staff, sandbox):
    world.deposit()
    staff.forge(f"{page_of(world.account)}/unbind", reason="Rupiah")
    assert "Withdraw the remaining" in staff.visit(page_of(world.account)).words
    sandbox.set_trading(int(world.account.login), profit=Decimal("-312.50"))
    world.change(world.account, due_at=now())
    world.run_jobs("balances")
    staff.submit(page_of(world.account), "Unbind the account", reason="Moving to rupiah")
    (entry,) = world.all(AuditEntry, AuditEntry.event == "account_unbound")
    assert (world.account.denomination, entry.actor) == (None, world.staff)


def test_a_second_account_or_a_used_login_gets_409(world, staff):
    again = staff.submit(f"{LIST}/new", SAVE, owner=world.customer.email.upper(), **LOGIN, expect=409)
    assert "already has a LIVE account" in again.words
    used = LOGIN | {"login": world.account.login, "server": "kasir-live"}
    assert "already in use" in staff.submit(f"{LIST}/new", SAVE, **used, expect=409).words


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("owner", "nobody@example.com"), ("owner", "x"), ("login", ""), ("login", "12a"), ("server", "")],
        ("server", "Kasir-Plian"),
        *[("password", ""), ("leverage", "lots"), ("balance", "-1"), ("balance", "5"), ("daily_cap", "1e999")],
    ],
)
def test_a_wrong_field_is_named_and_nothing_is_saved(world, staff, field, value):
    response = staff.submit(f"{LIST}/new", SAVE, **LOGIN | {field: value}, expect=422)
    assert response.page.select(f"#{field}-error")
    assert (world.all(Account), len(world.all(Server))) == ([], 2)


def test_saving_keeps_a_fractional_balance_exactly(world, staff, stock_plain):
    demo = stock_plain(1, AccountType.DEMO, balance=Decimal("10000.125"))
    staff.submit(page_of(demo), SAVE, leverage="200")
    assert demo.balance == Decimal("10000.125")
    staff.submit(page_of(demo), SAVE, balance="2.500,75")
    assert demo.balance == Decimal("2500.75")


def test_a_stale_form_keeps_money_that_moved_meanwhile(world, staff):
    account = world.new_account(keeper=Keeper.KASIR)
    opened = staff.visit(page_of(account))
    world.deposit(account=account)
    staff.submit(opened, SAVE, daily_cap="700")
    assert (account.balance, account.daily_cap, world.all(Proposal)) == (Decimal("312.50"), 700, [])


def test_a_stale_form_cannot_take_back_or_delete_a_login_claimed_meanwhile(world, staff, stock_plain):
    row = stock_plain(1)
    opened = staff.visit(page_of(row))
    ensure_accounts(world.new_customer())
    staff.submit(opened, SAVE, leverage="200", expect=409)
    staff.submit(opened, "Delete the account", reason="Spare", expect=409)
    assert (row.active, row.deleted_at) == (True, None)


def test_a_declined_or_unaffordable_adjustment_moves_nothing_and_says_so(world, staff, sign_in):
    account, colleague = world.new_account(keeper=Keeper.KASIR), sign_in(world.second_staff)
    world.deposit(account=account)
    staff.submit(f"{page_of(account)}/adjust?amount=1000", "Propose the adjustment", reason="A slip")
    colleague.submit("/admin/adjustments", "Decline")
    staff.submit(f"{page_of(account)}/adjust?direction=take&amount=312,50", "Propose the adjustment", reason="Take it")
    world.withdraw(300, account=account)
    colleague.submit("/admin/adjustments", "Confirm")
    world.run_jobs()
    words = colleague.visit("/admin/adjustments?show=decided").words
    assert "Declined" in words
    assert "held too little" in words
    assert account.balance == Decimal("12.50")


@pytest.mark.parametrize(
    "change",
    [{"owner": ""}, {"type": "DEMO"}, {"login": "42"}, {"mt": "4"}, {"rate_mode": "fixed", "fixed_rate": "10.000"}],
)
def test_a_bound_account_keeps_its_owner_type_login_and_rate_mode(world, staff, change):
    def stored_row():
        (row,) = world.all(Account, Account.id == world.account.id)
        names = set(Account.__table__.c.keys()) - {"due_at"}  # opening the page schedules a balance read
        return {name: getattr(row, name) for name in names}

    world.deposit()
    before = stored_row()
    staff.submit(page_of(world.account), SAVE, expect=409, **change)
    assert stored_row() == before


def test_a_login_changes_hands_only_with_a_new_password_and_no_deposit_behind_it(world, staff, stock_plain):
    account, other = stock_plain(1, customer=world.new_customer(), active=True), world.new_customer()
    staff.submit(page_of(account), SAVE, owner=other.email, expect=422)
    staff.submit(page_of(account), SAVE, owner=other.email, password="Fresh#123")
    assert account.customer == other
    world.start_deposit(account=account)
    staff.submit(page_of(account), SAVE, owner="", password="Fresh#456", expect=409)


def test_a_member_of_staff_cannot_be_given_an_account(world, staff):
    refused = staff.submit(f"{LIST}/new", SAVE, owner=world.second_staff.email, **LOGIN, expect=422)
    assert "belongs to a member of staff" in refused.words
    assert not world.all(Account)


def test_a_login_gets_no_owner_until_the_refill_has_created_it(world, staff, sandbox):
    world.change(world.server, live_pool_target=1, live_pool_group="real\\std", next_login=880_001)
    sandbox.add_fault("mt5", "user/add", "drop_request")
    world.run_jobs("pool_refill", rounds=1)
    (row,), customer = world.all(Account), world.new_customer()
    assert "still creating this login" in staff.submit(page_of(row), SAVE, owner=customer.email, expect=409).words
    world.run_until(lambda: row.keeper is Keeper.MT5, "pool_refill", "logins")
    staff.submit(page_of(row), SAVE, owner=customer.email)
    assert row.customer == customer


def test_a_login_given_by_hand_is_checked_and_takes_the_waiting_balance(world, staff, sandbox):
    account = ensure_accounts(world.new_customer())[AccountType.LIVE]
    world.deposit(account=account)
    (login,) = sandbox.add_logins(1, name="Contoh Satu")
    staff.submit(page_of(account), SAVE, login=login, server="Kasir-Live", password="Trader#123")
    assert not account.active
    world.run_jobs("logins", "operations")
    assert (account.keeper, account.active, sandbox.account(login).balance) == (Keeper.MT5, True, Decimal("312.50"))


def test_the_list_searches_filters_and_pages(world, staff, stock_plain):
    stock_plain(30)
    stock_plain(1, AccountType.DEMO, customer=world.new_customer(), active=True)

    def logins(query):
        return [link.text for link in staff.visit(f"{LIST}?{query}").page.select(f"tbody a[href^='{LIST}/']")]

    assert logins("q=703") == ["7031", "7030"]
    assert logins("q=TRADER") == logins("type=DEMO") == logins("status=active") == logins("holder=owned") == ["7031"]
    assert logins("q=%25") == logins(f"server={world.server.id}") == []
    assert len(logins(staff.visit(LIST).page.select_one("[rel=next]")["href"].partition("?")[2])) == 6
    staff.visit(f"{LIST}?server=x", expect=422)


def test_status_changes_singly_and_in_bulk_but_not_without_a_login(world, staff, stock_plain):
    first, second, waiting = stock_plain(1), stock_plain(1), world.new_account(keeper=Keeper.KASIR)
    response = staff.submit(f"{LIST}?type=LIVE", "Activate selected", ids=[first.id, second.id, waiting.id])
    assert (first.active, second.active, waiting.active, response.request.args["type"]) == (True, True, False, "LIVE")
    staff.submit(LIST, "Deactivate")
    assert (first.active, second.active) == (True, False)


def test_support_can_look_but_not_change(world, sign_in):
    client = sign_in(world.new_staff(StaffRole.SUPPORT))
    for path in (LIST, page_of(world.account), "/admin/forex/pool", "/admin/adjustments"):
        assert not client.visit(path).page.select("main form[method=post]")
    for path in (page_of(world.account), f"{page_of(world.account)}/delete", f"{LIST}/status", "/admin/forex/pool"):
        client.forge(path, expect=403)
