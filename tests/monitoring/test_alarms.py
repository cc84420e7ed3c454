from datetime import timedelta

import pytest

from cashier.controls import alarms, review_items
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.monitoring import alerts, backlogs, health_checks, heartbeats
from cashier.withdrawals import approval
from models.alarms import Alarm, AlarmKind
from models.destinations import DestinationState
from models.monitoring import Alert
from models.reviews import ReviewKind
from models.users import StaffRole


def standing(world):
    return {(alarm.kind, alarm.cause) for alarm in world.all(Alarm, Alarm.cleared_at.is_(None))}


def sound(cause="Kasir-Live"):
    with transaction():
        alarms.raise_alarm(AlarmKind.MT5_DOWN, cause, "/admin")


def lengths():
    return {backlog.name: backlog.count for backlog in backlogs.backlogs() if backlog.count and backlog.name != "mail"}


def test_a_deposit_and_a_withdrawal_are_in_one_queue_at_each_step(world):
    account = world.account
    deposit = world.start_deposit(method="va-bri")
    world.change(deposit, quote_expires_at=now() - timedelta(minutes=1))
    world.set_rate(None)
    world.pay(deposit.reference, paid_at=now() + timedelta(seconds=5))
    assert lengths() == {"provider_events": 1}
    world.run_jobs("payments")
    assert lengths() == {"unconverted_deposits": 1}
    world.set_rate(16_000)
    world.make_all_due()
    world.run_jobs("conversions")
    assert lengths() == {"operations": 1}
    world.run_jobs()
    assert lengths() == {}

    world.sandbox.set_payouts(delay_seconds=3600)
    withdrawal = world.withdraw(10, account=account)
    assert lengths() == {"held_withdrawals": 1}
    approval.approve(withdrawal.id, world.staff)
    assert lengths() == {"approved_withdrawals": 1}
    world.run_jobs()
    assert lengths() == {"payouts_in_flight": 1}


def test_an_age_alarm_sounds_once_and_clears_by_itself(world):
    destination = world.new_destination(world.customer, state=DestinationState.PENDING)
    world.run_jobs("watch")
    assert standing(world) == set()

    world.change(destination, created_at=now() - timedelta(hours=25))
    world.run_jobs("watch")
    assert [(alarm.cause, alarm.link) for alarm in world.all(Alarm)] == [("destinations", "/admin/destinations")]

    world.change(destination, state=DestinationState.APPROVED)
    world.run_jobs("watch")
    assert standing(world) == set()


def test_a_server_is_down_only_after_the_grace_and_the_page_never_calls_it(world, sign_in, monkeypatch):
    world.sandbox.switch("mt5", on=False)
    world.run_jobs("probes", rounds=1)
    assert standing(world) == set()
    monkeypatch.setattr(health_checks, "SERVER_GRACE", timedelta())
    world.run_jobs("probes", rounds=1)
    assert standing(world) == {(AlarmKind.MT5_DOWN, "Kasir-Live")}

    world.sandbox.switch("mt5", on=True)
    client = sign_in(world.staff)
    assert "Down" in client.visit("/admin").page.select("#systems .item")[-1].text
    world.run_until(lambda: not standing(world), "probes")
    assert "Running" in client.visit("/admin").page.select("#systems .item")[-1].text


def test_a_missing_heartbeat_is_an_alarm_after_the_grace(world, monkeypatch):
    for process in ("payments", "background", "clock"):
        heartbeats.beat(process)
    health_checks.check_processes()
    assert standing(world) == set()
    monkeypatch.setattr(health_checks, "PROCESS_GRACE_SECONDS", 0)
    health_checks.check_processes()
    assert standing(world) == {(AlarmKind.WORKER_DOWN, "money")}
    heartbeats.beat("money")
    health_checks.check_processes()
    assert standing(world) == set()


@pytest.fixture
def no_quiet_period(monkeypatch):
    monkeypatch.setattr(alerts, "QUIET_PERIOD", timedelta())


def test_staff_who_can_act_hear_of_a_cause_once_in_their_language(world, sent_mail, no_quiet_period):
    english, support = world.staff, world.new_staff(StaffRole.SUPPORT)
    indonesian = world.change(world.new_staff(StaffRole.OPERATIONS), language="id")
    for _ in range(2):
        sound()
        world.run_jobs("alerts")

    (mail,) = sent_mail(english.email)
    assert mail.subject == "An MT5 server does not answer: Kasir-Live"
    assert "http://localhost/admin" in mail.text
    assert [mail.subject for mail in sent_mail(indonesian.email)] == ["Server MT5 tidak merespons: Kasir-Live"]
    assert sent_mail(support.email) == []
    (message,) = world.sandbox.chat()
    assert "An MT5 server does not answer" in message
    assert "http://localhost/admin" in message


def test_a_flood_is_gathered_into_one_message(world, sent_mail):
    staff = world.staff
    sound()
    world.run_jobs("alerts")
    for batch in range(4):
        with transaction():
            for number in range(50):
                review_items.open_item(ReviewKind.UNKNOWN_REFERENCE, f"{batch}-{number}", reference="<b>X</b>")
        world.run_jobs("alerts", rounds=1)
    assert len(sent_mail(staff.email)) == 1

    world.change(world.all(Alert)[0], created_at=now() - alerts.QUIET_PERIOD)
    world.run_jobs("alerts")
    _, gathered = sent_mail(staff.email)
    assert "and 197 more like it" in gathered.text
    assert gathered.text.count("/admin/review/") == 3
    assert "<b>X</b>" in gathered.text


def test_a_chat_that_fails_is_tried_again_without_a_second_mail(world, sent_mail):
    staff, working_url = world.staff, settings().chat_webhook_url
    settings().chat_webhook_url = f"{world.sandbox.url}/no-such-hook"
    sound()
    world.run_jobs("alerts", rounds=1)
    assert world.sandbox.chat() == []
    settings().chat_webhook_url = working_url
    world.run_until(world.sandbox.chat, "alerts")
    assert (len(world.sandbox.chat()), len(sent_mail(staff.email))) == (1, 1)
