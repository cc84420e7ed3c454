from decimal import Decimal

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from app import cli
from cashier.core.money import Money, rupiah
from cashier.db.transactions import transaction
from cashier.ledger import checks
from cashier.ledger import entries as ledger
from models.accounts import Account, AccountType, Keeper
from models.base import db
from models.ledger import Book


@pytest.fixture
def funded(world):
    account = world.new_account(keeper=Keeper.KASIR)
    world.deposit(account=account)
    return account


@pytest.mark.parametrize(
    ("statement", "refusal"),
    [
        ("UPDATE entries SET amount = 1", "append-only"),
        ("DELETE FROM entries", "append-only"),
        ("TRUNCATE entries", "append-only"),
        ("DELETE FROM audit_entries", "append-only"),
        ("INSERT INTO entries (cause, step, debit, amount, currency) VALUES ('a', 'b', 'fees', 1, 'USD')", "credit"),
        ("UPDATE accounts SET balance = 1000", "only the ledger"),
        ("UPDATE accounts SET fixed_rate = 10000", "bound account"),
        ("UPDATE accounts SET denomination = 'FIAT IDR'", "bound account"),
        ("UPDATE accounts SET denomination = NULL", "bound account"),
        ("INSERT INTO accounts (type, balance) VALUES ('LIVE', 5)", "only the ledger"),
    ],
)
def test_the_database_refuses(funded, statement, refusal):
    with pytest.raises(IntegrityError, match=refusal), transaction():
        db.session.execute(text(statement))


def test_a_cause_is_posted_once(world):
    with pytest.raises(IntegrityError, match="uq_entries_cause_step"), transaction():
        for _ in range(2):
            ledger.post("cause", "step", rupiah(1), Book.FEES, Book.VAT)


@pytest.mark.parametrize(("amount", "currency", "refusal"), [("-312.51", "USD", "overdrawn"), ("1", "IDR", "currency")])
def test_an_account_is_never_overdrawn_or_given_another_currency(funded, amount, currency, refusal):
    with pytest.raises(IntegrityError, match=refusal), transaction():
        ledger.post("c", "s", Money(Decimal(amount), currency), Book.TRANSIT, Book.CUSTOMER, account_id=funded.id)


def test_entries_that_share_a_statement_are_each_checked_and_all_counted(world, funded):
    demo = world.add(Account(customer=world.customer, type=AccountType.DEMO, balance=10_000))

    def post(*entries):
        with transaction():
            for step, (account, amount, currency) in enumerate(entries):
                money = Money(Decimal(amount), currency)
                ledger.post("c", str(step), money, Book.TRANSIT, Book.CUSTOMER, account_id=account.id)

    debit = (funded, -200, "USD")
    for other, refusal in [(debit, "overdrawn"), ((funded, 1, "IDR"), "currency"), ((demo, 1, "USD"), "DEMO")]:
        with pytest.raises(IntegrityError, match=refusal):
            post(debit, other)
    world.plants_breaks = True  # no operation stands behind these entries
    post(debit, (funded, 5, "USD"), (funded, 5, "USD"))
    assert db.session.get_one(Account, funded.id, populate_existing=True).balance == Decimal("122.50")


def test_the_ledger_cannot_name_a_demo_account(world):
    demo = world.add(Account(customer=world.customer, type=AccountType.DEMO, balance=10_000))
    with pytest.raises(IntegrityError, match="DEMO"), transaction():
        ledger.post("c", "s", Money(Decimal(1), "USD"), Book.CUSTOMER, Book.TRANSIT, account_id=demo.id)


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        ("UPDATE accounts SET balance = balance + 0.01", "an account's balance equals its entries"),
        ("UPDATE operations SET amount = 1", "each done operation has its entry"),
        ("UPDATE operations SET server_id = 1, login = '1', mt5_amount = 1", "each done MT5 operation has a ticket"),
        ("DELETE FROM entries WHERE step = 'received'", "each payment is booked at its provider"),
        ("UPDATE deposits SET state = 'waiting'", "each placed payment has its deposit"),
        ("UPDATE deposits SET amount = 1", "each credited deposit has its operation"),
        ("UPDATE withdrawals SET state = 'paid'", "each paid withdrawal is booked at its provider"),
        ("DELETE FROM entries WHERE step = 'sold'", "suspense holds exactly the payments that wait"),
        ("UPDATE entries SET debit = 'debt' WHERE step = 'bought'", "the debt book holds exactly the open debts"),
        ("UPDATE withdrawals SET state = 'cancelled'", "a finished movement leaves nothing in transit"),
    ],
)
def test_verify_names_each_kind_of_break_and_exits_1(world, funded, damage, check):
    world.withdraw(10, account=funded)
    world.plants_breaks = True
    assert world.app.test_cli_runner().invoke(cli, ["verify"]).exit_code == 0
    with transaction():
        db.session.execute(text(f"SET LOCAL session_replication_role = replica; {damage}"))
    assert check in {found.check for found in checks.breaks()}
    result = world.app.test_cli_runner().invoke(cli, ["verify"])
    assert (result.exit_code, check in result.output) == (1, True)
