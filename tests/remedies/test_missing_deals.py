"""A deal that a dealer deleted is booked again only if its money went with it."""

from decimal import Decimal

import pytest

from cashier.gateways.mt5 import Deal
from cashier.remedies.offers import Remedy, offered
from models.operations import Operation
from tests.remedies.test_every_break import CORRECT, WRITE_OFF, login
from tests.remedies.test_lost_login import set_login
from tests.support.withdrawals import on_mt5


@pytest.fixture
def deleted(world, reconciler):
    """From the history only: the login still has the USD 312.50."""
    world.sandbox.delete_deal(world.deposit().ticket)
    reconciler.reconcile()


def move_the_balance(world, amount):
    world.sandbox.delete_deal(world.sandbox.add_deal(login(world), amount).ticket)


@pytest.mark.parametrize("button", [CORRECT, WRITE_OFF])
def test_a_deal_whose_money_is_still_there_is_neither_booked_again_nor_written_off(world, queue, deleted, button):
    world.sandbox.set_trading(login(world), profit=-40)
    world.sandbox.add_deal(login(world), 1000, action=3)
    assert "still counts this deal" in queue.first.submit(queue.url(), button, reason="x", expect=409).words
    world.run_jobs()
    assert (on_mt5(world), world.account.balance) == (Decimal("272.50"), Decimal("312.50"))


def test_a_balance_that_the_history_does_not_explain_is_left_to_a_dealer(world, queue, deleted):
    move_the_balance(world, -7)
    assert "does not add up" in queue.first.submit(queue.url(), CORRECT, reason="x", expect=409).words


def test_the_balance_is_checked_again_on_confirming(world, queue, deleted):
    move_the_balance(world, "-312.50")
    queue.use(CORRECT)
    move_the_balance(world, "312.50")
    queue.second.submit(queue.url(), "Confirm", expect=409)
    world.run_jobs()
    assert (on_mt5(world), len(world.all(Operation))) == (Decimal("312.50"), 1)


def test_a_deal_missing_from_an_earlier_login_is_not_booked_on_the_present_one(world, deleted):
    set_login(*world.sandbox.add_logins(1))
    assert [offered(item) for item in world.open_items()] == [[Remedy.DISMISS]]


def test_a_deleted_duplicate_whose_money_stayed_is_left_to_a_dealer(world, queue, reconciler):
    world.deposit()
    duplicate = world.sandbox.add_deal(login(world), "312.50", world.all(Operation)[0].comment)
    reconciler.reconcile()
    world.sandbox.delete_deal(duplicate.ticket)
    assert "does not add up" in queue.first.submit(queue.url(), CORRECT, reason="x", expect=409).words


def test_swaps_and_commissions_count_towards_a_balance():
    trade = {"deal": 1, "login": 1, "action": 0, "profit": "9", "comment": "", "time": 0}
    assert Deal.read(trade | {"storage": "-0.25", "commission": "-3.50", "fee": "-1"}).charges == Decimal("-4.75")
