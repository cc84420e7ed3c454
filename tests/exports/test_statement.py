from datetime import timedelta
from decimal import Decimal

import pypdfium2
import pytest

from cashier.accounting import closing
from cashier.accounts import balances
from cashier.core.periods import today
from cashier.exports import statement_pdf
from cashier.operation_runner import to_mt5
from models.accounts import Keeper
from tests.exports.test_exports import csv_rows
from tests.support.closing import close_the_night, move_back


@pytest.fixture(autouse=True)
def no_worker_to_wait_for(monkeypatch):
    monkeypatch.setattr(balances, "LONGEST_WAIT_SECONDS", 0)


def lines(client, first_day=None, last_day=None):
    days = f"first_day={first_day or today()}&last_day={last_day or today()}"
    rows = csv_rows(client.get(f"/forex/statement?download=1&format=csv&{days}").data)
    return [(row["Description"], row["Amount"], row["Balance"]) for row in rows]


def pdf_text(response):
    return " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(response.data))


def test_a_statement_closes_at_the_real_balance_and_holds_only_ones_own(trading, sign_in):
    world, login, client = trading, int(trading.account.login), sign_in(trading.customer)
    world.deposit(account=world.new_account(keeper=Keeper.KASIR))
    world.sandbox.set_trading(login, profit="2943.39")
    world.withdraw(1268)
    world.sandbox.add_deal(login, Decimal("-0.60"), "inactivity")
    closing.take()

    found = lines(client)
    assert found[0] == ("Opening balance", "", "0")
    assert found[-1] == ("Closing balance", "", "1987.29")
    assert sorted(line[:2] for line in found[1:-1]) == [
        ("Adjustment by the broker", "-0.6"),
        ("Deposit", "312.5"),
        ("Trading result", "2943.39"),
        ("Withdrawal, with its fee", "-1268"),
    ]
    tomorrow = today() + timedelta(days=1)
    assert lines(client, tomorrow, tomorrow) == [("Opening balance", "", "1987.29"), ("Closing balance", "", "1987.29")]
    assert "1,987.29" in client.visit("/forex/statement").words


def test_trading_since_the_last_close_is_counted_from_a_fresh_balance(trading, sign_in):
    client = sign_in(trading.customer)
    closing.take()
    trading.sandbox.set_trading(int(trading.account.login), profit=40)
    client.visit("/forex/statement")
    trading.run_jobs("balances")
    assert lines(client)[-2:] == [
        ("Trading and other changes on MT5, not yet itemised", "40", "352.5"),
        ("Closing balance", "", "352.5"),
    ]


def test_a_nights_trading_belongs_to_the_day_that_ended(world, sign_in):
    (login,) = world.sandbox.add_logins(1, balance=1000)  # a customer who moved in, and has never used Kasir
    client = sign_in(world.change(world.account, login=str(login)).customer)
    close_the_night()
    move_back("closes", 1)
    move_back("close_logins", 1, "read_at")
    world.sandbox.set_trading(login, profit=-75)
    close_the_night()
    yesterday = today() - timedelta(days=1)
    assert lines(client, yesterday, yesterday) == [
        ("Opening balance", "", "1000"),
        ("Trading result", "-75", "925"),
        ("Closing balance", "", "925"),
    ]


def test_a_credit_that_a_close_saw_before_kasir_recorded_it_has_one_line(world, sign_in, monkeypatch):
    client, record, outcomes = sign_in(world.customer), to_mt5.record, []
    close_the_night()
    with monkeypatch.context() as patch:
        patch.setattr(to_mt5, "record", outcomes.extend)
        world.deposit(5_000_000)
    close_the_night()
    record(outcomes)
    assert lines(client)[1:] == [("Deposit", "312.5", "312.5"), ("Closing balance", "", "312.5")]


def test_a_change_that_no_deal_explains_has_one_line(trading, sign_in):
    close_the_night()
    trading.sandbox.delete_deal(trading.sandbox.add_deal(int(trading.account.login), 900).ticket)
    closing.take()
    assert lines(sign_in(trading.customer))[2:] == [
        ("Other change on MT5", "900", "1212.5"),
        ("Closing balance", "", "1212.5"),
    ]


def test_the_pdf_has_the_same_lines_and_keeps_text_as_text(trading, sign_in, monkeypatch):
    trading.change(trading.customer, legal_name="Siti <b>& Élan")
    trading.sandbox.set_trading(int(trading.account.login), profit=-12)
    closing.take()
    client = sign_in(trading.customer)
    text = pdf_text(client.get("/forex/statement?download=1&format=pdf")).replace("\xa0", " ")
    for words in ("Siti <b>& Élan", "Trading result", "-USD 12.00", "USD 300.50"):
        assert words in text
    monkeypatch.setattr(statement_pdf, "MOST_LINES", 3)
    assert "fewer days" in client.visit("/forex/statement?download=1&format=pdf", expect=422).words
