from datetime import timedelta

from sqlalchemy import func, select, update

from cashier.controls import alarms
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.monitoring import pruning
from cashier.providers import webhooks
from models.alarms import Alarm, AlarmKind
from models.base import Base, db
from models.mail import Mail
from models.providers import OrderWatch, ProviderEvent
from models.reconciliation import Run, RunKind
from tests.support.withdrawals import approved, gateway, run_until_notified


def age(days):
    with transaction():
        for rule in pruning.rules():
            db.session.execute(update(rule.model).values(created_at=now() - timedelta(days=days)))
        db.session.execute(update(Alarm).where(Alarm.cleared_at.is_not(None)).values(cleared_at=Alarm.created_at))


def counts():
    db.session.rollback()
    return {name: db.session.scalar(select(func.count()).select_from(t)) for name, t in Base.metadata.tables.items()}


def with_bodies(world):
    return {event.reference or event.event for event in world.all(ProviderEvent, ProviderEvent.body.is_not(None))}


def test_only_old_and_finished_operational_rows_go(world, reconciler, sent_mail):
    world.use_provider("midtrans")
    world.deposit()
    world.change(world.all(OrderWatch)[0], due_at=None)
    world.make_all_due()
    assert sent_mail()
    unsent_order = world.deposit()
    reconciler.reconcile(), reconciler.reconcile()
    with transaction():
        alarms.raise_alarm(AlarmKind.POOL_LOW, "cleared", "/")
        alarms.clear_all(AlarmKind.POOL_LOW)
        alarms.raise_alarm(AlarmKind.POOL_LOW, "standing", "/")
    before = counts()
    age(89)
    world.run_jobs("pruning")
    assert (counts(), len(with_bodies(world))) == (before, 2)

    age(401)
    world.run_jobs("pruning")
    pruned = {name for name, count in counts().items() if count != before[name]}
    assert pruned == {"mail", "order_watches", "alarms", "reconciliation_runs"}
    assert (with_bodies(world), [alarm.cause for alarm in world.all(Alarm)]) == (set(), ["standing"])
    assert [mail.sent_at for mail in world.all(Mail)] == [None]
    assert [watch.reference for watch in world.all(OrderWatch)] == [unsent_order.reference]
    assert len(world.all(Run, Run.kind == RunKind.DEALS)) == 1


def test_a_pruned_webhook_stays_on_the_timeline_and_its_replay_credits_nothing(world, sign_in):
    deposit = world.start_deposit()
    receipt = world.pay(deposit.reference)
    world.run_jobs()
    age(91)
    world.run_jobs("pruning")
    assert with_bodies(world) == set()
    assert "payment.capture" in sign_in(world.staff).visit(f"/admin/movements/{deposit.reference}").words
    world.deliver(receipt)
    world.run_jobs()
    assert len(world.deals()) == 1


def test_a_body_stays_while_it_is_unhandled_or_an_open_item_needs_it(funded):
    short = funded.start_deposit(method="va-bri")
    funded.pay(short.reference, 4_000_000)
    funded.use_provider("midtrans")
    funded.sandbox.set_payouts("fail", delay_seconds=0, failure_code="005")
    approved(funded)
    run_until_notified(funded, lambda: len(funded.open_items()) == 2)
    funded.run_jobs()
    unhandled = funded.start_deposit()
    funded.pay(unhandled.reference)
    age(91)
    funded.run_jobs("pruning")
    assert with_bodies(funded) == {short.reference, "failed", unhandled.reference}

    for item in funded.open_items():
        funded.change(item, resolved_at=now())
    funded.plants_breaks = True
    funded.run_jobs("pruning")
    assert with_bodies(funded) == {unhandled.reference}


def test_it_works_in_bounded_batches(world, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 2)
    headers = {"x-callback-token": gateway("xendit")._settings.callback_token.get_secret_value()}
    for number in range(5):
        webhooks.store(gateway("xendit"), headers, b'{"event": "test.%d"}' % number)
    age(91)
    assert [(pruning.prune(), len(with_bodies(world))) for _ in range(3)] == [(True, 3), (True, 1), (False, 0)]
