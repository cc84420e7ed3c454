"""Wallets, bank transfers and investments, set up through their own use cases."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.bank_transfers import booking
from cashier.bank_transfers import requests as bank_transfers
from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.core.times import now
from cashier.investments import plans, requests, results
from cashier.wallets import transfers
from cashier.wallets.holdings import wallets_of
from models.accounts import Keeper
from models.base import db
from models.policy import FIAT_IDR, FIAT_USD

USDT, BTC = "SPOT USDT", "SPOT BTC"
SEGREGATED = "Bank Contoh 000-111-2223\nPT Contoh Berjangka (rekening terpisah)"
DRAFT = plans.Draft("Sample plan", FIAT_USD, Decimal(10), Decimal(500), [30, 90], "Sample terms.", 1, 7, True)
SETTLING = ("investments", "operations")


@pytest.fixture(params=list(Keeper))
def keeper(request, world):
    """Runs the test once for each keeper of `world.account`."""
    world.account = world.new_account(keeper=request.param)
    return request.param


def held(world, account=None):
    """Return the account's balance, after checking that MT5's deals agree with the ledger."""
    account = account or world.account
    db.session.refresh(account)
    if account.keeper is Keeper.MT5:
        assert sum(deal.amount for deal in world.deals(account)) == account.balance
    return account.balance


def wallet_of(world, code=FIAT_USD, customer=None):
    world.set_denomination(code, enabled=True)
    return next(wallet for wallet in wallets_of(customer or world.customer) if wallet.denomination == code)


def transfer(world, wallet, amount, account=None):
    ask = transfers.Ask(wallet.id, (account or world.account).id, Decimal(amount))
    return transfers.request(wallet.customer, ask, transfers.preview_fee(wallet.customer, ask), new_token())


def announce(world, amount, account=None):
    account = account or world.account
    code = bank_transfers.sent_as(account).code
    world.set_denomination(code, deposit_instructions=SEGREGATED if code == FIAT_IDR else "Sample address")
    return bank_transfers.start(account.customer, account.id, Decimal(amount), new_token())


def record(world, announced, amount=None, bank_reference=None, received_at=None):
    arrival = (Decimal(amount or announced.amount), received_at or now(), bank_reference or f"1{new_token()}")
    return booking.record(announced.id, *arrival, "Contoh Satu", world.staff)


def book(world, announced, *arguments, **options):
    booking.confirm(record(world, announced, *arguments, **options).id, world.second_staff)
    world.run_jobs()
    return announced


def new_plan(world, **changes):
    return plans.save(None, replace(DRAFT, **changes), world.staff)


def ask_to_invest(world, plan, principal=100, account=None, days=30):
    account = account or world.account
    ask = requests.Ask(account.id, plan.id, plan.terms.version, Decimal(principal), days)
    return requests.invest(account.customer, ask, new_token())


def invest(world, *arguments, **options):
    investment = ask_to_invest(world, *arguments, **options)
    world.run_jobs()
    return investment


def confirm_result(world, investment, result):
    results.confirm(results.record(investment.id, Decimal(result), "Statement 12", world.staff).id, world.second_staff)


def age(world, investment, days):
    """Make the investment look as if it had started that many days ago."""
    started_at = now() - timedelta(days=days)
    matures_at = started_at + timedelta(days=investment.duration_days)
    world.change(investment, started_at=started_at, matures_at=matures_at, due_at=matures_at)


def at_once(world, *calls, refresh=True):
    """Run each call on its own thread and connection, at the same moment. A refusal is returned, not raised."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        with world.app.app_context():
            barrier.wait()
            try:
                return call()
            except Refused as refusal:
                return refusal

    with ThreadPoolExecutor(len(calls)) as pool:
        outcomes = list(pool.map(lambda call: contextvars.Context().run(run, call), calls))
    if refresh:
        db.session.expire_all()
    return outcomes
