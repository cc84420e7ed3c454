"""What the account editor leaves to two people: unlisted rates, high caps, doubtful logins and adjustments."""

from decimal import Decimal

import pytest

from cashier.accounts import keeper
from cashier.accounts.provisioning import ensure_accounts
from cashier.core.errors import Refused
from cashier.deposits import fixed_vas
from cashier.withdrawals import caps
from models.accounts import AccountType, Blocker, Keeper, LoginSource, Problem
from models.deposits import FixedVa
from models.ledger import Book
from models.policy import Denomination
from models.proposals import Proposal, ProposalKind, ProposalState
from models.reviews import ReviewKind
from models.servers import Group
from tests.support.proposals import waiting

SAVE = "Save the account"


@pytest.fixture
def staff(world, sign_in):
    return sign_in(world.staff)


@pytest.fixture
def empty(world):
    """A LIVE account that waits for a login."""
    return ensure_accounts(world.new_customer())[AccountType.LIVE]


def page_of(account):
    return f"/admin/forex/account/{account.id}"


def spaced(response):
    return " ".join(response.words.split())


# Rates


@pytest.mark.parametrize("typed", ["10", "1.000.000"])
def test_an_implausible_fixed_rate_is_refused(world, staff, empty, typed):
    refused = staff.submit(page_of(empty), SAVE, rate_mode="fixed", fixed_rate=typed, expect=422)
    assert "implausible" in refused.page.select_one("#fixed_rate-error").text
    assert (empty.fixed_rate, waiting(world)) == (None, [])


def test_a_listed_rate_takes_one_person_who_is_recorded(world, staff, empty):
    world.set_policy(listed_fixed_rates=[Decimal(10_000)])
    staff.submit(page_of(empty), SAVE, rate_mode="fixed", fixed_rate="10.000")
    assert (empty.fixed_rate, empty.set_up_by_id, waiting(world)) == (10_000, world.staff.id, [])


def test_an_unlisted_rate_takes_two(world, staff, empty, confirm_all):
    staff.submit(page_of(empty), SAVE, rate_mode="fixed", fixed_rate="12.000", leverage="200")
    confirm_all(world.staff)
    assert (empty.fixed_rate, empty.leverage) == (None, 200)
    assert "Floating → Rp 12,000" in spaced(staff.visit("/admin/proposals"))
    confirm_all()
    assert (empty.fixed_rate, empty.set_up_by_id) == (12_000, None)


def test_a_proposed_rate_lapses_once_money_has_bound_the_account(world, staff, empty, confirm_all):
    staff.submit(page_of(empty), SAVE, rate_mode="fixed", fixed_rate="40.000")
    world.deposit(account=empty)
    confirm_all()
    assert (empty.fixed_rate, world.all(Proposal)[0].state) == (None, ProposalState.LAPSED)


def test_revaluing_money_that_an_unbound_login_holds_takes_two(world, staff):
    account = world.new_account(fixed_rate=10_000)
    world.sandbox.add_deal(int(account.login), 5000)
    staff.visit(page_of(account))
    world.run_jobs("balances")
    staff.submit(page_of(account), SAVE, rate_mode="floating")
    assert (account.fixed_rate, len(waiting(world))) == (10_000, 1)


def test_revaluing_a_login_that_two_people_gave_unseen_takes_two(world, staff, empty, plain_server, confirm_all):
    world.change(empty, fixed_rate=10_000)
    staff.submit(page_of(empty), SAVE, login="55501", server="Kasir-Plain", password="Trader#123")
    confirm_all()
    staff.submit(page_of(empty), SAVE, rate_mode="floating")
    assert (empty.fixed_rate, len(waiting(world))) == (10_000, 1)


def test_a_rate_and_a_cap_that_two_people_gave_one_customer_do_not_pass_to_another(world, staff, empty, confirm_all):
    staff.submit(page_of(empty), SAVE, rate_mode="fixed", fixed_rate="40.000", daily_cap="1.000.000")
    confirm_all()
    accomplice = world.new_customer()
    staff.submit(page_of(empty), SAVE, owner=accomplice.email)
    assert (empty.customer, empty.fixed_rate, daily_cap(empty)) == (accomplice, None, 5000)
    assert {proposal.kind for proposal in waiting(world)} == {ProposalKind.FIXED_RATE, ProposalKind.CAPS}


@pytest.fixture
def yen(world):
    world.add(Denomination(code="FIAT JPY", places=0, enabled=True, daily_cap=10**6, monthly_cap=10**7))
    world.set_policy(listed_fixed_rates=[Decimal(10_000)])
    return world.add(Group(server_id=world.server.id, name="real\\jpy", denomination="FIAT JPY", multiplier=1))


def test_a_listed_rate_is_the_price_of_a_dollar_and_takes_two_for_another_currency(world, staff, yen):
    account = world.new_account(group=yen, mt5_balance=0)
    staff.submit(page_of(account), SAVE, rate_mode="fixed", fixed_rate="10.000")
    assert (account.fixed_rate, len(waiting(world))) == (None, 1)


def test_a_dollar_rate_does_not_follow_an_account_to_a_login_in_another_currency(world, staff, empty, yen):
    world.change(empty, fixed_rate=10_000)
    type_login(world, staff, empty, name="Contoh Satu", group=yen.name)
    assert (empty.group, empty.fixed_rate) == (yen, None)


def test_a_dollar_rate_does_not_follow_an_unused_login_that_a_dealer_moves_to_another_currency(world, staff, yen):
    account = world.new_account(fixed_rate=10_000)
    world.sandbox.set_group(int(account.login), yen.name)
    staff.visit(page_of(account))
    world.run_jobs("balances")
    assert (account.group, account.fixed_rate) == (yen, None)


@pytest.fixture
def mistyped(world):
    """Rp 1,000,000 was credited at 5,000 in place of 10,000."""
    account = world.new_account(fixed_rate=5000)
    world.deposit(1_000_000, account=account)
    return account


def propose_correction(staff, account, **fields):
    shown = staff.visit(f"{page_of(account)}/rate?fixed_rate=10.000")
    assert "Too much in the account USD 100.00" in spaced(shown)
    staff.submit(shown, "Propose the correction", reason="A typo", **fields)


def test_two_people_correct_a_bound_rate_with_its_balance_and_its_fixed_va(world, staff, mistyped, confirm_all):
    fixed_vas.open_for(mistyped.customer, mistyped.id, "va-bri")
    propose_correction(staff, mistyped)
    assert mistyped.fixed_rate == 5000
    confirm_all()
    with pytest.raises(Refused, match="under review"):  # the wrong balance is still there
        world.withdraw(200, account=mistyped)
    world.run_jobs()
    world.pay(world.all(FixedVa)[0].reference, 500_000)
    world.run_jobs()
    assert [deal.amount for deal in world.deals(mistyped)] == [200, -100, 50]
    assert (mistyped.fixed_rate, mistyped.blocker, world.open_items()) == (10_000, None, [])


def test_a_correction_lapses_if_more_money_has_moved_at_the_wrong_rate(world, staff, mistyped, confirm_all):
    propose_correction(staff, mistyped)
    world.deposit(20_000_000, account=mistyped)  # USD 2,000 too much, which the proposed debit would leave there
    assert "has lapsed" in confirm_all()
    assert mistyped.fixed_rate == 5000


def test_the_account_stays_blocked_if_the_corrections_debit_is_refused(world, staff, mistyped, confirm_all):
    propose_correction(staff, mistyped)
    world.sandbox.set_trading(int(mistyped.login), profit=-130)
    confirm_all()
    world.run_jobs()
    assert mistyped.blocker is Blocker.RATE
    again = f"{page_of(mistyped)}/rate?fixed_rate=10000"
    staff.submit(again, "Propose the correction", direction="take", amount="70", reason="What is left")
    confirm_all()
    world.run_jobs()
    assert (mistyped.blocker, world.sandbox.account(int(mistyped.login)).balance) == (None, 0)


def test_a_rate_is_not_corrected_under_a_waiting_withdrawal_or_to_an_implausible_one(world, staff, mistyped):
    staff.visit(f"{page_of(mistyped)}/rate?fixed_rate=10", expect=422)
    world.withdraw(50, account=mistyped)
    page = f"{page_of(mistyped)}/rate?fixed_rate=10000"
    assert "Reject" in staff.visit(page).words
    staff.forge(page, direction="add", amount="0", reason="Anyway", expect=409)


# Caps


def daily_cap(account):
    return caps.windows(account)[0].cap.amount


def test_a_cap_above_the_default_takes_two_and_a_lower_one_takes_one(world, staff, empty, confirm_all):
    staff.submit(page_of(empty), SAVE, daily_cap="1.000.000", monthly_cap="900")
    assert [window.cap.amount for window in caps.windows(empty)] == [5000, 900]
    confirm_all()
    assert daily_cap(empty) == 1_000_000
    staff.submit(page_of(empty), SAVE, daily_cap="8000")
    assert (daily_cap(empty), waiting(world)) == (8000, [])
    staff.submit(page_of(empty), SAVE, daily_cap="8001")
    staff.submit(page_of(empty), SAVE, daily_cap="10")
    confirm_all()
    assert daily_cap(empty) == 10  # the raise lapsed


# Logins


def type_login(world, staff, account, **on_server):
    (login,) = world.sandbox.add_logins(1, **on_server)
    staff.submit(page_of(account), SAVE, login=login, server="Kasir-Live", password="Trader#123")
    world.run_jobs("logins", "login_owners", "operations")
    return login


def test_an_empty_login_in_the_customers_name_takes_one_person(world, staff, empty):
    type_login(world, staff, empty, name="CONTOH SATU")
    assert (empty.keeper, empty.active, empty.set_up_by_id) == (Keeper.MT5, True, world.staff.id)


@pytest.mark.parametrize(
    ("on_server", "doubts"),
    [
        ({"name": "Orang Lain", "balance": 9000}, ["holds_money", "other_name"]),
        ({"name": "Contoh Satu", "balance": 9000}, ["holds_money"]),
        ({"name": "Orang Lain"}, ["other_name"]),
        ({"name": ""}, ["other_name"]),
    ],
)
def test_a_login_with_money_or_another_name_takes_two(world, staff, empty, confirm_all, on_server, doubts):
    login = type_login(world, staff, empty, **on_server)
    (item,) = world.open_items()
    assert (item.evidence["doubts"], empty.keeper, empty.active) == (doubts, Keeper.KASIR, False)
    assert world.sandbox.account(login).name == on_server["name"]
    with pytest.raises(Refused):
        world.withdraw(1000, account=empty)

    staff.submit(f"/admin/review/{item.id}", "It is this customer's login", reason="The dealers say so")
    confirm_all(world.staff)
    world.run_jobs("logins")
    assert empty.keeper is Keeper.KASIR
    confirm_all()
    world.run_jobs("logins", "login_owners")
    assert (empty.keeper, empty.active, world.open_items()) == (Keeper.MT5, True, [])
    assert world.sandbox.account(login).name == "Contoh Satu"


def test_the_second_person_sees_what_a_login_holds_when_the_ledger_holds_money_too(world, staff, empty):
    world.deposit(160_000, account=empty)
    type_login(world, staff, empty, name="Contoh Satu", balance=9000)
    keeper.resolve_two_balances(empty.id, empty.balance, world.staff, "Both are theirs", move=True)
    assert "MT5 balance: USD 9,000.00" in spaced(staff.visit("/admin/proposals"))


def test_one_person_takes_a_strangers_login_off_and_the_waiting_deposit_goes_to_the_ledger(world, staff, empty):
    login = type_login(world, staff, empty, name="Orang Lain", balance=9000)
    world.deposit(account=empty)
    staff.submit(page_of(empty), "Take the login off", reason="A typo")
    world.run_jobs("operations", "login_owners")
    assert (empty.login, empty.balance, world.open_items()) == (None, Decimal("312.50"), [])
    stranger = world.sandbox.account(login)
    assert (stranger.balance, stranger.rights, stranger.name) == (9000, 0x163, "Orang Lain")


@pytest.mark.parametrize("where", [{"server": "Kasir-Plain"}, {"server": "Kasir-Live", "mt": "4"}])
def test_a_login_that_cannot_be_asked_about_takes_two(world, staff, empty, plain_server, confirm_all, sign_in, where):
    staff.submit(page_of(empty), SAVE, login="55501", password="Trader#123", status="active", **where)
    assert (empty.problem, empty.active) == (Problem.UNCONFIRMED, False)
    assert "55501" not in sign_in(empty.customer).visit("/forex/dashboard").words
    world.deposit(account=empty)
    confirm_all()
    assert (empty.problem, empty.active, empty.balance) == (None, True, Decimal("312.50"))


@pytest.mark.parametrize(("name", "kept_by"), [("Contoh Satu", Keeper.MT5), ("Orang Lain", Keeper.KASIR)])
def test_a_login_that_two_people_gave_unseen_may_hold_money_but_not_another_name(world, mt5_row, name, kept_by):
    account = world.change(mt5_row(world.new_customer(), name=name, balance=900), login_source=LoginSource.TWO_PEOPLE)
    world.run_jobs("logins")
    assert (account.keeper, len(world.open_items())) == (kept_by, kept_by is Keeper.KASIR)


def test_a_login_proposal_lapses_if_one_person_then_changes_the_rate_that_values_its_money(
    world, staff, empty, confirm_all
):
    world.set_policy(listed_fixed_rates=[Decimal(10_000)])
    staff.submit(page_of(empty), SAVE, rate_mode="fixed", fixed_rate="10.000")
    type_login(world, staff, empty, name="Contoh Satu", balance=9000)
    staff.submit(page_of(empty), "It is this customer's login", reason="The dealers say so")
    assert "Fixed rate: Rp 10,000" in spaced(staff.visit("/admin/proposals"))
    staff.submit(page_of(empty), SAVE, rate_mode="floating")
    confirm_all()
    assert (world.all(Proposal)[0].state, empty.problem) == (ProposalState.LAPSED, Problem.UNCONFIRMED)


def test_checked_stock_that_was_funded_since_takes_two(world, staff, mt5_row):
    row = mt5_row()
    world.run_jobs("logins")
    world.sandbox.add_deal(int(row.login), 9000)
    staff.submit(page_of(row), SAVE, owner=world.new_customer().email)
    world.run_jobs("logins")
    assert row.problem is Problem.UNCONFIRMED


def test_a_strangers_login_from_before_the_upgrade_is_found_and_two_people_take_it_off(world, staff, confirm_all):
    account = world.new_account(login_source=LoginSource.ONE_PERSON)
    login = int(account.login)
    world.run_jobs("login_owners")
    assert ([item.kind for item in world.open_items()], account.blocker) == (
        [ReviewKind.LOGIN_UNCONFIRMED],
        Blocker.OWNER,
    )
    staff.submit(page_of(account), "Take the login off", reason="Not theirs")
    confirm_all()
    world.run_jobs("login_owners")
    assert (account.login, account.blocker, world.open_items()) == (None, None, [])
    assert (world.sandbox.account(login).name, world.sandbox.account(login).rights) == ("Demo Trader", 0x163)


# Adjustments


def test_an_adjustment_is_the_typed_amount_whatever_the_last_reading_was(world, staff, confirm_all):
    world.deposit()
    staff.visit(page_of(world.account))
    world.run_jobs("balances")
    world.sandbox.set_trading(int(world.account.login), profit=100)
    shown = staff.visit(f"{page_of(world.account)}/adjust?direction=add&amount=10")
    assert "To add USD 10.00 Worth, if withdrawn now Rp 160,000" in spaced(shown)
    assert not waiting(world)
    staff.submit(shown, "Propose the adjustment", reason="", expect=422)
    for _ in range(2):
        staff.submit(shown, "Propose the adjustment", reason="Goodwill")
    confirm_all(world.staff)
    world.run_jobs()
    assert len(world.deals()) == 2
    confirm_all()
    world.run_jobs()
    assert (world.deals()[-1].amount, world.book(Book.ADJUSTMENTS, "USD")) == (10, -10)


def test_an_account_that_was_never_read_can_be_adjusted(world, staff):
    shown = staff.visit(f"{page_of(world.account)}/adjust?direction=take&amount=2,50")
    assert "Not read yet" in shown.words
    staff.submit(shown, "Propose the adjustment", reason="A fee")
    assert Decimal(waiting(world)[0].terms["amount"]) == Decimal("-2.50")


@pytest.mark.parametrize("amount", ["", "0", "-5", "1e9", "ten"])
def test_a_wrong_amount_is_named(world, staff, amount):
    assert staff.visit(f"{page_of(world.account)}/adjust?amount={amount}", expect=422).page.select("#amount-error")
