from urllib.parse import parse_qs, urlsplit

import pytest
from sqlalchemy import text

from cashier.accounts.provisioning import ensure_accounts
from cashier.core.errors import Refused
from models.accounts import AccountType, Keeper, PasswordReset
from models.base import db
from tests.support.world import PASSWORD

RESET = "Reset the trading password"


def test_the_dashboard_shows_the_balance_its_age_the_caps_and_movements(world, sign_in, sandbox):
    world.deposit()
    sandbox.set_trading(int(world.account.login), profit=10)
    client = sign_in(world.customer)
    first = client.visit("/forex/dashboard")
    assert "Reading your balance" in first.words
    assert first.page.select("[data-live-url]")
    world.run_jobs("balances")
    words = client.visit("/forex/dashboard").words
    for shown in ("USD 322.50", "Read from MetaTrader", "left of USD 5,000.00", "USD 312.50", "DEMO account"):
        assert shown in words


def test_a_ledger_balance_says_that_it_is_not_the_terminals(world, sign_in, stock_plain):
    stock_plain(1, mt_version=4)
    response = sign_in(world.new_customer()).visit("/forex/dashboard")
    assert "not the terminal's" in response.words
    assert "Pool#123" not in response.text


@pytest.mark.parametrize(
    ("version", "hosted", "frames"),
    [
        (5, None, "https://trade.mql5.com https://metatraderweb.app"),
        (4, None, "https://metatraderweb.app"),
        (5, "https://mt.example.com/terminal", "https://mt.example.com"),
    ],
)
def test_the_terminal_is_framed_for_its_login(world, sign_in, stock_plain, plain_server, version, hosted, frames):
    world.change(plain_server, name="Kasir & Co-Live 2", terminal_url=hosted)
    account = stock_plain(1, mt_version=version, customer=world.new_customer(), active=True)
    response = sign_in(account.customer).visit(f"/forex/trade/{account.id}")
    source = response.page.iframe["src"]
    query = parse_qs(urlsplit(source).query)
    assert source.startswith(frames.split()[0])
    assert (query["login"], query.get("servers")) == (["7001"], None if hosted else ["Kasir & Co-Live 2"])
    assert response.headers["Content-Security-Policy"].endswith(f"frame-src {frames}")
    assert "Pool#123" in response.words
    assert "Pool" not in source
    assert b"Pool#123" not in db.session.scalar(text("SELECT password FROM accounts"))


def test_only_the_owner_sees_an_active_terminal(world, sign_in):
    path = f"/forex/trade/{world.account.id}"
    stranger = sign_in(world.new_customer())
    stranger.visit(path, expect=404)
    stranger.forge(f"{path}/password", password=PASSWORD, expect=404)
    world.change(world.account, active=False)
    response = sign_in(world.customer).visit(path)
    assert "inactive" in response.words
    assert "Trader#123" not in response.text


def test_an_account_without_a_login_explains_itself(world, sign_in):
    live = ensure_accounts(world.new_customer())[AccountType.LIVE]
    assert "being prepared" in sign_in(live.customer).visit(f"/forex/trade/{live.id}").words


def test_real_money_cannot_enter_or_leave_demo(world):
    demo = world.change(ensure_accounts(world.new_customer())[AccountType.DEMO], balance=10_000)
    with pytest.raises(Refused, match="practice money"):
        world.start_deposit(account=demo)
    with pytest.raises(Refused, match="practice money"):
        world.withdraw(10, account=demo)


def test_a_reset_survives_a_lost_answer_and_is_never_mailed(world, sign_in, sandbox, sent_mail):
    client, path = sign_in(world.customer), f"/forex/trade/{world.account.id}"
    client.submit(f"{path}/password", RESET, password="not the password", expect=422)
    assert not world.all(PasswordReset)
    for _ in range(2):
        assert "Being reset" in client.submit(f"{path}/password", RESET, password=PASSWORD).words
    sandbox.add_fault("mt5", "user/change_password", "drop_reply")
    world.run_until(lambda: not world.all(PasswordReset), "trading_passwords")
    password = sandbox.account(int(world.account.login)).password
    assert password != "Trader#123"
    assert password in client.visit(path).words
    (mail,) = [mail for mail in sent_mail(world.customer.email) if "trading password" in mail.subject]
    assert password not in mail.text


def test_a_refused_reset_keeps_the_old_password(world, sign_in, sandbox, sent_mail):
    sign_in(world.customer).submit(f"/forex/trade/{world.account.id}/password", RESET, password=PASSWORD)
    sandbox.add_fault("mt5", "user/change_password", "retcode_before", retcode=8)
    world.run_jobs("trading_passwords")
    assert world.account.password == "Trader#123"
    assert "could not be reset" in sent_mail(world.customer.email)[-1].subject


def test_an_account_that_kasir_keeps_has_no_reset(world, sign_in):
    account = world.new_account(keeper=Keeper.KASIR)
    sign_in(account.customer).forge(f"/forex/trade/{account.id}/password", password=PASSWORD, expect=409)
