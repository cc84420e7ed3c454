"""Signing, retries, alarms and replays, and who may change an endpoint."""

import threading
from datetime import timedelta

import pytest
from pydantic import SecretStr
from sqlalchemy import text
from standardwebhooks import Webhook, WebhookVerificationError

from cashier.core import startup
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db import key_rotation
from cashier.events import delivery as sending
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.events import Delivery, EventEndpoint
from models.users import StaffRole
from sandbox.settings import EVENT_SECRET
from tests.support.events import add_endpoint, answer, deliver, published
from tests.support.proposals import waiting
from tests.support.world import wait_until


@pytest.fixture
def crm(world):
    """An endpoint at the sandbox, added after the account's own event."""
    assert world.account and published(world)
    return add_endpoint(world)


def alarms(world):
    world.run_jobs("event_alarms", rounds=1)
    of_events = Alarm.kind.in_((AlarmKind.EVENTS_LATE, AlarmKind.EVENTS_GIVEN_UP))
    return [(alarm.kind, alarm.cause) for alarm in world.all(Alarm, of_events, Alarm.cleared_at.is_(None))]


def verifies(secret, received):
    try:
        return bool(Webhook(secret).verify(received.body, received.headers))
    except WebhookVerificationError:
        return False


def test_the_standardwebhooks_package_verifies_what_is_delivered(world, crm):
    deposit = world.deposit()
    deliver(world)
    deliver(world)
    (received,) = world.sandbox.events(deposit.reference)
    event = Webhook(EVENT_SECRET).verify(received.body, received.headers)
    assert (event["type"], event["id"], received.is_verified) == (
        "deposit.credited",
        received.headers["webhook-id"],
        True,
    )
    received.body = received.body.replace("312.50", "912.50")
    assert not verifies(EVENT_SECRET, received)


def test_retries_last_three_days_and_staff_then_replay(world, crm, sign_in):
    world.sandbox.switch("events", on=False)
    world.deposit()
    deliver(world)
    (delivery,) = world.all(Delivery)
    assert (delivery.state, delivery.status, alarms(world)) == ("waiting", 503, [])

    world.change(delivery, queued_at=now() - timedelta(hours=71), due_at=now())
    deliver(world)
    assert timedelta(minutes=59) < delivery.due_at - now() <= timedelta(hours=1)
    assert alarms(world) == [("events_late", "CRM")]

    world.change(delivery, queued_at=now() - timedelta(hours=73), due_at=now())
    deliver(world)
    assert (delivery.state, delivery.due_at, alarms(world)) == ("failed", None, [("events_given_up", "CRM")])

    world.sandbox.switch("events", on=True)
    staff = sign_in(world.new_staff(StaffRole.OPERATIONS))
    assert "Given up HTTP 503 3" in staff.visit(world.all(Alarm)[-1].link).words
    assert "sent again: 1." in staff.submit(f"/admin/events/{crm.id}", "Replay all undelivered").words
    deliver(world)
    staff.submit(f"/admin/events/deliveries/{delivery.id}", "Replay this event")
    deliver(world)
    first, second = world.sandbox.events()
    assert (first.body, delivery.state, delivery.attempts) == (second.body, "delivered", 5)


def test_an_event_that_is_refused_holds_up_no_other(world, receiver):
    refused, taken = world.deposit(), world.deposit()
    unwanted = refused.reference.encode()
    add_endpoint(world, receiver(lambda it: answer(500 if unwanted in it.body else 200)(it)).url)
    deliver(world)
    states = {each.event.reference: each.state for each in world.all(Delivery)}
    assert (states[refused.reference], states[taken.reference]) == ("waiting", "delivered")


def test_a_worker_that_dies_after_sending_sends_again(world, crm, monkeypatch):
    world.deposit()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(sending, "update_rows", lambda *_, **__: 1 / 0)
        deliver(world)
    world.make_all_due()
    deliver(world)
    first, second = world.sandbox.events()
    assert first.headers["webhook-id"] == second.headers["webhook-id"]


def test_a_hanging_endpoint_delays_no_money_and_no_other_endpoint(world, receiver, processes):
    release = threading.Event()
    hanging = receiver(lambda handler: release.wait(60))
    stuck = add_endpoint(world, hanging.url, "Hanging")
    add_endpoint(world)
    deposit = world.start_deposit()
    processes.start("worker", LEASE_SECONDS="30")
    processes.start("clock")
    try:
        wait_until(lambda: hanging.paths, 60)
        world.pay(deposit.reference)
        wait_until(lambda: world.sandbox.events(deposit.reference))
        assert [each.attempts for each in world.all(Delivery, Delivery.endpoint_id == stuck.id)] == [0, 0]
    finally:
        release.set()


def test_production_sends_nothing_to_this_machine(world, crm):
    world.deposit()
    settings().base_url = "https://kasir.example.com"
    deliver(world)
    assert ([each.failure for each in world.all(Delivery)], world.sandbox.events()) == (["address_refused"], [])


def secret_on(response):
    return response.page.select_one("#secret .code").text


def test_an_endpoint_gets_nothing_until_a_second_person_confirms_it(trading, sign_in, confirm_all):
    world, url = trading, f"{trading.sandbox.url}/events"
    administrator = sign_in(world.staff)
    form = administrator.visit("/admin/events/new")
    secret, again = (secret_on(administrator.submit(form, name="CRM", url=url)) for _ in range(2))
    assert (secret, world.all(EventEndpoint), len(waiting(world))) == (again, [], 1)
    administrator.forge("/admin/proposals/confirm", references=waiting(world)[0].reference)
    assert world.all(EventEndpoint) == []
    assert url in sign_in(world.second_staff).visit("/admin/proposals").words

    confirm_all()
    deliver(world)
    assert verifies(secret, world.sandbox.events()[0]) and not world.sandbox.events()[0].is_verified
    for table in ("event_endpoints", "proposals", "audit_entries"):
        stored = db.session.scalar(text(f"SELECT string_agg(each::text, '') FROM {table} AS each"))
        assert secret not in stored and secret.encode().hex() not in stored


def test_one_person_switches_off_and_that_voids_a_waiting_change(world, crm, sign_in, confirm_all):
    world.deposit()
    administrator, url, edit = sign_in(world.staff), crm.url, f"/admin/events/{crm.id}/edit"
    assert "public https://" in administrator.submit(edit, url="http://crm.test/", expect=422).words
    administrator.submit(edit, url=f"{url}?moved")
    assert published(world)
    administrator.submit(f"/admin/events/{crm.id}", "Switch off")
    assert "lapsed" in confirm_all()
    administrator.submit(edit, "Save and switch on")
    deliver(world)
    assert (crm.url, crm.active, world.sandbox.events()) == (url, False, [])
    confirm_all()
    deliver(world)
    assert [each.type for each in world.sandbox.events()] == ["deposit.credited"]


def test_a_replaced_secret_signs_for_a_day_more_and_both_survive_key_rotation(world, crm, sign_in, monkeypatch):
    secret = secret_on(sign_in(world.staff).submit(f"/admin/events/{crm.id}/edit", replaces_secret=True))
    for keys in (f"{'n' * 40},{settings().encryption_keys.get_secret_value()}", "n" * 40):
        changed = settings().model_copy(update={"encryption_keys": SecretStr(keys)})
        monkeypatch.setitem(world.app.extensions, "cipher", startup.cipher(changed))
        list(key_rotation.rotate())
    for until in (crm.previous_secret_until, now()):
        world.change(crm, previous_secret_until=until)
        world.deposit()
        deliver(world)
    signed = [(verifies(EVENT_SECRET, each), verifies(secret, each)) for each in world.sandbox.events()]
    assert signed == [(True, True), (False, True)]
