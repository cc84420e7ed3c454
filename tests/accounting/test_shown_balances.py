from decimal import Decimal

from cashier.accounts.balances import balance_of
from cashier.core.times import now
from models.accounts import Account
from tests.support.moving_in import client_row


def test_imported_live_and_demo_accounts_show_their_balances_without_a_visit(world, mover):
    world.sandbox.add_logins([7001], balance="1500.25", name="Contoh Satu")
    world.sandbox.add_logins([9001], group="demo\\std", balance=8200)
    mover.load(client_row(), client_row(login=9001, Type="DEMO"))
    world.run_jobs("logins", "balances")
    shown = {account.type: balance_of(account).amount for account in world.all(Account)}
    assert shown == {"LIVE": Decimal("1500.25"), "DEMO": 8200}


def test_a_shown_balance_is_read_again_after_kasirs_own_deal(world):
    world.change(world.account, mt5_balance=0, mt5_read_at=now())
    world.deposit(5_000_000)
    world.run_jobs("balances")
    assert balance_of(world.account).amount == Decimal("312.50")
