"""Sending events to one endpoint, at least once, and sending them again when staff ask."""

import logging
from collections import deque
from contextlib import closing
from datetime import timedelta
from http import HTTPStatus

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, bindparam, select, update

from cashier.controls import alarms
from cashier.core.errors import Refused
from cashier.core.times import next_try, now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row
from cashier.db.transactions import is_in, lease_end, run, take_due, transaction, update_rows
from cashier.events import endpoints
from cashier.gateways.event_receiver import NoAnswer, Receiver
from models.alarms import Alarm, AlarmKind
from models.audit import Event
from models.base import db
from models.events import Delivery, DeliveryState, EventEndpoint, OutgoingEvent
from models.users import User

log = logging.getLogger(__name__)

BATCH = 50
LONGEST_WAIT_SECONDS = 3600
GIVE_UP_AFTER = timedelta(days=3)
ALARM_AFTER = timedelta(minutes=10)
_OF_ENDPOINT = Delivery.endpoint_id == bindparam("for_endpoint")
_IS_WAITING = Delivery.state == DeliveryState.WAITING


def send_due(endpoint_id: int) -> bool:
    """Send one batch, oldest first. Return True if more may remain.

    An event that the endpoint refuses blocks no other. If the endpoint gives no answer, the rest wait for the next run.
    """
    untried = deque(take_due(Delivery, _OF_ENDPOINT, limit=BATCH, for_endpoint=endpoint_id))
    if not untried:
        return False
    is_full, stop_at = len(untried) == BATCH, lease_end(share=0.5)  # well before another worker may take the rest
    with transaction():
        endpoint = db.session.get_one(EventEndpoint, endpoint_id)
        secrets = endpoints.signing_secrets(endpoint)
        its_events = select(OutgoingEvent).where(is_in(OutgoingEvent.id, [each.event_id for each in untried]))
        events = {event.id: (event.public_id, event.body) for event in db.session.scalars(its_events)}
    name, goes_on = endpoint.name, endpoint.active
    with closing(Receiver(endpoint.url, secrets, allows_loopback=endpoints.allows_loopback())) as receiver:
        while goes_on and untried and now() < stop_at:
            delivery = untried.popleft()
            public_id, body = events.get(delivery.event_id, (None, None))
            if public_id and body:  # otherwise it has just been pruned
                goes_on = _attempt(receiver, delivery, public_id, body, name)
    with transaction():
        update_rows(Delivery, untried, _IS_WAITING, due_at=now())
    return goes_on and (is_full or bool(untried))


def _attempt(receiver: Receiver, delivery: Delivery, public_id: str, body: str, endpoint_name: str) -> bool:
    """Post the event and record the outcome. Return False if the endpoint gave no answer."""
    status, failure = None, None
    try:
        status = receiver.post(public_id, body)
    except NoAnswer as error:
        failure = error.failure
    state, due_at = DeliveryState.DELIVERED, None
    if not (status and HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES):
        log.warning("endpoint %s did not take %s: %s", delivery.endpoint_id, public_id, failure or status)
        if now() - delivery.queued_at < GIVE_UP_AFTER:
            state, due_at = DeliveryState.WAITING, next_try(delivery.queued_at, LONGEST_WAIT_SECONDS, share=1)
        else:
            state = DeliveryState.FAILED
    outcome = {"attempts": delivery.attempts + 1, "tried_at": now(), "status": status, "failure": failure}
    with transaction():
        update_rows(Delivery, [delivery], _IS_WAITING, state=state, due_at=due_at, **outcome)
        if state is DeliveryState.FAILED:
            link = f"{endpoints.PAGE}/{delivery.endpoint_id}?state=failed"
            alarms.raise_alarm(AlarmKind.EVENTS_GIVEN_UP, endpoint_name, link)
    return failure is None


def check_endpoints() -> None:
    """Keep an alarm on each endpoint whose deliveries are late, whether it is dead, slow or refusing."""
    is_overdue = Delivery.queued_at < now() - ALARM_AFTER
    with transaction():
        active = db.session.scalars(select(EventEndpoint).where(EventEndpoint.active)).all()
        late = [each for each in active if any_row(Delivery.endpoint_id == each.id, _IS_WAITING, is_overdue)]
        alarms.clear_all(AlarmKind.EVENTS_LATE, Alarm.cause.not_in([each.name for each in late]))
        for endpoint in late:
            alarms.raise_alarm(AlarmKind.EVENTS_LATE, endpoint.name, f"{endpoints.PAGE}/{endpoint.id}?state=waiting")


def replay(delivery: Delivery, by: User) -> None:
    """Send the same event again now, with three more days of retries."""
    with transaction():
        _queue_again(delivery.endpoint, by, Delivery.id == delivery.id, reference=delivery.event.reference)


def replay_undelivered(endpoint: EventEndpoint, by: User) -> int:
    """Send now whatever is waiting or was given up, and return how many."""
    with transaction():
        return _queue_again(endpoint, by, Delivery.state.in_((DeliveryState.WAITING, DeliveryState.FAILED)))


def _queue_again(endpoint: EventEndpoint, by: User, which: ColumnElement[bool], reference: str | None = None) -> int:
    if not endpoint.active:
        raise Refused(_("This endpoint is switched off. Switch it on first."), status=409)
    again = update(Delivery).where(Delivery.endpoint_id == endpoint.id, which)
    count = run(again.values(state=DeliveryState.WAITING, queued_at=now(), due_at=now())).rowcount
    if count:
        audit.record(Event.EVENTS_REPLAYED, by, reference=reference, endpoint=endpoint.name, count=count)
        enqueue(f"event_deliveries:{endpoint.id}")
    return count
