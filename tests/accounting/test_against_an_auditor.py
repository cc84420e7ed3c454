"""Kasir's figures against those that auditor.py works out from the sandbox's records."""

import io
import json
import random
import subprocess
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import psycopg
import pytest
from click.testing import CliRunner

from app import cli
from cashier.core.periods import today
from cashier.core.times import now
from cashier.reconciliation import settlement, steps
from cashier.withdrawals import approval
from models.policy import FIAT_USD
from models.servers import Group
from models.withdrawals import WithdrawalState
from sandbox.control import SandboxControl
from sandbox.demo.seed.books import OPENING_BALANCES_IDR
from sandbox.demo.seed.passing_time import Calendar
from sandbox.demo.stack import KASIR, SOURCE_FOLDER, inherited_environment
from sandbox.settings import BANK_OPENING_BALANCE
from tests.accounting.auditor import Auditor
from tests.demo.running import query, running_demo
from tests.exports.test_exports import export
from tests.support.closing import OPENING_IDR, close_the_night, run_close

DAYS, FEE = 6, 2


def live_a_day(world, accounts, chance, provider):
    world.use_provider(provider)
    for account in accounts:
        world.deposit(
            chance.randint(20, 60) * 100_000, account=account, method=chance.choice(["qris", "va-bca", "va-bri"])
        )
        profit, floating = (Decimal(chance.randint(-2000, 2000)) / 100 for _ in range(2))
        world.sandbox.set_trading(int(account.login), profit=profit, floating=floating)
    withdrawal = world.withdraw(chance.randint(10, 80), account=chance.choice(accounts))
    approval.approve(withdrawal.id, world.staff)
    world.run_until(lambda: withdrawal.state is WithdrawalState.PAID)


def test_a_seeded_week_has_the_auditors_owed_held_and_income(opened, kasir_settings, sign_in):
    world, chance = opened, random.Random(18)
    world.set_policy(deposit_spread_percent=Decimal("0.5"), withdrawal_spread_percent=Decimal("0.75"))
    world.set_denomination(withdrawal_fee=FEE)
    cents = world.add(Group(server_id=world.server.id, name="real\\cent", denomination=FIAT_USD, multiplier=100))
    accounts = [world.new_account(), world.new_account(group=cents)]
    world.sandbox.add_logins(2, balance=123)
    rates = [chance.randint(15_800, 16_700) for _ in range(DAYS)]
    with psycopg.connect(kasir_settings["DATABASE_URL"], autocommit=True) as connection:
        calendar = Calendar(connection, world.sandbox)
        for day, rate in enumerate(rates):
            world.set_rate(rate)
            calendar.let_pass(timedelta(days=1))
            live_a_day(world, accounts, chance, ("xendit", "midtrans")[day % 2])
            close_the_night()
    world.pay("NOBODYS", 350_000, provider="xendit")
    world.run_jobs()
    steps.complete(settlement.import_file(io.BytesIO(world.sandbox.settlement_file("midtrans/transactions")), "m.csv"))
    assert CliRunner().invoke(cli, ["reconcile", "--since", str(today() - timedelta(days=DAYS + 1))]).exit_code == 0

    def market_rate_at(moment):
        day = DAYS - 1 - round((now() - moment) / timedelta(days=1))
        return day, rates[day]

    summary, auditor = run_close(), Auditor(world.sandbox.url)
    assert (summary["unexplained_idr"], summary["unexplained_logins"]) == ({}, 0)
    owed = {currency: Decimal(amount) for currency, amount in summary["owed"].items()}
    assert owed == {"USD": auditor.dollars_owed_on_mt5(), "IDR": auditor.rupiah_never_credited()}
    assert Decimal(summary["held"]["IDR"]) == auditor.rupiah_held(2 * OPENING_IDR)
    rows = export(sign_in(world.staff), "income", today() - timedelta(days=DAYS + 1))
    earned = {row["Kind"]: Decimal(row["Earned (a cost is negative)"]) for row in rows}
    for kind, amount_idr in auditor.income(market_rate_at, FEE).items():
        # Kasir values each entry in whole rupiah, and the auditor does not round.
        assert amount_idr
        assert abs(earned[kind] - amount_idr) < 3 * DAYS, kind


@pytest.mark.slow
def test_the_demos_month_closes_with_nothing_unexplained_until_a_million_goes_missing(tmp_path):
    with running_demo(tmp_path) as demo, closing(SandboxControl(demo["DEMO_SANDBOX_URL"])) as sandbox:

        def close():
            environment = inherited_environment() | demo
            done = subprocess.run(
                [*KASIR, "close"], env=environment, cwd=SOURCE_FOLDER, capture_output=True, check=True
            )
            return json.loads(done.stdout.splitlines()[-1])

        summary, auditor = close(), Auditor(sandbox.url)
        assert query(demo, "SELECT count(*) FROM closes WHERE unexplained_logins > 0 OR NOT is_complete") == [(0,)]
        assert query(demo, "SELECT source, unexplained FROM close_lines WHERE unexplained <> 0") == []
        assert summary["unexplained_dealer_deals"] == 0
        assert query(demo, "SELECT count(*) > 0 FROM dealer_deals") == [(True,)]
        parts = dict(
            query(demo, f"SELECT part, sum(amount) FROM close_lines WHERE close_id = {summary['close']} GROUP BY 1")
        )
        assert parts["bank"] > 0
        assert parts["logins"] + parts.get("unknown_logins", 0) == auditor.dollars_owed_on_mt5()
        assert Decimal(summary["held"]["IDR"]) == auditor.rupiah_held(
            sum(OPENING_BALANCES_IDR.values()) + BANK_OPENING_BALANCE
        )

        ((balance_idr,),) = query(demo, "SELECT balance_idr FROM provider_statuses WHERE name = 'midtrans'")
        sandbox.set_balance("midtrans", balance_idr - 1_000_000)
        after = close()
        assert after["unexplained_idr"] == {"midtrans": "-1000000"}
        assert Decimal(after["surplus_idr"]) == Decimal(summary["surplus_idr"]) - 1_000_000
