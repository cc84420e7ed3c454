"""Lines that the bank adds, moves or takes back after Kasir has read them, and reads that overtake each other."""

from datetime import timedelta

import pytest

from cashier.bank import coverage, decisions, feed
from cashier.core.errors import Refused
from cashier.core.periods import start_of, today
from cashier.core.times import now
from cashier.gateways.bank import bca
from cashier.remedies import applying
from cashier.remedies.offers import Remedy, offered
from models.bank import LineState
from models.payments import Payment
from models.reviews import ReviewKind as Kind
from tests.support import bank

NAME = "Contoh Satu"


@pytest.fixture
def account(world):
    return bank.add_account(world, start_day=today() - timedelta(days=5), credits_automatically=True)


@pytest.fixture
def amount_idr(world, account):
    return int(world.change(bank.request(world), created_at=now() - timedelta(days=5)).amount)


def at(days_ago, hour=10):
    return start_of(today() - timedelta(days=days_ago)) + timedelta(hours=hour)


def test_a_strangers_line_that_comes_in_before_an_equal_one_is_not_taken_for_the_customers(world, amount_idr):
    world.sandbox.bank_transfer(amount_idr, NAME, at=at(1))
    bank.run(world)
    world.sandbox.bank_transfer(amount_idr, "Orang Lain", at=at(1, hour=9))
    for _ in range(2):
        bank.run(world)
    assert [line.party for line in bank.lines(world)] == ["CONTOH SATU", "ORANG LAIN"]
    assert bank.item_kinds(world) == [Kind.THIRD_PARTY]


def test_of_two_equal_lines_the_one_that_the_bank_took_back_is_the_one_that_vanishes(world, amount_idr):
    strangers = world.sandbox.bank_transfer(amount_idr, "Orang Lain")
    world.sandbox.bank_transfer(amount_idr, NAME)
    bank.run(world)
    world.sandbox.remove_bank_line(strangers.id)
    for _ in range(2):
        bank.run(world)
    assert [line.party for line in bank.lines(world) if line.vanished_at] == ["ORANG LAIN"]


def test_another_senders_equal_line_does_not_bring_a_vanished_one_back(world, amount_idr):
    sent = world.sandbox.bank_transfer(amount_idr, NAME)
    bank.run(world)
    world.sandbox.remove_bank_line(sent.id)
    bank.run(world)
    world.sandbox.bank_transfer(amount_idr, "Orang Lain")
    for _ in range(2):
        bank.run(world)
    assert [(line.party, bool(line.vanished_at)) for line in bank.lines(world)] == [
        ("CONTOH SATU", True),
        ("ORANG LAIN", False),
    ]


@pytest.mark.parametrize("is_decided", [True, False])
def test_a_line_that_moves_twice_is_one_payment_and_can_be_reversed_if_it_then_goes(
    world, account, amount_idr, is_decided
):
    sent = world.sandbox.bank_transfer(amount_idr, NAME, at=at(3))
    bank.run(world)
    for days_ago in (2, 1):
        world.sandbox.date_bank_line(sent.id, at(days_ago))
        bank.run(world)
        assert (bank.item_kinds(world), len(world.all(Payment))) == ([Kind.LINE_IN_DOUBT], 1)
        if is_decided:
            bank.decide(world, bank.lines(world)[-1], "same_line")
    world.sandbox.remove_bank_line(sent.id)
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.LINE_VANISHED]
    bank.decide(world, bank.lines(world)[0], "reverse")
    assert (sum(deal.amount for deal in world.deals()), coverage.book_and_statement(account).difference) == (0, 0)


def test_money_whose_line_has_vanished_cannot_be_credited_or_refunded(world, account, amount_idr, sign_in):
    world.change(account, credits_automatically=False)
    sent = world.sandbox.bank_transfer(amount_idr, NAME, at=at(2))
    bank.run(world)
    (item,) = world.open_items()
    world.sandbox.remove_bank_line(sent.id)
    bank.run(world)
    assert offered(item) == []
    assert "does not have this line" in sign_in(world.staff).visit(f"/admin/review/{item.id}").words
    with pytest.raises(Refused, match="does not apply"):
        applying.apply(item.id, Remedy.CREDIT, applying.Terms(), "Matches", world.staff)

    world.sandbox.bank_transfer(amount_idr, NAME, at=at(1))
    bank.run(world)
    assert offered(item) == []
    bank.decide(world, bank.lines(world)[1], "same_line")
    assert offered(item)[0] is Remedy.CREDIT


def test_an_answer_that_a_later_read_has_overtaken_makes_nothing_vanish(world, account, amount_idr, monkeypatch):
    ask, account_id = bca.BcaFeed.statements, account.id

    def slowly(*arguments):
        answer = list(ask(*arguments))
        monkeypatch.setattr(bca.BcaFeed, "statements", ask)
        world.sandbox.bank_transfer(amount_idr, NAME)
        feed.read(account_id)
        return answer

    monkeypatch.setattr(bca.BcaFeed, "statements", slowly)
    feed.read(account_id)
    assert coverage.book_and_statement(account).difference == 0
    bank.run(world)
    assert (len(world.deals()), world.open_items()) == (1, [])


def test_a_day_too_long_for_the_feed_does_not_stop_the_days_after_it(world, account, amount_idr, monkeypatch):
    monkeypatch.setattr(bca, "MOST_LINES", 3)
    busy = next(n for n in (2, 3, 4) if at(n).weekday() in (1, 2, 3, 4))  # a weekend's answer includes the Monday
    for _ in range(3):
        world.sandbox.bank_transfer(1_000_000, "Orang Lain", at=at(busy))
    world.sandbox.bank_transfer(amount_idr, NAME)
    bank.run(world)
    assert (len(world.deals()), "Upload that day as a file" in account.feed_error) == (1, True)
    bank.confirm(world, bank.upload(world, "bca-business.csv"))
    bank.run(world)
    assert (len(bank.lines(world)), account.feed_error, coverage.book_and_statement(account).difference) == (4, None, 0)


def test_a_line_credited_to_the_wrong_request_can_be_credited_to_the_right_one(world, account):
    theirs = world.new_account(world.new_customer(name="Siti Aminah"))
    wrong, right = bank.request(world), bank.request(world, account=theirs)
    world.sandbox.bank_transfer(20_000_000, rail="cash")
    bank.run(world)
    (line,) = bank.lines(world)
    bank.decide(world, line, "credit_request", wrong.reference)
    applying.reverse_deposit(wrong.reference, "Another customer's slip", world.staff)
    world.run_jobs()
    bank.decide(world, line, "credit_request", right.reference)
    assert (sum(deal.amount for deal in world.deals()), [deal.amount for deal in world.deals(theirs)]) == (0, [1250])


def test_a_line_dated_on_the_next_working_day_is_booked_now(world):
    account, ahead = bank.add_account(world, "mandiri", today()), today() + timedelta(days=2)
    world.sandbox.bank_transfer(int(bank.request(world).amount), NAME, bank="mandiri", at=start_of(ahead))
    bank.confirm(world, bank.upload(world, "mandiri-mcm.csv", today(), ahead))
    assert ([line.state for line in bank.lines(world)], len(world.deals())) == ([LineState.PAYMENT], 1)
    assert decisions.offered(bank.lines(world)[0]) == []
    assert coverage.book_and_statement(account).book == bank.lines(world)[0].amount
