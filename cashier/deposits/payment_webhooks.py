"""Confirming webhooks' payments with the provider: one by one when it is quiet, and through its list in a burst."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from sqlalchemy.exc import OperationalError

from cashier.controls import alarms
from cashier.core.settings import settings
from cashier.core.shutdown import stopping
from cashier.core.times import in_seconds, next_try, now
from cashier.db.transactions import transaction, update_rows
from cashier.deposits.listed_payments import agrees_with
from cashier.deposits.payments import record, recorded_states
from cashier.gateways.provider import Gateway, ListedPayment, ProviderBusy, ProviderError, ProviderPayment
from cashier.providers import routing, webhooks
from models.alarms import AlarmKind
from models.providers import ProviderEvent

log = logging.getLogger(__name__)

BATCH = 1000
LIST_FROM = 4  # wanted payments; below it, reading each is quicker
LIST_REACH = timedelta(minutes=10)  # before the oldest webhook
LIST_LAG = timedelta(seconds=10)  # how long a burst waits for the list to show it
CLOCK_DRIFT = timedelta(seconds=1)
IDLE_PAGES = 3
RECORD_FROM = 200  # payments; several pages share one commit, once the first have given MT5 something to do
BURST_PASS_SECONDS = 0.15
UNPACED_CALLS = 300  # in a minute: half of Xendit's limit
LONGEST_PASS_SECONDS = 10
LONGEST_WAIT_SECONDS = 300
GIVE_UP_AFTER = timedelta(hours=1)  # reconciliation still finds the payment, should it appear later

Wanted = dict[str, list[ProviderEvent]]  # by payment id; an event leaves it once it has its answer

_called_at: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=2 * UNPACED_CALLS))


def read_due(gateway: Gateway) -> bool:
    """Read and record the payments that one batch of webhooks names. Return True if more may be due."""
    began_at = time.monotonic()
    events = webhooks.take(gateway.name, "payment", BATCH)
    if not events:
        return False
    with transaction():
        known = recorded_states(gateway.name, {str(event.subject_id) for event in events})
    wanted: Wanted = defaultdict(list)
    handled: list[ProviderEvent] = []
    for event in events:
        ours = known.get(str(event.subject_id))
        is_repeat = event.says_paid and ours is not None and not ours.is_gone
        (handled if is_repeat else wanted[str(event.subject_id)]).append(event)

    stop_at = began_at + LONGEST_PASS_SECONDS
    resume_at, has_more = now(), len(events) == BATCH
    try:
        if gateway.lists_payments and sum(not its[0].misses for its in wanted.values()) >= LIST_FROM:
            _read_list(gateway, wanted, handled, stop_at)
        while wanted and _has_time(stop_at):
            handled += _read_one(gateway, wanted)
        has_more = has_more or bool(wanted)
    except ProviderBusy as busy:
        resume_at, has_more = routing.resume_at(busy), False
    webhooks.mark_handled(handled)
    _put_off([event for its in wanted.values() for event in its], due_at=resume_at)
    if gateway.lists_payments and len(events) < BATCH:
        stopping.wait(_pause_seconds(gateway.name, began_at, is_burst=len(events) >= LIST_FROM))
    return has_more


def _pause_seconds(provider: str, began_at: float, *, is_burst: bool) -> float:
    """Let webhooks gather, so that fewer, fuller pages keep inside the provider's limit of calls a minute."""
    calls = _called_at[provider]
    while calls and calls[0] < began_at - 60:
        calls.popleft()
    between_passes_seconds = max(BURST_PASS_SECONDS * is_burst, (len(calls) - UNPACED_CALLS) / UNPACED_CALLS)
    return max(0, began_at + min(between_passes_seconds, 1) - time.monotonic())


def _has_time(stop_at: float) -> bool:
    return time.monotonic() < stop_at and not stopping.is_set()


@lru_cache(8)
def _rows_listed(provider: str, minute: float) -> dict[str, ListedPayment]:
    """Hold this minute's list rows by payment id, so that a webhook that follows its row needs no call."""
    return {}


def _read_list(gateway: Gateway, wanted: Wanted, handled: list[ProviderEvent], stop_at: float) -> None:
    """Record the wanted payments whose list rows agree with their webhooks. The others stay wanted."""
    rows = _rows_listed(gateway.name, time.monotonic() // 60)
    agreed: list[ProviderPayment] = []

    def match(payment_ids: Iterable[str]) -> None:
        for row in (rows[payment_id] for payment_id in payment_ids):
            unseen.remove(row.payment_id)
            if any(agrees_with(row, event) for event in wanted[row.payment_id]):
                agreed.append(row.as_payment())

    def record_agreed() -> None:
        failed = record(gateway.name, agreed).failed if agreed else []
        for reported in agreed:
            if reported not in failed:
                handled.extend(wanted.pop(reported.payment_id))
        agreed.clear()

    arrivals = [its[0].created_at for its in wanted.values()]
    since, until = min(arrivals) - LIST_REACH, max(arrivals) + CLOCK_DRIFT
    unseen = set(wanted)
    listed: dict[str, ListedPayment] = {}
    cursor, idle_pages, record_from = None, 0, 1
    try:
        match([payment_id for payment_id in wanted if payment_id in rows])
        while unseen and idle_pages < max(IDLE_PAGES, len(unseen) // 50) and _has_time(stop_at):
            if len(agreed) >= record_from:
                record_from = min(2 * len(agreed), RECORD_FROM)
                record_agreed()
            _called_at[gateway.name].append(time.monotonic())
            page = gateway.list_payments(since, until, cursor)
            listed = {row.payment_id: row for row in page.payments}
            found = unseen & listed.keys()
            idle_pages = 0 if found or _has_news(gateway, listed) else idle_pages + 1
            rows.update(listed)
            match(found)
            if (cursor := page.cursor) is None:
                break
    except ProviderBusy:
        raise  # reading one payment needs the list too
    except ProviderError as error:
        log.warning("could not list %s's payments: %s", gateway.name, error)
    finally:
        record_agreed()
    if not any(row.payment_id == row.row_id for row in listed.values()):  # such a list never gives a payment's id
        _wait_for_the_list(wanted, unseen)


def _has_news(gateway: Gateway, payment_ids: Collection[str]) -> bool:
    with transaction():
        return len(recorded_states(gateway.name, payment_ids)) < len(payment_ids)


def _wait_for_the_list(wanted: Wanted, unseen: set[str]) -> None:
    """Put off recent payments that the list lacks. It is a moment behind, and reading each would use up the limit."""
    recent = [payment_id for payment_id in unseen if now() - wanted[payment_id][0].created_at < LIST_LAG]
    if len(recent) >= LIST_FROM:
        events = [event for payment_id in recent for event in wanted.pop(payment_id)]
        _put_off(events, due_at=in_seconds(settings().retry_seconds))


def _read_one(gateway: Gateway, wanted: Wanted) -> list[ProviderEvent]:
    payment_id, events = next(iter(wanted.items()))
    is_absent = False
    _called_at[gateway.name].append(time.monotonic())
    try:
        reported = gateway.get_payment(payment_id)
        is_absent = reported is None
        is_handled = not record(gateway.name, [reported]).failed if reported else not any(e.says_paid for e in events)
    except (ProviderBusy, OperationalError):
        raise
    except ProviderError as error:
        log.warning("could not read a payment: %s", error, extra={"reference": events[0].reference})
        is_handled = False
    except Exception:  # an event that always fails must not block those behind it
        log.exception("could not handle a payment", extra={"reference": events[0].reference})
        is_handled = False
    del wanted[payment_id]
    if is_handled:
        return events
    first = events[0]
    if is_absent and now() - first.created_at > GIVE_UP_AFTER:
        with transaction():
            evidence = {"payment_id": payment_id, "reference": first.reference}
            alarms.raise_alarm(AlarmKind.UNCONFIRMED_WEBHOOK, gateway.name, "/admin/reconciliation", **evidence)
        return events
    _put_off(events, due_at=next_try(first.created_at, LONGEST_WAIT_SECONDS), misses=first.misses + is_absent)
    return []


def _put_off(events: Sequence[ProviderEvent], **values: datetime | int) -> None:
    if events:
        with transaction():
            update_rows(ProviderEvent, events, **values)
