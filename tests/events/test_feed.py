"""/api/v1/events gives every event once, or says that it cannot."""

from datetime import timedelta

import pytest
from sqlalchemy import delete, insert, update

from cashier.api import cursors
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.events import feed, publishing
from models.base import db
from models.events import Delivery, EventType, OutgoingEvent
from tests.support.events import add_endpoint, deliver
from tests.support.withdrawals import at_once


def event(number):
    return insert(OutgoingEvent).values(type=EventType.DEPOSIT_CREDITED, customer_id=number, reference=f"R{number}")


def happen(*numbers, publishes=True):
    with transaction():
        for number in numbers:
            db.session.execute(event(number))
    while publishes and publishing.publish():
        pass


def read(api, cursor=None, **query):
    page = api.get("/events", **query, **({"cursor": cursor} if cursor else {}))
    return [each["data"]["customer_id"] for each in page["data"]], page["next_cursor"]


def age(days):
    with transaction():
        db.session.execute(update(OutgoingEvent).values(published_at=now() - timedelta(days=days)))


def test_an_event_that_commits_late_is_not_skipped(api):
    _none, cursor = read(api)
    with db.engine.connect() as slow:
        slow.execute(event(1))  # it takes the lower id
        happen(2)
        seen, cursor = read(api, cursor)
        assert seen == [2]
        slow.commit()
    happen()
    seen, cursor = read(api, cursor)
    assert (seen, read(api, cursor)) == ([1], ([], cursor))


def test_racing_publishers_number_and_queue_each_event_once(world, monkeypatch):
    monkeypatch.setattr(publishing, "BATCH", 5)
    add_endpoint(world)
    happen(*range(40), publishes=False)
    at_once(world.app, *[happen] * 4)
    happen()
    assert [row.position for row in world.all(OutgoingEvent)] == list(range(1, 41))
    assert len(world.all(Delivery)) == 40


def test_pages_follow_each_other_and_match_what_was_posted(world, api):
    add_endpoint(world)
    happen(1, 2, 3, 4)
    first = api.get("/events", limit=2)
    second = api.get("/events", limit=2, cursor=first["next_cursor"])
    assert (first["has_more"], second["has_more"]) == (True, False)
    deliver(world)
    posted = [each.headers["webhook-id"] for each in world.sandbox.events()]
    assert [each["id"] for each in first["data"] + second["data"]] == posted


def test_pruning_expires_only_a_cursor_that_has_missed_something(world, api, monkeypatch):
    monkeypatch.setattr(feed, "PRUNING_BATCH", 2)
    add_endpoint(world)
    _none, at_start = read(api)
    happen(*range(1, 7))
    (_, behind), (_, caught_up) = read(api, limit=4), read(api)
    age(feed.KEEP_DAYS - 1)
    world.run_jobs("pruning", rounds=1)
    assert read(api, behind)[0] == [5, 6]

    age(feed.KEEP_DAYS + 1)
    world.run_jobs("pruning", rounds=1)
    assert len(world.all(Delivery)) == 1
    happen(7)
    for cursor in (at_start, behind):
        assert api.get("/events", 410, cursor=cursor)["code"] == "cursor_expired"
    assert (read(api, caught_up)[0], read(api)[0]) == ([7], [6, 7])


def test_a_cursor_from_before_a_restore_is_refused_even_once_its_position_is_used_again(api):
    happen(1)
    _, in_the_backup = read(api)
    happen(2)
    _, lost = read(api)
    with transaction():
        db.session.execute(delete(OutgoingEvent).where(OutgoingEvent.position > 1))
    assert api.get("/events", 410, cursor=lost)["code"] == "cursor_before_restore"
    happen(3, 4)
    assert api.get("/events", 410, cursor=lost)["code"] == "cursor_before_restore"
    assert read(api, in_the_backup)[0] == [3, 4]


@pytest.mark.parametrize("cursor", ["x", cursors.encode(-1, ""), cursors.encode(2**70, "a"), cursors.encode(1)])
def test_a_cursor_from_elsewhere_is_refused(api, cursor):
    assert api.get("/events", 422, cursor=cursor)["code"] == "invalid_cursor"
