import os
import subprocess
from decimal import Decimal

import pytest
from sqlalchemy import event, text

from cashier.controls import pauses
from cashier.core.times import in_seconds
from cashier.db.enqueue import redis
from cashier.db.transactions import transaction
from cashier.ledger import checks
from cashier.reconciliation.restore_detection import Watch
from cashier.withdrawals import approval, requests
from models.accounts import Keeper
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.deposits import Deposit, DepositState
from models.operations import Operation
from models.policy import Pause
from models.reviews import ReviewKind as Kind
from models.withdrawals import Withdrawal, WithdrawalState
from tests.support.world import wait_until


class Backup:
    """pg_dump and pg_restore, as docs/how-to/operators/restore.md has them."""

    def __init__(self, server, folder):
        self.server, self.url, self.file = server, server.database_url("kasir"), folder / "kasir.dump"

    def _run(self, program, *arguments):
        db.session.rollback()
        subprocess.run([self.server.program(program), *arguments], check=True, env={"PATH": os.defpath})

    def make(self):
        self._run("pg_dump", "--format=custom", "--file", self.file, self.url)

    def restore(self):
        self._run(
            "pg_restore", "--clean", "--if-exists", "--no-owner", "--single-transaction", "-d", self.url, self.file
        )
        db.session.close()
        db.engine.dispose()


@pytest.fixture
def backup(app, postgres_server, tmp_path):
    Watch(redis()).beat()
    return Backup(postgres_server, tmp_path)


def paused(world):
    return {pause.scope for pause in world.all(Pause)}


def test_nothing_is_credited_or_paid_twice_after_a_restore(world, provider, reconciler, backup):
    other = world.new_account()
    login, other_login, other_id = int(world.account.login), int(other.login), other.customer_id
    world.deposit(), world.deposit(account=other)
    unpaid, uncredited = world.start_deposit(), world.start_deposit()
    held, approved = world.withdraw(10), world.withdraw(20)
    approval.approve(approved.id, world.staff)
    world.pay(uncredited.reference)
    world.run_jobs("payments")
    backup.make()

    world.pay(unpaid.reference)
    world.set_rate(15_987)
    lost_deposit = world.deposit(1_000_000)
    lost = (lost_deposit.reference, lost_deposit.amount, lost_deposit.ticket)
    reconciler.pay_out(held), reconciler.pay_out(approved)
    reconciler.pay_out(world.withdraw(30, account=other))
    before = (world.sandbox.deals(), [payout.id for payout in world.sandbox.payouts()])
    backup.restore()

    assert "Still paused: customer" in reconciler.reconcile()
    world.make_all_due()
    world.run_jobs(), world.run_jobs("sweep")
    assert (world.sandbox.deals(), [payout.id for payout in world.sandbox.payouts()]) == before
    assert [deposit.state for deposit in world.all(Deposit)] == [DepositState.CREDITED] * 5
    assert lost in [(deposit.reference, deposit.amount, deposit.ticket) for deposit in world.all(Deposit)]
    assert [withdrawal.state for withdrawal in world.all(Withdrawal)] == [WithdrawalState.PAID] * 2
    assert world.all(Deposit)[0].account.balance == Decimal(world.sandbox.account(login).balance)
    assert {(item.kind, item.customer_id) for item in world.open_items()} == {
        (Kind.STRAY_DEAL, other_id),
        (Kind.UNKNOWN_PAYOUT, other_id),
    }
    assert world.sandbox.account(other_login).balance == Decimal("282.50")
    assert (paused(world), list(checks.breaks())) == ({pauses.of_customer(other_id)}, [])
    assert world.all(Alarm, Alarm.kind == AlarmKind.DATABASE_RESTORED)[0].cleared_at


def test_a_payment_converted_at_a_rate_that_the_backup_lacks_keeps_its_deals_amount(
    world, provider, reconciler, backup
):
    reference = world.start_deposit().reference
    backup.make()
    world.set_rate(17_000)  # so far up that the deposit takes the withdrawal rate in place of its quote
    world.pay(reference, paid_at=in_seconds(1))  # Midtrans gives the time in whole seconds
    world.run_jobs()
    (deal,) = world.sandbox.deals()
    backup.restore()
    assert world.all(Deposit)[0].amount != deal.amount

    reconciler.reconcile()
    world.make_all_due()
    world.run_jobs()
    (deposit,) = world.all(Deposit)
    assert (deposit.state, deposit.amount, deposit.ticket) == (DepositState.CREDITED, deal.amount, deal.ticket)
    assert (world.sandbox.deals(), deposit.account.balance) == ([deal], deal.amount)
    assert (world.open_items(), paused(world), list(checks.breaks())) == ([], set(), [])


def test_a_deal_that_no_move_of_the_rate_explains_waits_for_staff(world, reconciler, backup):
    reference = world.start_deposit().reference
    backup.make()
    world.set_rate(25_000)
    world.pay(reference, paid_at=in_seconds(1))
    world.run_jobs()
    backup.restore()
    reconciler.reconcile()
    assert (reconciler.open_kinds(), len(world.sandbox.deals())) == ([Kind.OPERATION_AMBIGUOUS], 1)


def test_a_withdrawal_refunded_in_the_gap_cannot_be_paid_as_well(world, reconciler, backup):
    world.deposit()
    withdrawal, customer_id = world.withdraw(10), world.customer.id
    backup.make()
    requests.cancel(world.customer, withdrawal.reference)
    world.run_jobs()
    backup.restore()
    reconciler.reconcile()
    assert (reconciler.open_kinds(), paused(world)) == (
        [Kind.MAYBE_PAID_BY_HAND, Kind.STRAY_DEAL],
        {pauses.of_customer(customer_id)},
    )


def test_a_lost_payout_from_a_balance_that_kasir_keeps_stops_all_payouts(world, reconciler, backup):
    account = world.new_account(keeper=Keeper.KASIR)
    world.deposit(account=account)
    backup.make()
    reconciler.pay_out(world.withdraw(10, account=account))
    backup.restore()
    reconciler.reconcile()
    assert (reconciler.open_kinds(), paused(world)) == ([Kind.UNKNOWN_PAYOUT], {pauses.PAYOUTS})


def test_a_lost_customers_payment_carries_the_deal_that_it_got(world, provider, reconciler, backup):
    backup.make()
    ticket = world.deposit().ticket
    backup.restore()
    reconciler.reconcile()
    assert {item.kind: item.evidence["ticket"] for item in world.open_items()} == {
        Kind.UNKNOWN_REFERENCE: ticket,
        Kind.STRAY_DEAL: ticket,
    }


@pytest.mark.parametrize("system", ["mt5", "xendit", "midtrans"])
def test_the_pause_stays_until_every_system_has_answered(world, reconciler, system):
    world.deposit()
    world.sandbox.switch(system, on=False)
    assert "money stays paused" in reconciler.reconcile("--restored", exit_code=1)
    assert paused(world) == {pauses.RESTORE}


def test_a_worker_that_starts_on_a_restored_database_sends_nothing(world, backup, processes):
    world.pay(world.start_deposit().reference)
    world.run_jobs("payments")
    backup.make()
    backup.restore()
    redis().flushall()
    processes.start("worker"), processes.start("clock")
    wait_until(lambda: world.all(Alarm, Alarm.kind == AlarmKind.DATABASE_RESTORED))
    assert (paused(world), world.all(Operation)[0].attempt, world.sandbox.deals()) == ({pauses.RESTORE}, 0, [])


def test_a_new_connection_notices_files_that_were_put_back(world):
    Watch(redis()).beat(), Watch(redis()).beat()
    with transaction():
        db.session.execute(text("UPDATE database_identity SET beats = beats - 1"))
    on_connect = Watch(redis()).on_connect
    event.listen(db.engine, "connect", on_connect)
    try:
        db.engine.dispose()
        assert paused(world) == {pauses.RESTORE}
    finally:
        event.remove(db.engine, "connect", on_connect)


def test_a_crash_and_a_flushed_redis_are_no_restore(world, postgres_server):
    watch = Watch(redis())
    watch.beat()
    db.engine.dispose()
    postgres_server.kill()
    postgres_server.start()
    watch.beat()
    redis().flushall()
    watch.beat(), Watch(redis()).beat()
    assert paused(world) == set()
