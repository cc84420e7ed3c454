from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.controls import pauses
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.gateways.mt5 import Connection, Mt5Error
from cashier.operation_runner import to_mt5
from cashier.operation_runner.outcomes import Outcome, Result, record
from models.base import db
from models.deposits import DepositState
from models.operations import Operation
from models.operations import OperationState as State
from models.reviews import ReviewKind

BALANCE = "/trade/balance"


@pytest.fixture
def queued(world):
    """A deposit's operation, not yet looked at."""
    world.deposit_row = world.start_deposit()
    world.pay(world.deposit_row.reference)
    world.run_jobs("payments")
    (operation,) = world.all(Operation)
    return operation


def look(world, times=1):
    for _ in range(times):
        world.make_all_due()
        world.run_jobs("operations", rounds=1)


def make_unknown(world, operation):
    world.sandbox.add_fault("mt5", BALANCE, "drop_request")
    world.run_until(lambda: operation.state is State.UNKNOWN, "operations")
    world.change(operation, deadline=now() - timedelta(seconds=1))


@pytest.mark.parametrize("effect", ["drop_reply", "error_after", "html_after", "retcode_after"])
def test_a_deal_whose_answer_was_lost_is_found_and_not_sent_again(world, queued, effect):
    world.sandbox.add_fault("mt5", BALANCE, effect)
    world.run_until(lambda: queued.state is State.DONE)
    assert ([deal.ticket for deal in world.deals()], queued.attempt) == ([queued.ticket], 1)


def test_it_searches_before_the_first_attempt(world, queued):
    deal = world.sandbox.add_deal(int(queued.login), "312.50", queued.comment, booked_at=now() - timedelta(hours=5))
    look(world)
    assert (queued.ticket, queued.attempt, len(world.deals())) == (deal.ticket, 0, 1)


@pytest.mark.parametrize("effect", ["error_before", "html_before", "retcode_before", "drop_request"])
def test_a_failed_search_is_not_an_empty_one(world, queued, effect):
    world.sandbox.add_fault("mt5", "/deal/get_batch", effect, count=100)
    look(world, 2)
    assert (queued.state, queued.attempt, world.deals()) == (State.QUEUED, 0, [])


@pytest.mark.parametrize(("amount", "action"), [("300", 2), ("312.50", 3)])
def test_a_similar_deal_stops_it_for_review(world, queued, amount, action):
    world.sandbox.add_deal(int(queued.login), amount, queued.comment, action=action)
    settings().mt5_quiet_seconds = 0.001
    look(world, 4)
    assert (queued.state, len(world.deals())) == (State.UNKNOWN, 1)
    assert [item.kind for item in world.open_items()] == [ReviewKind.OPERATION_AMBIGUOUS]


def test_it_is_sent_again_only_after_two_empty_searches_a_quiet_period_apart(world, queued):
    make_unknown(world, queued)
    world.run_until(lambda: queued.found_empty_at, "operations")
    look(world, 3)
    assert (queued.state, world.deals()) == (State.UNKNOWN, [])

    world.change(queued, found_empty_at=now() - timedelta(minutes=5))
    world.run_until(lambda: queued.state is State.DONE)
    assert (len(world.deals()), queued.attempt) == (1, 2)


def test_a_search_before_the_deadline_or_without_its_total_does_not_count(world, queued):
    make_unknown(world, queued)
    world.run_until(lambda: queued.found_empty_at, "operations")
    world.change(queued, deadline=now() + timedelta(minutes=1), found_empty_at=None)
    look(world, 2)
    assert queued.found_empty_at is None

    world.change(queued, deadline=now() - timedelta(minutes=1))
    world.sandbox.add_fault("mt5", "/deal/get_total", "retcode_before", count=100)
    look(world, 2)
    assert queued.found_empty_at is None


@pytest.mark.parametrize(("quiet_seconds", "deals"), [(300, 1), (0.001, 2)])
def test_lagging_history_doubles_a_deal_only_when_it_outlasts_the_quiet_period(world, queued, quiet_seconds, deals):
    settings().mt5_quiet_seconds = quiet_seconds
    world.sandbox.configure(mt5_history_lag_seconds=60)
    world.sandbox.add_fault("mt5", BALANCE, "drop_reply")
    world.run_until(lambda: queued.state is State.UNKNOWN, "operations")
    world.change(queued, deadline=now() - timedelta(seconds=1))
    world.run_until(lambda: queued.found_empty_at, "operations")
    look(world, 4)
    assert len(world.deals()) == deals


def test_a_claim_fails_when_the_attempt_has_moved_on_since_the_search(world, queued):
    db.session.expunge(queued)
    assert to_mt5.claim([queued]) == {queued.id}
    assert to_mt5.claim([queued]) == set()
    record([Outcome(queued.id, 1, Result.NOT_WRITTEN)])
    assert world.all(Operation)[0].state is State.QUEUED
    assert to_mt5.claim([queued]) == set()


def test_a_ticket_is_recorded_whichever_attempt_it_came_from(world, queued):
    make_unknown(world, queued)
    record([Outcome(queued.id, 0, Result.BOOKED, [777])])
    assert (queued.state, queued.ticket) == (State.DONE, 777)
    record([Outcome(queued.id, 1, Result.BOOKED, [777, 778])])
    assert [(item.kind, item.evidence) for item in world.open_items()] == [(ReviewKind.DUPLICATE_DEAL, {"ticket": 778})]
    assert world.account.balance == Decimal("312.50")


def test_a_refused_credit_stays_owed(world, queued):
    world.sandbox.add_fault("mt5", BALANCE, "retcode_before", retcode=8)
    look(world, 2)
    assert (queued.state, queued.retcode, world.deposit_row.state) == (State.REFUSED, 8, DepositState.PAID)
    assert [item.kind for item in world.open_items()] == [ReviewKind.OPERATION_REFUSED]


def test_an_outage_only_delays(world, queued):
    world.sandbox.switch("mt5", on=False)
    look(world, 2)
    assert (queued.state, world.account.balance) == (State.QUEUED, 0)
    world.sandbox.switch("mt5", on=True)
    world.run_until(lambda: queued.state is State.DONE)
    assert len(world.deals()) == 1


def test_a_pause_between_the_search_and_the_claim_stops_it(world, queued):
    pauses.pause(pauses.MONEY, "test", None)
    assert to_mt5.claim([queued]) == set()


@pytest.mark.parametrize("command", ["deals", "deal_count"])
def test_a_login_whose_history_cannot_be_read_holds_up_no_other(world, queued, monkeypatch, command):
    make_unknown(world, queued)
    read, login = getattr(Connection, command), queued.login

    def fail_for_one_login(connection, logins, start, end):
        if login in logins:
            raise Mt5Error("MT5's reply is too large or was cut short")
        return read(connection, logins, start, end)

    monkeypatch.setattr(Connection, command, fail_for_one_login)
    other = world.start_deposit(account=world.new_account())
    world.pay(other.reference)
    world.run_jobs("payments")
    look(world, 2)
    assert (other.state, queued.state, world.deals()) == (DepositState.CREDITED, State.UNKNOWN, [])
