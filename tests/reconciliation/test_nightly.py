from datetime import timedelta

from sqlalchemy import text

from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.gateways.provider import PayoutRequest
from cashier.providers.routing import gateways
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.deposits import DepositState
from models.operations import Operation
from models.reconciliation import Run, RunState
from models.reviews import ReviewItem
from models.reviews import ReviewKind as Kind


def test_a_day_with_nothing_wrong_has_no_findings(world, provider, reconciler):
    world.deposit()
    reconciler.pay_out(world.withdraw(100))
    world.sandbox.add_deal(int(world.account.login), 25, "bonus")
    assert f"deals {world.server.id}: 2 checked" in reconciler.reconcile()
    assert world.all(ReviewItem) == []


def test_reconcile_finds_a_lost_webhook_at_either_provider(world, provider, reconciler):
    deposit = world.start_deposit()
    world.pay(deposit.reference, deliveries=0)
    reconciler.reconcile()
    assert deposit.state is DepositState.PAID


def test_each_kind_of_wrong_deal_is_found_once_and_closes_when_its_cause_goes(world, reconciler):
    world.deposit(), world.deposit()
    first, second = world.deals()
    duplicate = world.sandbox.add_deal(first.login, "312.50", first.comment)
    stray = world.sandbox.add_deal(first.login, 10, "DEP:0123456789-0123456789ABCDEF")
    world.sandbox.delete_deal(second.ticket)
    reconciler.reconcile(), reconciler.reconcile()
    assert {(item.kind, item.evidence["ticket"], item.customer_id) for item in world.all(ReviewItem)} == {
        (Kind.DUPLICATE_DEAL, duplicate.ticket, world.customer.id),
        (Kind.MISSING_DEAL, second.ticket, world.customer.id),
        (Kind.STRAY_DEAL, stray.ticket, world.customer.id),
    }
    assert sum(run.found for run in world.all(Run)) == 3
    world.sandbox.delete_deal(duplicate.ticket), world.sandbox.delete_deal(stray.ticket)
    reconciler.reconcile()
    assert len(reconciler.open_kinds()) == 3  # their money is still on the login
    world.sandbox.delete_deal(world.sandbox.add_deal(first.login, "-635").ticket)  # as a dealer mends the balance
    reconciler.reconcile()
    assert reconciler.open_kinds() == [Kind.MISSING_DEAL]


def test_an_operation_in_flight_and_a_lagging_history_are_left_alone(world, reconciler):
    settings().mt5_quiet_seconds = 300
    world.deposit()
    world.sandbox.delete_deal(world.deals()[0].ticket)
    world.pay(world.start_deposit().reference)
    world.run_jobs("payments")
    world.sandbox.add_deal(int(world.account.login), "312.50", world.all(Operation)[1].comment)
    reconciler.reconcile()
    assert world.all(ReviewItem) == []


def test_a_dealers_ticket_with_another_comment_is_not_missing(world, reconciler):
    world.deposit()
    world.sandbox.delete_deal(world.deals()[0].ticket)
    by_hand = world.sandbox.add_deal(int(world.account.login), "312.50", "dealer", booked_at=now() - timedelta(days=9))
    world.change(world.all(Operation)[0], ticket=by_hand.ticket)
    reconciler.reconcile()
    assert world.all(ReviewItem) == []


def test_a_payout_that_kasir_never_sent_is_found_once(world, provider, reconciler):
    world.deposit()
    gateway = gateways()[provider]
    sent = gateway.send_payout(
        "key", gateway.payout_body(PayoutRequest("RENT", 70_000, "bca", "1234567890", "Contoh Dua"))
    )
    gateway.release_payout(sent.payout_id)
    world.run_until(lambda: gateway.get_payout(sent.payout_id).status == "paid")
    reconciler.reconcile(), reconciler.reconcile()
    assert [(item.kind, item.evidence["payout_id"]) for item in world.open_items()] == [
        (Kind.UNKNOWN_PAYOUT, sent.payout_id)
    ]


def test_a_broken_book_is_an_item_for_as_long_as_it_is_broken(world, reconciler):
    world.plants_breaks = True
    world.deposit()

    def add_to_the_balance(amount):
        with transaction():
            db.session.execute(text("SET LOCAL session_replication_role = replica"))
            db.session.execute(text("UPDATE accounts SET balance = balance + :amount"), {"amount": amount})
        reconciler.reconcile()
        return reconciler.open_kinds()

    broken = [Kind.BOOKS_BROKEN]
    assert [add_to_the_balance(amount) for amount in (1, 0, -1, 2)] == [broken, broken, [], broken]
    assert [set(item.evidence) for item in world.all(ReviewItem)] == [{"check", "subject", "found", "expected"}]


def test_the_night_starts_each_run_once_and_an_outage_only_delays_it(world, reconciler):
    world.change(world.deposit(), created_at=now() - timedelta(days=2))
    world.sandbox.switch("mt5", on=False)
    world.run_jobs("nightly_reconciliation", "reconciliation")
    (waiting,) = world.all(Run, Run.state != RunState.DONE)
    assert waiting.kind == "deals" and waiting.error
    world.change(waiting, created_at=now() - timedelta(minutes=11))
    world.run_until(lambda: world.all(Alarm, Alarm.kind == AlarmKind.RECONCILIATION_FAILED), "reconciliation")
    world.sandbox.switch("mt5", on=True)
    world.run_until(lambda: waiting.state is RunState.DONE, "reconciliation")
    assert sorted(run.kind for run in world.all(Run)) == ["books", "deals", "payouts", "payouts", "report"]
    assert world.all(Alarm, Alarm.kind == AlarmKind.RECONCILIATION_FAILED)[0].cleared_at
