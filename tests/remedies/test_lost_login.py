"""A login that MT5 no longer has: two people give it up, and the account starts again."""

from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.account_admin import closing
from cashier.accounts import provisioning
from cashier.core.references import new_token
from cashier.core.times import now
from cashier.withdrawals import requests
from models.accounts import Account, AccountType, Keeper
from models.deposits import DepositState
from models.operations import Operation, OperationState
from tests.remedies.test_every_break import assert_all_agree, past_the_guards

GIVE_UP = "Give up the login"


def set_login(login):
    past_the_guards(f"UPDATE accounts SET login = '{login}', mt5_read_at = NULL")


def open_its_page(world, queue):
    queue.first.visit(f"/admin/forex/account/{world.account.id}")
    world.run_jobs("balances")


def test_a_credit_and_a_refund_to_a_lost_login_reach_the_next_one(world, queue):
    world.deposit()
    withdrawal = world.withdraw(100)
    set_login(404)
    requests.cancel(world.customer, withdrawal.reference)
    deposit = world.deposit(800_000)
    url = f"/admin/review/{world.open_items()[0].id}"
    proposed = queue.first.submit(url, GIVE_UP, reason="archived by a dealer")
    assert "212.50" in proposed.words
    assert world.account.keeper is Keeper.MT5
    queue.second.submit(url, "Confirm")
    world.run_jobs()
    assert (deposit.state, world.account.balance, world.open_items()) == (DepositState.CREDITED, 150, [])

    (login,) = world.sandbox.add_logins(1)
    details = {"server_id": world.server.id, "login": str(login), "password": "Trader#123", "mt_version": 5}
    world.add(Account(type=AccountType.LIVE, **details))
    world.run_jobs("logins")
    provisioning.fill_waiting()
    world.run_jobs()
    assert (world.account.keeper, world.sandbox.account(login).balance) == (Keeper.MT5, Decimal(150))
    assert_all_agree(world)


@pytest.mark.parametrize("profit", [0, 500])
def test_an_account_whose_login_is_lost_can_be_deleted_once_that_is_given_up(world, queue, profit):
    world.deposit()
    if profit:  # which leaves the ledger below zero
        world.sandbox.set_trading(int(world.account.login), profit=profit)
        world.withdraw(400)
    set_login(404)
    open_its_page(world, queue), open_its_page(world, queue)
    queue.use(GIVE_UP)
    queue.confirm()
    assert (world.account.login, world.account.balance, world.open_items()) == (None, 0, [])
    if not profit:
        closing.delete(world.account.id, world.customer.id, world.staff, "Asked for")
        assert world.account.deleted_at


def lose_the_login_mid_call(world):
    """The one queued operation gets no answer, and its login then goes."""
    (operation,) = world.all(Operation, Operation.state == OperationState.QUEUED)
    world.sandbox.add_fault("mt5", "/trade/balance", "drop_request")
    world.run_until(lambda: operation.state is OperationState.UNKNOWN, "operations")
    set_login(404)
    return world.change(operation, login="404")


def test_a_credit_with_no_answer_from_a_lost_login_opens_an_item_and_is_paid_once(world, queue):
    first = world.start_deposit()
    world.pay(first.reference)
    world.run_jobs("payments")
    credit = lose_the_login_mid_call(world)
    world.run_until(world.open_items, "operations", "balances")
    second = world.start_deposit(800_000)
    world.pay(second.reference)
    world.run_jobs("payments")

    queue.use(GIVE_UP)
    assert f"{first.reference} (+312.50)" in queue.second.visit(queue.url()).words
    assert "may still be booked" in queue.second.submit(queue.url(), "Confirm", expect=409).words
    world.change(credit, deadline=now() - timedelta(hours=1))
    queue.second.submit(queue.url(), "Confirm")
    world.run_until(lambda: first.state is second.state is DepositState.CREDITED)
    assert (world.account.keeper, world.account.balance, world.open_items()) == (Keeper.KASIR, Decimal("362.50"), [])


def test_a_debit_with_no_answer_from_a_lost_login_pays_and_refunds_nothing(world, queue):
    world.deposit()
    ask = requests.Ask(world.account.id, Decimal(100), world.new_destination(world.customer).id)
    withdrawal = requests.request(world.customer, ask, new_token())
    world.change(lose_the_login_mid_call(world), deadline=now() - timedelta(hours=1))
    world.run_until(world.open_items, "operations", "balances")
    queue.use(GIVE_UP)
    queue.confirm()
    assert (withdrawal.state, world.account.balance, world.open_items()) == ("rejected", 0, [])


def test_a_login_that_is_back_cannot_be_given_up_and_its_item_closes(world, queue):
    login = world.account.login
    set_login(404)
    open_its_page(world, queue)
    queue.use(GIVE_UP)
    set_login(login)
    queue.second.submit(queue.url(), "Confirm", expect=409)
    open_its_page(world, queue)
    assert (world.account.keeper, world.open_items()) == (Keeper.MT5, [])
