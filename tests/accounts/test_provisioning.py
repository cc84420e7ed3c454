from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from threading import Barrier

from sqlalchemy import update

from cashier.accounts import pool_stock
from cashier.accounts.provisioning import ensure_accounts
from cashier.db.transactions import transaction
from models.accounts import Account, AccountType, Keeper
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.policy import FIAT_IDR
from models.servers import Group
from models.users import Level, User

DEMO, LIVE = AccountType.DEMO, AccountType.LIVE


def visit_at_once(app, customer_ids):
    barrier = Barrier(len(customer_ids))

    def visit(customer_id):
        with app.app_context():
            barrier.wait()
            ensure_accounts(db.session.get(User, customer_id))

    db.session.rollback()
    with ThreadPoolExecutor(len(customer_ids)) as threads:
        list(threads.map(visit, customer_ids))


def test_fifty_first_visits_at_once_share_twenty_logins_without_a_clash(app, world, stock_plain):
    stock_plain(20, LIVE)
    stock_plain(20, DEMO)
    customer_ids = [world.new_customer(verified=False).id for _ in range(50)]
    visit_at_once(app, customer_ids)
    for account_type in (DEMO, LIVE):
        accounts = world.all(Account, Account.type == account_type)
        assert sorted(account.customer_id for account in accounts) == customer_ids
        assert len({account.login for account in accounts if account.active}) == 20
        assert [(each.login, each.balance) for each in accounts if not each.active] == [(None, 0)] * 30


def test_one_customer_in_ten_tabs_takes_one_login(app, world, stock_plain):
    stock_plain(5)
    visit_at_once(app, [world.new_customer().id] * 10)
    assert len(world.all(Account, Account.customer_id.is_not(None))) == 2
    assert pool_stock.levels()[1].in_stock == 4


def test_the_level_gates_only_a_new_live_account(world, sign_in):
    holder = world.account.customer
    with transaction():
        db.session.execute(update(Level).values(features=[]))
    newcomer = world.new_customer()
    assert "not available on your account" in sign_in(newcomer).visit("/forex/dashboard").words
    assert set(ensure_accounts(newcomer)) == {DEMO}
    assert world.account.login in sign_in(holder).visit("/forex/dashboard").words


def test_a_new_dollar_account_takes_the_default_fixed_rate(world, mt5_row):
    world.set_policy(default_fixed_rate=10_000)
    world.add(Group(server_id=world.server.id, name="real\\idr", denomination=FIAT_IDR))
    mt5_row(), mt5_row(group="real\\idr")
    world.run_jobs("logins")
    dollars, rupiah, waiting = (ensure_accounts(world.new_customer()) for _ in range(3))
    assert [each[LIVE].fixed_rate for each in (dollars, rupiah, waiting)] == [10_000, None, 10_000]
    assert dollars[DEMO].fixed_rate is None


def test_new_stock_moves_a_waiting_balance_to_mt5_once_and_tells_the_customer(world, mt5_row, sent_mail):
    account = ensure_accounts(world.new_customer())[LIVE]
    world.deposit(account=account)
    login = mt5_row().login
    world.run_jobs("logins", "waiting_accounts")
    assert (account.login, account.keeper, account.active) == (login, Keeper.KASIR, False)
    world.run_jobs("operations", "logins", "waiting_accounts")
    assert (account.keeper, account.active, account.password) == (Keeper.MT5, True, "Trader#123")
    assert [deal.amount for deal in world.deals(account)] == [Decimal("312.50")]
    (ready,) = [mail for mail in sent_mail(account.customer.email) if "ready" in mail.subject]
    assert f"/forex/trade/{account.id}" in ready.text
    assert "Trader#123" not in ready.text


def test_a_newcomer_does_not_pass_someone_who_waits(world, stock_plain):
    first = ensure_accounts(world.new_customer())[LIVE]
    stock_plain(1)
    second = ensure_accounts(world.new_customer())[LIVE]
    world.run_jobs("waiting_accounts")
    assert (first.login, first.active, second.login) == ("7001", True, None)


def test_a_waiting_account_takes_only_its_own_denomination_and_holds_nobody_up(world, mt5_row):
    world.add(Group(server_id=world.server.id, name="real\\idr", denomination=FIAT_IDR))
    funded, about_to_pay, untouched = (ensure_accounts(world.new_customer())[LIVE] for _ in range(3))
    world.deposit(account=funded)
    world.start_deposit(account=about_to_pay)
    login = mt5_row(group="real\\idr").login
    world.run_jobs("logins", "waiting_accounts")
    assert [each.login for each in (funded, about_to_pay, untouched)] == [None, None, login]


def test_an_open_withdrawal_delays_the_login(world, stock_plain):
    account = ensure_accounts(world.new_customer())[LIVE]
    world.deposit(account=account)
    world.withdraw(10, account=account)
    stock_plain(1)
    world.run_jobs("waiting_accounts")
    assert account.login is None


def test_low_stock_sounds_an_alarm_until_it_is_refilled(world, stock_plain):
    stock_plain(9)
    for _ in range(7):
        ensure_accounts(world.new_customer())
    demo, live = pool_stock.levels()
    assert (live.in_stock, live.days_left, demo.waiting, demo.days_left) == (2, 2, 7, 0)
    standing = (Alarm.kind == AlarmKind.POOL_LOW, Alarm.cleared_at.is_(None))
    world.run_jobs("pool_stock")
    assert [alarm.cause for alarm in world.all(Alarm, *standing)] == ["DEMO", "LIVE"]
    stock_plain(8)
    world.run_jobs("pool_stock")
    assert [alarm.cause for alarm in world.all(Alarm, *standing)] == ["DEMO"]
