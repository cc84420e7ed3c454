from decimal import Decimal

import pytest

from admin.commands.accounts import unbind
from cashier.account_admin import closing
from cashier.accounts import adjustments
from cashier.accounts.provisioning import ensure_accounts
from cashier.core.errors import Refused
from cashier.db.transactions import transaction
from cashier.deposits import fixed_vas
from models.accounts import AccountType, Keeper
from models.bank_transfers import BankTransfer, BankTransferState
from models.deposits import Debt, DebtState, Deposit
from models.ledger import Book
from tests.support.wallets import invest, new_plan


def delete(world, account):
    closing.delete(account.id, account.customer_id, world.staff, "Asked for")


def propose(world, account):
    staff = world.staff
    with transaction():
        adjustments.propose(account, Decimal(1), "Goodwill", staff)


def withdraw_everything(world, account):
    world.deposit(account=account)
    world.withdraw("312.50", account=account)


def owe(world, account):
    world.plants_breaks = True  # the debt has no entries
    about = {"customer_id": account.customer_id, "account_id": account.id, "state": DebtState.OPEN}
    reference = world.start_deposit(account=account).reference
    world.add(Debt(reference=reference, deposit_reference=reference, amount=1, currency="USD", **about))


def announce_transfer(world, account):
    about = {"customer_id": account.customer_id, "account_id": account.id, "state": BankTransferState.SUBMITTED}
    terms = {"denomination": "FIAT USD", "sent_as": "FIAT IDR", "amount": 5_000_000, "instructions": "Bank Contoh"}
    world.add(BankTransfer(reference="7K2M9QX4AB", **about, **terms))


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda world, account: world.deposit(account=account), "Withdraw the remaining balance first"),
        (lambda world, account: world.start_deposit(account=account), "can still be paid"),
        (withdraw_everything, "Money is moving"),
        (propose, "proposal"),
        (owe, "debt"),
        (announce_transfer, "not credited yet"),
    ],
)
def test_deleting_is_refused_with_the_reason(world, prepare, reason):
    account = world.new_account(keeper=Keeper.KASIR)
    prepare(world, account)
    with pytest.raises(Refused, match=reason):
        delete(world, account)


def test_deleting_needs_a_fresh_empty_reading_and_keeps_the_history(world, sandbox, sign_in):
    account, client = world.account, sign_in(world.staff)
    path = f"/admin/forex/account/{account.id}"
    world.deposit()
    va = fixed_vas.open_for(world.customer, account.id, "va-bri")
    sandbox.set_trading(int(account.login), profit="-312.50")
    client.forge(f"{path}/delete", reason="Asked for", owner_seen=account.customer_id, expect=409)
    world.run_jobs("balances")
    client.submit(path, "Delete the account", reason="Asked for")
    assert account.deleted_at
    assert va.retired_at
    assert (account.balance, len(world.all(Deposit))) == (0, 1)
    assert "Deleted" in client.visit(path).words
    assert ensure_accounts(world.customer)[AccountType.LIVE].id != account.id


def test_a_login_that_is_not_checked_yet_cannot_be_deleted(world, mt5_row):
    with pytest.raises(Refused, match="balance is not known"):
        delete(world, mt5_row(world.new_customer(), balance=900))


def test_unbinding_reads_mt5_and_leaves_nothing_in_the_ledger(app, world, sandbox):
    account = world.change(world.account, daily_cap=7)
    world.deposit()
    va = fixed_vas.open_for(world.customer, account.id, "va-bri")
    with pytest.raises(Refused, match=r"312\.50"):
        closing.unbind(account.id, "")
    sandbox.set_trading(int(account.login), profit="-312.50", margin=5)
    with pytest.raises(Refused, match="open positions"):
        closing.unbind(account.id, "")
    sandbox.set_trading(int(account.login), margin=0)

    result = app.test_cli_runner().invoke(unbind, [account.login], catch_exceptions=False)
    assert "no longer bound to FIAT USD" in result.output
    world.run_jobs()
    assert (account.denomination, account.balance, account.daily_cap) == (None, 0, None)
    assert va.retired_at
    assert world.book(Book.CUSTOMER, "USD") == 0


def test_unbinding_is_refused_while_mt5_is_down(world, sandbox):
    world.deposit()
    sandbox.switch("mt5", on=False)
    with pytest.raises(Refused, match="MT5 did not give the balance"):
        closing.unbind(world.account.id, "")


def test_an_active_investment_blocks_deleting_and_unbinding_an_empty_account(world):
    world.deposit(1_600_000)
    investment = invest(world, new_plan(world))
    assert (investment.state, world.account.balance) == ("active", 0)
    with pytest.raises(Refused, match="active investment"):
        delete(world, world.account)
    with pytest.raises(Refused, match="active investment"):
        closing.unbind(world.account.id, "")
