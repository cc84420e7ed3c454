import random
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from itertools import combinations_with_replacement

import pytest

from cashier.accounting import income, journal, months
from cashier.accounting.journal import Holding
from cashier.core.errors import Refused
from cashier.core.money import Money, rupiah
from cashier.core.periods import Period, today
from cashier.db.transactions import lock, transaction
from cashier.deposits import suspense
from cashier.ledger import entries
from cashier.withdrawals import approval
from models.deposits import Deposit
from models.ledger import Book
from models.withdrawals import WithdrawalState
from tests.exports.test_exports import export
from tests.support.closing import move_back


def let_days_pass(days):
    move_back("entries", days, "created_at", "backdated_to")
    move_back("deposits", days, "paid_at")
    move_back("withdrawals", days, "approved_at")
    move_back("rates", days, "valid_from", "valid_until")


def earned(first_day=None, last_day=None):
    found = income.of(Period(first_day or today(), last_day or today()))
    return {account: amount for account, amount in found.cashier_idr.items() if amount}


def pay_out(world, amount):
    withdrawal = world.withdraw(amount)
    approval.approve(withdrawal.id, world.staff)
    world.run_until(lambda: withdrawal.state is WithdrawalState.PAID)


def post_fee(cause, day):
    with transaction():
        entries.post(cause, "provider_fee", rupiah(4000), Book.PROVIDER_FEES, Book.PROVIDER, provider="xendit", on=day)


@pytest.fixture
def two_days(world):
    """USD 1,000 bought two days ago at 16,000 plus 1%. Today USD 400 are sold at 16,500 less 1%, with a fee of 2."""
    world.set_policy(deposit_spread_percent=1, withdrawal_spread_percent=1)
    world.set_denomination(withdrawal_fee=2)
    world.deposit(16_160_000)
    let_days_pass(2)
    world.set_rate(16_500)
    pay_out(world, 400)
    return today() - timedelta(days=2)


def test_income_is_in_rupiah_and_each_part_falls_on_its_day(two_days):
    assert earned(two_days, two_days) == {"spread": 160_000}
    # The broker owed dollars while the dollar rose by 500.
    assert earned() == {"spread": 66_000, "fees": 33_000, "realised": -402 * 500, "unrealised": -598 * 500}


def test_a_fixed_rate_earns_no_spread_and_carries_no_exchange_risk(world):
    world.set_policy(deposit_spread_percent=1)
    world.deposit(5_000_000, account=world.new_account(fixed_rate=10_000))
    world.set_rate(17_000)
    assert earned() == {}


def test_a_reversed_deposit_gives_its_spread_back(world):
    world.set_policy(deposit_spread_percent=1)
    deposit, staff = world.deposit(16_160_000), world.staff
    let_days_pass(1)
    world.set_rate(16_500)
    with transaction():
        suspense.reverse_by_staff(lock(Deposit, deposit.id), staff, "Wrong customer")
    world.run_jobs()
    assert earned(today() - timedelta(days=1)) == {}


def test_the_journal_balances_uses_the_brokers_codes_and_agrees_with_the_income(world, two_days, sign_in):
    finance = sign_in(world.staff)
    finance.submit("/admin/months/codes", "Save the codes", **{"spread": "4-100", "provider:xendit": "1-210"})
    net = defaultdict(Decimal)
    for row in export(finance, "journal", two_days):
        net[row["Account code"]] += Decimal(row["Credit (IDR)"] or 0) - Decimal(row["Debit (IDR)"] or 0)
    assert sum(net.values()) == 0
    assert (net["4-100"], net["1-210"]) == (226_000, -16_160_000 + 400 * 16_335)
    assert (net["customer"], net["transit"], net["exchange"]) == (598 * 16_500, 0, 0)
    assert "241,000" in finance.visit(f"/admin/income?first_day={two_days}").words


def test_a_closed_month_keeps_its_figures_and_a_late_fee_falls_in_the_open_month(world, sign_in):
    finance, month = sign_in(world.staff), Period.month_of(today().replace(day=1) - timedelta(days=40))
    world.set_policy(deposit_spread_percent=1)
    world.deposit(16_160_000)
    let_days_pass((today() - month.last_day).days + 1)
    world.set_rate(16_500)
    assert earned(month.first_day, month.last_day) == {"spread": 160_000}
    post_fee("in time", month.last_day)
    finance.forge("/admin/months/close", first_day=str(month.first_day), is_sure="y")
    closed = export(finance, "journal", month.first_day, month.last_day)

    post_fee("late", month.last_day)
    assert export(finance, "journal", month.first_day, month.last_day) == closed
    assert earned(month.first_day, month.last_day) == {"spread": 160_000, "provider_fees": -4000}
    assert earned()["provider_fees"] == -4000
    assert [row["Late, from the day"] for row in export(finance, "journal")].count(str(month.last_day)) == 2
    for day, refusal in ((month.first_day, "closed already"), (today(), "after it has ended")):
        with pytest.raises(Refused, match=refusal):
            months.close(day, world.staff)


@pytest.mark.parametrize("seed", range(20))
def test_a_position_that_ends_flat_has_realised_exactly_its_cash(seed):
    chance, position, realised, cash = random.Random(seed), Holding(), 0, 0
    for last in [False] * 30 + [True]:
        quantity = -position.quantity if last else Decimal(chance.randint(-90_000, 100_000)) / 100
        value_idr = Decimal(int(quantity * chance.randint(15_000, 17_000)))
        realised += position.trade(Holding(quantity, value_idr))
        cash += value_idr
    assert (position, realised) == (Holding(), cash)


def test_a_late_entry_corrects_every_later_day_and_each_period_agrees_with_the_whole_journal(world, two_days):
    world.plants_breaks = True  # the late entry belongs to no movement
    earned()
    with transaction():  # USD 1,000 more are owed from yesterday on
        bought = Money(Decimal(1000), "USD")
        entries.post("late", "adjustment", bought, Book.ADJUSTMENTS, Book.TRANSIT, on=two_days + timedelta(days=1))
    assert earned()["unrealised"] + earned()["realised"] == -2000 * 500
    with transaction():
        whole = journal.postings(Period(date.min, today()))
        assert journal.postings(Period(today(), today())) == [each for each in whole if each.day == today()]
    for first, last in combinations_with_replacement([two_days + timedelta(days=n) for n in range(-1, 4)], 2):
        within = [each for each in whole if first <= each.day <= last]
        net = {
            account: sum(each.amount_idr * ((each.credit == account) - (each.debit == account)) for each in within)
            for account in income.OF_THE_CASHIER
        }
        assert earned(first, last) == {account: amount for account, amount in net.items() if amount}


def test_the_page_adds_up_a_few_new_entries_and_leaves_many_to_a_worker(world, sign_in):
    finance = sign_in(world.staff)
    post_fee("first", None)
    assert "4,000" in finance.visit("/admin/income").words
    for number in range(income.QUICK_ENTRIES):
        post_fee(f"fee {number}", None)
    words = finance.visit("/admin/income").words
    assert "still being added up" in words and "804,000" not in words
    world.run_jobs("journal")
    words = finance.visit("/admin/income").words
    assert "still being added up" not in words and "804,000" in words
