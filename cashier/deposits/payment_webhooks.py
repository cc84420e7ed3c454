"""Reading the payments that webhooks speak of: one by one when it is quiet, through the list in a burst."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy.exc import OperationalError

from cashier.controls import alarms
from cashier.core.settings import settings
from cashier.core.shutdown import stopping
from cashier.core.times import in_seconds, next_try, now
from cashier.db.transactions import transaction, update_rows
from cashier.deposits.payments import record, recorded_states
from cashier.gateways.provider import Gateway, ProviderBusy, ProviderError, ProviderPayment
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
    began_at = time.monotonic()
    events = webhooks.take(gateway.name, "payment", BATCH)
    if not events:
        return False
    with transaction():
        known = recorded_states(gateway.name, {str(event.subject_id) for event in events})
    wanted: Wanted = defaultdict(list)
    handled: list[ProviderEvent] = []
    for event in events:
        (handled if event.says_paid and event.subject_id in known else wanted[str(event.subject_id)]).append(event)

    stop_at = began_at + LONGEST_PASS_SECONDS
    resume_at, has_more = now(), len(events) == BATCH
    try:
        if gateway.lists_payments and sum(not its[0].misses for its in wanted.values()) >= LIST_FROM:
            _read_list(gateway, wanted, handled, stop_at)
            _wait_for_the_list(wanted)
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


def _read_list(gateway: Gateway, wanted: Wanted, handled: list[ProviderEvent], stop_at: float) -> None:
    """Records whatever the list shows, so webhooks that are still on their way will need no call."""
    arrivals = [its[0].created_at for its in wanted.values()]
    since, until = min(arrivals) - LIST_REACH, max(arrivals) + CLOCK_DRIFT
    unseen = set(wanted)
    listed: list[ProviderPayment] = []

    def record_listed() -> None:
        failed = record(gateway.name, listed).failed if listed else []
        for report in listed:
            if report not in failed:
                handled.extend(wanted.pop(report.payment_id, []))
        listed.clear()

    cursor, idle_pages, record_from = None, 0, 1
    try:
        while unseen and idle_pages < max(IDLE_PAGES, len(unseen) // 50) and _has_time(stop_at):
            _called_at[gateway.name].append(time.monotonic())
            page = gateway.list_payments(since, until, cursor)
            found = unseen.intersection(report.payment_id for report in page.payments)
            unseen -= found
            idle_pages = 0 if found or _has_news(gateway, page.payments) else idle_pages + 1
            listed += page.payments
            if len(listed) >= record_from:
                record_from = min(2 * len(listed), RECORD_FROM)
                record_listed()
            if (cursor := page.cursor) is None:
                break
    except ProviderBusy:
        raise  # reading one payment needs the list too
    except ProviderError as error:
        log.warning("could not list %s's payments: %s", gateway.name, error)
    finally:
        record_listed()


def _has_news(gateway: Gateway, reports: Sequence[ProviderPayment]) -> bool:
    with transaction():
        return len(recorded_states(gateway.name, [report.payment_id for report in reports])) < len(reports)


def _wait_for_the_list(wanted: Wanted) -> None:
    """Reading many one by one would use up the rate limit, when the list is only a moment behind."""
    recent = [payment_id for payment_id, its in wanted.items() if now() - its[0].created_at < LIST_LAG]
    if len(recent) >= LIST_FROM:
        events = [event for payment_id in recent for event in wanted.pop(payment_id)]
        _put_off(events, due_at=in_seconds(settings().retry_seconds))


def _read_one(gateway: Gateway, wanted: Wanted) -> list[ProviderEvent]:
    payment_id, events = next(iter(wanted.items()))
    is_absent = False
    _called_at[gateway.name].append(time.monotonic())
    try:
        report = gateway.get_payment(payment_id)
        is_absent = report is None
        is_handled = not record(gateway.name, [report]).failed if report else not any(e.says_paid for e in events)
    except (ProviderBusy, OperationalError):
        raise
    except ProviderError as error:
        log.warning("could not read a payment: %s", error, extra={"reference": events[0].reference})
        is_handled = False
    except Exception:  # one poisoned event must not hold up those behind it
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
