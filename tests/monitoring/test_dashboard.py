from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from cashier.controls import alarms, pauses
from cashier.core.periods import start_of, today
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.gateways.provider import ProviderError
from cashier.monitoring import heartbeats, totals
from cashier.providers import routing
from cashier.withdrawals import approval
from models.alarms import Alarm, AlarmKind
from models.audit import AuditEntry, Event
from models.payments import Payment
from models.users import StaffRole
from models.withdrawals import WithdrawalState
from tests.support.browser import check_accessibility


def test_an_empty_install_has_a_morning_page(world, sign_in):
    words = sign_in(world.staff).visit("/admin").words
    assert "Totals appear once" in words
    assert "Add a second approver" in words
    assert "A Kasir process has stopped" in words


def test_totals_fall_on_the_day_in_wib_and_follow_later_changes(world, sign_in):
    first, second = world.deposit(5_000_000), world.deposit(1_600_000)
    withdrawal = world.withdraw(100)
    approval.approve(withdrawal.id, world.staff)
    world.run_until(lambda: withdrawal.state is WithdrawalState.PAID)
    totals.refresh(budget_seconds=60)
    assert totals.recent()[-1].received_idr == 6_600_000

    midnight = start_of(today())
    for deposit, paid_at, seconds in ((first, midnight, 4), (second, midnight - timedelta(seconds=1), 9)):
        world.change(deposit.payment, paid_at=paid_at)
        world.change(deposit, credited_at=paid_at + timedelta(seconds=seconds))
    totals.refresh(budget_seconds=60)

    days = [(day.received_idr, day.paid_out_idr, day.median_credit_seconds) for day in totals.recent()]
    assert days == [(0, 0, None)] * 28 + [(1_600_000, 0, 9), (5_000_000, 1_600_000, 4)]
    client = sign_in(world.staff)
    response = client.visit("/admin")
    assert "Median time to credit 4.0 s" in response.words
    assert len(response.page.select(".chart rect")) == 3
    assert not response.page.select("[style]")
    assert "9.0 s" in client.visit("/admin/days").words


def test_the_page_shows_pauses_a_failing_provider_and_suspense(world, sign_in):
    world.pay(world.start_deposit(method="va-bri").reference, 4_000_000)
    world.run_jobs()
    assert len(world.all(Payment)) == 1
    pauses.pause(pauses.PAYOUTS, "Bank holiday", world.staff)
    routing.note_failure("xendit", ProviderError("HTTP 503"))

    words = sign_in(world.new_staff(StaffRole.SUPPORT)).visit("/admin").words
    for expected in ("Paused: All payouts", "A payment provider is failing: Xendit", "HTTP 503", "4,000,000"):
        assert expected in words


def test_every_alarm_is_explained_and_a_flood_of_one_hides_no_other(world, sign_in):
    with transaction():
        for number in range(12):
            alarms.raise_alarm(AlarmKind.CREDIT_OVERDUE, f"flood {number}", "/admin")
        for kind in set(AlarmKind) - {AlarmKind.CREDIT_OVERDUE}:
            alarms.raise_alarm(kind, "one", "/admin")
    response = sign_in(world.staff).visit("/admin")
    assert len(response.page.select(".alarm")) == len(AlarmKind) + 4
    assert "and 7 more like it" in response.words


def test_only_a_one_off_alarm_can_be_acknowledged_and_not_by_support(world, sign_in):
    with transaction():
        alarms.raise_alarm(AlarmKind.UNCONFIRMED_WEBHOOK, "xendit", "/admin")
        alarms.raise_alarm(AlarmKind.MT5_DOWN, "Kasir-Live", "/admin")
    one_off, lasting = world.all(Alarm)
    sign_in(world.new_staff(StaffRole.SUPPORT)).forge(f"/admin/alarms/{one_off.id}/acknowledge", expect=403)
    client = sign_in(world.staff)
    client.forge(f"/admin/alarms/{lasting.id}/acknowledge", expect=409)
    client.submit("/admin", "Acknowledge")
    client.forge(f"/admin/alarms/{one_off.id}/acknowledge")

    assert world.all(Alarm, Alarm.cleared_at.is_(None)) == [lasting]
    assert len(world.all(AuditEntry, AuditEntry.event == Event.ALARM_ACKNOWLEDGED)) == 1


def test_metrics_are_off_without_a_token(client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic sample-token", "Bearer é"])
def test_metrics_need_the_token(client, header):
    settings().metrics_token = SecretStr("sample-token")
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_metrics_give_queue_ages_time_to_credit_and_heartbeats(world, client):
    settings().metrics_token = SecretStr("sample-token")
    deposit = world.deposit()
    world.change(deposit, credited_at=deposit.paid_at + timedelta(seconds=3))
    world.change(world.withdraw(10), created_at=now() - timedelta(hours=1))
    totals.count(today())
    heartbeats.beat("money")

    text = client.get("/metrics", headers={"Authorization": "Bearer sample-token"}).text
    families = text_string_to_metric_families(text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["kasir_queue_oldest_seconds", "held_withdrawals"] >= 3600
    assert values["kasir_queue_length", "held_withdrawals"] == 1
    assert values["kasir_time_to_credit_seconds", "0.5"] == 3
    assert (values["kasir_process_up", "money"], values["kasir_process_up", "clock"]) == (1, 0)


@pytest.mark.parametrize("size", ["phone", "desktop"])
def test_a_day_of_billions_keeps_each_amount_on_one_line(world, browse, size):
    world.deposit()
    totals.refresh(budget_seconds=60)
    with transaction():
        totals.recent()[-1].received_idr = 12_345_678_900
    page = browse(world.staff, size, language="id")
    page.goto("/admin")
    assert "12.345.678.900" in page.inner_text(".tiles")
    check_accessibility(page)
