import csv
import io
import random
import time
from datetime import timedelta
from decimal import Decimal

import pytest
from click.testing import CliRunner
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from app import cli
from cashier.accounting import closing, held, logins, opening
from cashier.core.periods import today
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.gateways.mt5 import Connection
from cashier.operation_runner import to_mt5
from cashier.withdrawals import approval
from models.accounting import Close, CloseLine, Part
from models.accounts import Keeper
from models.alarms import AlarmKind
from models.base import db
from models.ledger import Book
from models.policy import FIAT_USD
from models.servers import Group
from models.users import StaffRole
from models.withdrawals import WithdrawalState
from tests.support import bank
from tests.support.closing import OPENING_IDR, alarm_kinds, close_the_night, figures, move_back, reading_of, run_close

PAGE = "/admin/client-money"


def login_of(account):
    return int(account.login)


def test_every_live_login_is_owed_its_equity_less_its_credit(opened):
    world, sandbox = opened, opened.sandbox
    cents = world.add(Group(server_id=world.server.id, name="real\\cent", denomination=FIAT_USD, multiplier=100))
    trader, in_cents, negative = world.new_account(), world.new_account(group=cents), world.new_account()
    fixed = world.new_account(fixed_rate=10_000)
    for account, amount in ((trader, 1000), (in_cents, 25_050), (negative, 100), (fixed, 40)):
        sandbox.add_deal(login_of(account), amount)
    sandbox.add_deal(login_of(trader), 500, action=3)  # credit
    sandbox.set_trading(login_of(trader), floating="-120.25", margin=50)
    sandbox.set_trading(login_of(negative), profit=-160)
    sandbox.add_logins(2, balance=70)
    sandbox.add_logins(3, group="demo\\std", balance=10_000)
    sandbox.add_logins(1, group="real\\vip", balance=9)

    summary = run_close()
    assert (summary["logins"], summary["owed"]) == (7, {"USD": "1310.25"})
    assert Decimal(summary["owed_idr"]) == (Decimal("879.75") + Decimal("250.50") + 140) * 16_000 + 40 * 10_000
    found = figures(closing.latest())
    assert found[Part.UNKNOWN_LOGINS, "Kasir-Live", "USD"] == 140
    assert found[Part.NEGATIVE_LOGINS, "Kasir-Live", "USD"] == -60
    assert found[Part.UNVALUED_LOGINS, "Kasir-Live", ""] == 9


def test_the_ledger_gives_what_mt5_does_not_hold_and_the_providers_are_explained(opened, provider):
    world = opened
    world.deposit(5_000_000, method="qris")  # it settles in two days
    world.deposit(1_600_000, account=world.new_account(keeper=Keeper.KASIR))
    world.pay(world.start_deposit(500_000, method="va-bri").reference, 400_000)
    paid, in_flight = world.withdraw(100), world.withdraw(30)
    world.withdraw(50)
    approval.approve(paid.id, world.staff)
    world.run_until(lambda: paid.state is WithdrawalState.PAID)
    world.sandbox.set_payouts("hold")
    approval.approve(in_flight.id, world.staff)
    world.run_jobs()

    summary = run_close()
    assert summary["owed"] == {"IDR": "400000", "USD": "312.50"}
    fees_idr = 34_965 + 2 * 4440 + 2 * 2775 if provider == "xendit" else 2 * 2500  # Midtrans' come with its file
    assert summary["held"] == {"IDR": str(2 * OPENING_IDR + 7_000_000 - 1_600_000 - fees_idr)}
    assert summary["unexplained_idr"] == {}
    assert figures(closing.latest())[Part.TRANSIT, "", "USD"] == 80
    assert alarm_kinds(world) == set()


@pytest.mark.parametrize("provider", ["xendit", "midtrans"])
def test_a_planted_shortfall_shows_even_beside_a_surplus(opened, sign_in, provider):
    opened.sandbox.set_balance(provider, OPENING_IDR - 1_000_000)
    assert run_close()["unexplained_idr"] == {provider: "-1000000"}
    assert alarm_kinds(opened) == {AlarmKind.MONEY_MISSING}
    assert "1,000,000 less than the ledger says" in sign_in(opened.staff).visit(PAGE).words
    opened.sandbox.set_balance(provider, OPENING_IDR)
    run_close()
    assert alarm_kinds(opened) == set()


def test_a_bank_account_is_held_and_a_debit_that_nobody_made_is_missing(opened):
    world = opened
    account = bank.add_account(world)
    world.sandbox.bank_transfer(7_000_000, "ORANG LAIN")
    bank.run(world)
    before = run_close()
    assert (before["owed"], before["unexplained_idr"]) == ({"IDR": "7000000"}, {})
    assert figures(closing.latest())[Part.BANK, account.provider, "IDR"] == account.opening_balance + 7_000_000

    world.sandbox.bank_transfer(-1_000_000, "ORANG ASING")
    world.sandbox.bank_transfer(-4_000_000, "KLIRING")
    bank.run(world)
    bank.decide(world, bank.lines(world)[-1], "classify", "margin")
    after = run_close()
    assert after["unexplained_idr"] == {account.provider: "-1000000"}
    assert figures(closing.latest())[Part.CLEARING_HOUSE, "", "IDR"] == 4_000_000
    assert Decimal(after["surplus_idr"]) == Decimal(before["surplus_idr"]) - 1_000_000
    assert AlarmKind.MONEY_MISSING in alarm_kinds(world)


def test_owing_more_than_is_held_raises_the_alarm(opened, sign_in):
    opened.sandbox.add_logins(1, balance="2562.50")
    assert run_close()["surplus_idr"] == "-1000000"
    assert alarm_kinds(opened) == {AlarmKind.CLIENT_MONEY_SHORT}
    assert "Shortfall Rp 1,000,000" in sign_in(opened.staff).visit(PAGE).words.replace("\xa0", " ")


@pytest.mark.parametrize("system", ["mt5", "xendit"])
def test_a_source_that_cannot_be_read_makes_the_close_incomplete_and_not_zero(opened, sign_in, system):
    opened.sandbox.add_logins(1, balance=5000)
    complete = run_close()
    opened.sandbox.switch(system, on=False)
    summary = run_close(exit_code=1)
    assert (summary["complete"], summary["surplus_idr"]) == (False, None)
    assert (summary["owed"], summary["held"]) == (complete["owed"], complete["held"])
    assert alarm_kinds(opened) == {AlarmKind.CLOSE_INCOMPLETE, AlarmKind.CLIENT_MONEY_SHORT}
    words = sign_in(opened.staff).visit(PAGE).words
    assert "incomplete" in words
    assert "Not known" in words


def test_an_unread_servers_last_reading_is_rolled_forward_and_opens_to_its_logins(opened, sign_in):
    opened.deposit(5_000_000)
    close_the_night()
    opened.deposit(1_600_000)
    opened.sandbox.switch("mt5", on=False)
    assert run_close(exit_code=1)["owed"] == {"USD": "412.50"}
    (line,) = (line for line in closing.lines_of(closing.latest()) if line.part is Part.LOGINS)
    assert opened.account.login in sign_in(opened.staff).visit(f"{PAGE}/figures/{line.id}").words


def test_a_server_that_was_never_read_gives_no_total(opened):
    opened.sandbox.switch("mt5", on=False)
    summary = run_close(exit_code=1)
    assert (summary["owed"], summary["owed_idr"]) == (None, None)


def test_each_login_rolls_forward_by_its_deals(opened):
    world, login = opened, login_of(opened.account)
    world.deposit(5_000_000)
    close_the_night()
    world.deposit(1_600_000)
    world.sandbox.set_trading(login, profit="75.25")
    closing.take()  # which must not shorten the day
    world.withdraw(40)
    world.sandbox.add_deal(login, 5000, "manual")
    world.sandbox.set_trading(login, profit=-20)
    world.sandbox.add_deal(login, 300, action=3)

    row = reading_of(close_the_night(), login)
    moves = (row.opening, row.kasir_deals, row.dealer_deals, row.trading, row.unexplained, row.balance)
    assert moves == (Decimal("312.50"), 60, 5000, Decimal("55.25"), 0, Decimal("5427.75"))
    still = reading_of(close_the_night(), login)
    assert (still.opening, still.kasir_deals, still.dealer_deals, still.trading) == (row.balance, 0, 0, 0)


def test_a_deleted_deal_is_unexplained_and_is_never_taken_for_trading(opened):
    login = login_of(opened.account)
    close_the_night()
    opened.sandbox.delete_deal(opened.sandbox.add_deal(login, 900).ticket)
    row = reading_of(close_the_night(), login)
    assert (row.trading, row.dealer_deals, row.unexplained) == (0, 0, 900)
    assert AlarmKind.LOGINS_UNEXPLAINED in alarm_kinds(opened)


def test_history_that_lags_is_unexplained_only_until_it_arrives(opened):
    login = login_of(opened.account)
    close_the_night()
    opened.sandbox.configure(mt5_history_lag_seconds=600)
    opened.sandbox.set_trading(login, profit=30)
    assert reading_of(close_the_night(), login).unexplained == 30
    opened.sandbox.age(601)
    row = reading_of(close_the_night(), login)
    assert (row.opening, row.trading, row.unexplained) == (0, 30, 0)


def test_a_trade_between_the_balance_and_the_history_leaves_nothing_unexplained(opened, monkeypatch):
    login, report_deals, profits = login_of(opened.account), Connection.report_deals, [11]
    close_the_night()

    def after_a_trade(*arguments):
        if profits:
            opened.sandbox.set_trading(login, profit=profits.pop())
        return report_deals(*arguments)

    monkeypatch.setattr(Connection, "report_deals", after_a_trade)
    row = reading_of(close_the_night(), login)
    assert (row.balance, row.trading, row.unexplained) == (11, 11, 0)


def test_money_that_moves_after_its_login_was_read_is_counted_once(opened, monkeypatch):
    world, read_provider, acts = opened, held.read_provider, []
    world.deposit(5_000_000)
    acts += [lambda: world.deposit(1_600_000), lambda: world.withdraw(40)]

    def after_a_movement(gateway):
        acts.pop()()
        return read_provider(gateway)

    monkeypatch.setattr(held, "read_provider", after_a_movement)
    summary = run_close()
    assert (summary["owed"], summary["unexplained_idr"]) == ({"USD": "412.50"}, {})


def test_a_deposit_to_a_login_made_during_the_close_is_owed(opened, monkeypatch):
    read_provider = held.read_provider

    def after_a_first_deposit(gateway):
        opened.deposit(1_600_000, account=opened.new_account())
        return read_provider(gateway)

    monkeypatch.setattr(held, "read_provider", after_a_first_deposit)
    assert run_close()["owed"] == {"USD": "200"}


def test_a_credit_that_mt5_has_and_kasir_has_not_recorded_is_counted_once(opened, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(to_mt5, "record", lambda outcomes: None)  # the worker dies after sending
        opened.deposit(5_000_000)
    assert len(opened.deals()) == 1
    summary = run_close()
    assert (summary["owed"], summary["unexplained_dealer_deals"]) == ({"USD": "312.50"}, 0)


def test_a_login_that_has_gone_is_still_owed(opened):
    opened.change(opened.new_account(), login="777", mt5_balance=250, mt5_read_at=now())
    summary = run_close()
    assert (summary["owed"], summary["unexplained_logins"]) == ({"USD": "250"}, 1)


@pytest.mark.parametrize(("lower_case", "empty_code"), [(False, 0), (True, 13), (False, 1)])
def test_random_logins_in_many_batches_match_the_server(opened, monkeypatch, lower_case, empty_code):
    monkeypatch.setattr(logins, "LOGINS_PER_COMMIT", 200)
    sandbox, chance = opened.sandbox, random.Random(empty_code)
    sandbox.configure(mt5_lower_case_keys=lower_case, mt5_empty_history_retcode=empty_code)
    everyone = sandbox.add_logins(450, balance=10)
    for _ in range(2):
        for login in chance.sample(everyone[:300], 25):
            profit, floating = (Decimal(chance.randint(-3000, 3000)) / 100 for _ in range(2))
            sandbox.set_trading(login, profit=profit, floating=floating)
        summary = run_close()
        assert (summary["logins"], summary["unexplained_logins"]) == (450, 0)
        assert Decimal(summary["owed"]["USD"]) == sum(max(each.equity - each.credit, 0) for each in sandbox.accounts())


def test_the_job_closes_yesterday_once_and_tries_again_after_an_incomplete_close(opened):
    world = opened
    world.change(world.account, created_at=now() - timedelta(days=2))
    world.sandbox.switch("mt5", on=False)
    world.run_jobs("nightly_close")
    assert [(close.day, close.is_complete) for close in world.all(Close)] == [(today() - timedelta(days=1), False)]
    world.sandbox.switch("mt5", on=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(closing, "RETRY_AFTER", timedelta())
        world.run_jobs("nightly_close")
    assert [close.is_complete for close in world.all(Close)] == [False, True]


def test_a_second_try_at_the_night_still_covers_the_whole_day(opened):
    login = login_of(opened.account)
    close_the_night()
    move_back("closes", 1)
    opened.sandbox.set_trading(login, profit=25)
    opened.sandbox.delete_deal(opened.sandbox.add_deal(login, 900).ticket)
    opened.sandbox.switch("xendit", on=False)
    assert not close_the_night().is_complete
    opened.sandbox.switch("xendit", on=True)
    row = reading_of(close_the_night(), login)
    assert (row.opening, row.trading, row.unexplained) == (0, 25, 900)
    assert run_close()["unexplained_dealer_deals"] == 1


def test_midtrans_two_figures_open_to_their_own_entries(opened, sign_in):
    opened.use_provider("midtrans")
    opened.deposit(5_000_000)
    lines = {line.part: line.id for line in closing.lines_of(closing.take()) if line.source == "midtrans"}
    staff = sign_in(opened.staff)
    assert "5,000,000" not in staff.visit(f"{PAGE}/figures/{lines[Part.PROVIDER_BALANCE]}").words
    assert "20,000,000" not in staff.visit(f"{PAGE}/figures/{lines[Part.UNSETTLED]}").words


@pytest.mark.parametrize(
    "change", ["close_lines SET amount = 1", "closes SET owed_idr = 1", "close_logins SET equity = 1"]
)
def test_a_close_is_never_overwritten(opened, change):
    closing.take()
    with pytest.raises(IntegrityError, match="a close is final"), transaction():
        db.session.execute(text(f"UPDATE {change}"))


def test_finance_open_every_figure_of_an_earlier_day_export_it_and_sign_it_off(opened, sign_in):
    world, finance = opened, sign_in(opened.new_staff(StaffRole.FINANCE))
    assert "No close yet" in finance.visit(PAGE).words
    world.deposit(5_000_000)
    world.withdraw(50)
    close = close_the_night()
    move_back("closes", 3)
    day = today() - timedelta(days=4)
    world.deposit(1_600_000)
    closing.take()

    page = finance.visit(f"{PAGE}?day={day}")
    assert "5,000,000" in page.words
    for line in world.all(CloseLine, CloseLine.close_id == close.id):
        words = finance.visit(f"{PAGE}/figures/{line.id}").words
        assert line.part not in (Part.LOGINS, Part.TRANSIT) or world.customer.legal_name in words
    assert "262.50" in finance.visit(f"{PAGE}/closes/{close.id}/logins").words
    data = finance.get(f"/admin/exports?export=client-money&format=csv&first_day={day}&last_day={day}").data
    assert data == finance.get(f"{PAGE}/closes/{close.id}/export.csv").data
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert [(row["Email"], row["Amount"]) for row in rows if row["Side"] == "Owed"] == [
        (world.customer.email, "262.5"),
        (world.customer.email, "50"),
    ]
    assert Decimal(rows[-1]["Value (IDR)"]) == 2 * OPENING_IDR - 4440
    assert "Checked" in finance.submit(page, "Sign off this day", note="Checked").words
    finance.forge(f"{PAGE}/closes/{close.id}/sign-off")
    assert "signed off already" in finance.visit(PAGE).words
    assert "no close" in finance.visit(f"{PAGE}?day={day - timedelta(days=1)}").words
    finance.visit("/admin/exports?export=client-money&first_day=2020-01-01&last_day=2020-01-01", expect=422)


def test_an_opening_balance_can_be_entered_long_after_the_cut_over(world, sign_in, confirm_all):
    typed = f"{now() - timedelta(days=90):%d-%m-%Y} 23:00"
    fields = {"source": "clearing-house", "amount": "5 juta", "held_at": typed, "reason": "Statement"}
    sign_in(world.staff).submit(f"{PAGE}/opening", "Propose this balance", **fields)
    confirm_all()
    assert figures(closing.take(is_interim=True))[Part.CLEARING_HOUSE, "", "IDR"] == 5_000_000


def test_an_opening_balance_takes_two_people_allows_for_history_and_can_be_corrected(world, sign_in, confirm_all):
    world.sandbox.set_balance("xendit", 9_000_000)
    world.deposit(5_000_000)
    staff = sign_in(world.staff)

    def enter(amount):
        fields = {"source": "xendit", "amount": amount, "held_at": f"{today() - timedelta(days=1):%d-%m-%Y} 23:00"}
        staff.submit(f"{PAGE}/opening", "Propose this balance", reason="Dashboard", **fields)

    enter("8.000.000")
    assert run_close()["unexplained_idr"]["xendit"] == "9000000"
    confirm_all()
    assert run_close()["unexplained_idr"]["xendit"] == "1000000"
    enter("9 juta")
    confirm_all()
    assert "xendit" not in run_close()["unexplained_idr"]


def test_fees_from_before_the_opening_balance_are_in_it_whenever_their_report_comes(world):
    world.sandbox.set_balance("xendit", 0)
    world.deposit(5_000_000)
    time.sleep(1)  # reports have whole seconds
    held_at = now().replace(microsecond=0)
    proposal = opening.propose("xendit", Decimal(5_000_000 - 4440), held_at, "Dashboard", world.staff)
    opening.confirm(proposal.id, world.second_staff)
    world.deposit(1_600_000)
    assert "xendit" not in run_close()["unexplained_idr"]
    CliRunner().invoke(cli, ["reconcile", "--since", str(today() - timedelta(days=1))])
    assert world.book(Book.PROVIDER_FEES)
    assert "xendit" not in run_close()["unexplained_idr"]
