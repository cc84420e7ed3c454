"""A promoted standby that has every commit lets money move again by itself. Anything less waits for an operator."""

import pytest

from cashier.controls import pauses
from cashier.core.settings import settings
from cashier.db.enqueue import redis
from cashier.db.transactions import transaction
from cashier.reconciliation import failover
from cashier.reconciliation.restore_detection import REASON, Watch
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.deposits import DepositState
from models.policy import Pause
from models.reconciliation import DatabaseIdentity, Run
from models.reviews import ReviewKind
from models.withdrawals import WithdrawalState as State
from tests.support.withdrawals import approved, assert_paid_once
from tests.withdrawals.test_adoption import sent_before_the_restore


@pytest.fixture
def promote(funded, reconciler, postgres_server):
    """`promote()` restarts PostgreSQL as a standby and promotes it, which starts a new timeline."""
    Watch(redis()).beat(), Watch(redis()).beat()

    def promote():
        db.session.rollback()
        db.engine.dispose()
        postgres_server.fail_over()
        Watch(redis()).beat()
        assert [pause.scope for pause in funded.all(Pause)] == [pauses.RESTORE]

    return promote


def run_job(world):
    world.make_all_due()
    world.run_jobs("failover")


def active_alarms(world):
    return [alarm.kind for alarm in world.all(Alarm, Alarm.cleared_at.is_(None))]


def its_mark():
    return f"database:{db.session.get_one(DatabaseIdentity, 1, populate_existing=True).lineage}"


def assert_waits_for_an_operator(world):
    run_job(world)
    assert [pause.reason for pause in world.all(Pause)] == [REASON]
    assert active_alarms(world) == [AlarmKind.DATABASE_RESTORED]


def test_a_failover_that_lost_nothing_resumes_after_the_quiet_period_and_holds_nothing(funded, provider, promote):
    withdrawal = approved(funded)
    promote()
    settings().mt5_quiet_seconds = 300
    run_job(funded)
    assert (active_alarms(funded), funded.all(Run)) == ([AlarmKind.DATABASE_FAILED_OVER], [])

    settings().mt5_quiet_seconds = 0.001
    run_job(funded)
    assert (funded.all(Pause), active_alarms(funded), funded.open_items()) == ([], [], [])
    assert_paid_once(funded, withdrawal)


def test_a_payment_made_during_the_failover_is_credited_and_is_no_sign_of_loss(funded, provider, promote):
    deposit = funded.start_deposit()
    promote()
    funded.pay(deposit.reference, deliveries=0)
    run_job(funded)
    funded.run_until(lambda: deposit.state is DepositState.CREDITED)


@pytest.mark.parametrize("system", ["mt5", "xendit", "midtrans"])
def test_it_resumes_only_once_every_system_has_answered(funded, promote, system):
    promote()
    funded.sandbox.switch(system, on=False)
    run_job(funded)
    assert [pause.scope for pause in funded.all(Pause)] == [pauses.RESTORE]
    funded.sandbox.switch(system, on=True)
    funded.run_until(lambda: not funded.all(Pause), "failover")


@pytest.mark.parametrize("loss", ["mark is ahead", "mark is gone", "mark is an old copy", "dump was restored"])
def test_without_proof_that_every_beat_was_kept_it_waits_for_an_operator(funded, promote, loss):
    with transaction():
        identity = db.session.get_one(DatabaseIdentity, 1)
        identity.beats += {"mark is ahead": -1, "mark is an old copy": 100}.get(loss, 0)
        identity.fingerprint += "1" * (loss == "dump was restored")  # the table has another id
    if loss == "mark is gone":
        redis().delete(its_mark())
    promote()
    assert_waits_for_an_operator(funded)


def test_a_write_to_the_old_primary_after_the_promotion_is_noticed(funded, promote):
    old_mark = its_mark()
    promote()
    redis().incr(old_mark)
    assert_waits_for_an_operator(funded)


def test_a_failover_does_not_lift_the_pause_of_a_restore(funded, promote):
    Watch(redis()).check(declared=True)
    Watch(redis()).beat()
    promote()
    assert_waits_for_an_operator(funded)
    assert failover.check_gap() is False


def test_a_forgotten_payout_makes_it_a_restore(funded, promote, reconciler):
    forgotten, other = funded.withdraw(100), funded.withdraw(50)
    sent_before_the_restore("xendit", forgotten)
    promote()
    assert_waits_for_an_operator(funded)
    reconciler.reconcile()
    assert (forgotten.state, funded.all(Pause)) == (State.PAID, [])
    assert [(item.kind, item.reference) for item in funded.open_items()] == [
        (ReviewKind.MAYBE_PAID_BY_HAND, other.reference)
    ]


def test_an_unknown_deal_makes_it_a_restore(funded, promote):
    funded.sandbox.add_deal(int(funded.account.login), -10, "WDR:7K2M9QX4RB-0123456789ABCDEF")
    promote()
    assert_waits_for_an_operator(funded)


def test_a_failover_that_loses_a_payout_taken_by_hand_counts_as_a_restore(funded, promote, sign_in):
    withdrawal, beats = approved(funded), db.session.get_one(DatabaseIdentity, 1).beats
    sign_in(funded.staff).submit(f"/admin/withdrawals/{withdrawal.reference}", "Pay by hand")
    funded.change(db.session.get_one(DatabaseIdentity, 1), beats=beats)  # the standby is from just before
    promote()
    assert_waits_for_an_operator(funded)


def test_a_failover_that_loses_a_transfer_marked_as_paid_counts_as_a_restore(funded, promote, sign_in):
    withdrawal, beats = approved(funded), db.session.get_one(DatabaseIdentity, 1).beats
    sign_in(funded.staff).forge(f"/admin/withdrawals/{withdrawal.reference}/paid", bank_reference="FT0001")
    assert withdrawal.provider == "bank"
    funded.change(db.session.get_one(DatabaseIdentity, 1), beats=beats)
    promote()
    assert_waits_for_an_operator(funded)
