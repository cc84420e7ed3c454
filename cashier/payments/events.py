"""Reading the payments that webhooks speak of: one by one when it is quiet, through the list in a burst."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from cashier import alarms, providers, webhooks
from cashier.database import transaction, update_rows
from cashier.gateways.provider import Gateway, ProviderBusy, ProviderError
from cashier.payments.recording import record, recorded_states
from cashier.stopping import stopping
from cashier.times import next_try, now
from models.alarms import AlarmKind
from models.providers import ProviderEvent

log = logging.getLogger(__name__)

BATCH = 1000
LIST_FROM = 4  # wanted payments; below it, reading each is quicker
LIST_REACH = timedelta(minutes=10)  # before the oldest webhook
IDLE_PAGES = 3
LONGEST_PASS_SECONDS = 10
LONGEST_WAIT_SECONDS = 300
GIVE_UP_AFTER = timedelta(hours=1)  # reconciliation still finds the payment, should it appear later

Wanted = dict[str, list[ProviderEvent]]  # by payment id; an event leaves it once it has its answer


def read_due(gateway: Gateway) -> bool:
    events = webhooks.take(gateway.name, "payment", BATCH)
    if not events:
        return False
    with transaction():
        known = recorded_states(gateway.name, {str(event.subject_id) for event in events})
    wanted: Wanted = defaultdict(list)
    handled: list[ProviderEvent] = []
    for event in events:
        (handled if event.says_paid and event.subject_id in known else wanted[str(event.subject_id)]).append(event)

    stop_at = time.monotonic() + LONGEST_PASS_SECONDS
    resume_at, has_more = now(), len(events) == BATCH
    try:
        if gateway.lists_payments and sum(not its[0].misses for its in wanted.values()) >= LIST_FROM:
            _read_list(gateway, wanted, handled, stop_at)
        while wanted and _has_time(stop_at):
            handled += _read_one(gateway, wanted)
        has_more = has_more or bool(wanted)
    except ProviderBusy as busy:
        resume_at, has_more = providers.resume_at(busy), False
    webhooks.mark_handled(handled)
    _put_off([event for its in wanted.values() for event in its], due_at=resume_at)
    return has_more


def _has_time(stop_at: float) -> bool:
    return time.monotonic() < stop_at and not stopping.is_set()


def _read_list(gateway: Gateway, wanted: Wanted, handled: list[ProviderEvent], stop_at: float) -> None:
    """Records whatever the list shows, so webhooks that are still on their way will need no call."""
    since = min(its[0].created_at for its in wanted.values()) - LIST_REACH
    cursor, idle_pages = None, 0
    while wanted and idle_pages < IDLE_PAGES and _has_time(stop_at):
        try:
            page = gateway.list_payments(since, None, cursor)
        except ProviderBusy:
            raise  # reading one payment needs the list too
        except ProviderError as error:
            log.warning("could not list %s's payments: %s", gateway.name, error)
            break
        recorded = record(gateway.name, page.payments)
        failed_ids = {report.payment_id for report in recorded.failed}
        found = [r.payment_id for r in page.payments if r.payment_id in wanted and r.payment_id not in failed_ids]
        for payment_id in found:
            handled += wanted.pop(payment_id, [])
        idle_pages = 0 if found or recorded.news else idle_pages + 1
        if (cursor := page.cursor) is None:
            break


def _read_one(gateway: Gateway, wanted: Wanted) -> list[ProviderEvent]:
    payment_id, events = next(iter(wanted.items()))
    is_absent = False
    try:
        report = gateway.get_payment(payment_id)
        is_absent = report is None
        is_handled = not record(gateway.name, [report]).failed if report else not any(e.says_paid for e in events)
    except ProviderBusy:
        raise
    except ProviderError as error:
        log.warning("could not read a payment: %s", error, extra={"reference": events[0].reference})
        is_handled = False
    del wanted[payment_id]
    if is_handled:
        return events
    first = events[0]
    if is_absent and now() - first.created_at > GIVE_UP_AFTER:
        with transaction():
            evidence = {"payment_id": payment_id, "reference": first.reference}
            alarms.sound(AlarmKind.UNCONFIRMED_WEBHOOK, gateway.name, "/admin/reconciliation", **evidence)
        return events
    _put_off(events, due_at=next_try(first.created_at, LONGEST_WAIT_SECONDS), misses=first.misses + is_absent)
    return []


def _put_off(events: Sequence[ProviderEvent], **values: datetime | int) -> None:
    if events:
        with transaction():
            update_rows(ProviderEvent, events, **values)
