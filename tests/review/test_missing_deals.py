"""A deal that a dealer deleted is booked again only if its money went with it."""

from decimal import Decimal

import pytest

from cashier.remedies.offers import Remedy, offered
from models.operations import Operation
from tests.review.test_every_break import CORRECT, WRITE_OFF, login
from tests.review.test_lost_login import set_login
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
