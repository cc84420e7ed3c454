"""Getting a sent payout's status: by its id, by replaying its key, or by looking it up."""

import logging
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import inspect, select

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import each_alone, lock, take_due, transaction
from cashier.gateways.provider import Gateway, PayoutStatus, ProviderError, ProviderPayout, ProviderRefused
from cashier.providers import routing, webhooks
from cashier.withdrawals import approval, outcomes, payout_status
from models.base import db
from models.providers import ProviderEvent
from models.withdrawals import IN_FLIGHT, Withdrawal
from models.withdrawals import WithdrawalState as State

log = logging.getLogger(__name__)

BATCH = 10
START_WITHIN = timedelta(seconds=30)  # a worker that stalls longer after getting leave makes no call
OVER_WITHIN = timedelta(minutes=5)  # by then a call has timed out, and the provider lists what it did


def follow_due(gateway: Gateway) -> bool:
    due = take_due(Withdrawal, Withdrawal.provider == gateway.name, limit=BATCH)
    each_alone(partial(follow, gateway), due)
    return len(due) == BATCH


def follow_events(gateway: Gateway) -> bool:
    events = webhooks.take(gateway.name, "payout", BATCH)
    each_alone(partial(_follow_event, gateway), events)
    webhooks.mark_handled(events)  # whatever failed is polled anyway
    return len(events) == BATCH


def _follow_event(gateway: Gateway, event: ProviderEvent) -> None:
    with transaction():
        is_named = (Withdrawal.payout_id == (event.subject_id or "")) | (Withdrawal.reference == event.reference)
        withdrawal = db.session.scalar(select(Withdrawal).where(Withdrawal.provider == gateway.name, is_named))
        seen = withdrawal and snapshot(withdrawal)
    if seen:
        follow(gateway, seen)


def snapshot(withdrawal: Withdrawal) -> Withdrawal:
    """A copy in no session, which can be read during an outside call without opening a transaction."""
    return Withdrawal(**{name: getattr(withdrawal, name) for name in inspect(Withdrawal).columns.keys()})  # noqa: SIM118


def follow(gateway: Gateway, seen: Withdrawal) -> None:
    """`seen` is a detached copy. This is also how a payout is sent for the first time."""
    try:
        report = _ask(gateway, seen)
    except ProviderError as error:
        log.warning("no status for a payout: %s", error, extra={"reference": seen.reference})
        _no_answer(seen, error)
        return
    if report is None:
        _no_answer(seen, None)
        return
    payout_status.apply(seen, report)
    if report.status is PayoutStatus.UNRELEASED:
        _release(gateway, seen, report.payout_id)


def _leave_to_send(withdrawal: Withdrawal) -> datetime | None:
    """The moment by which a send or release must start. It is committed first, so a verdict can wait it out."""
    is_in_time = withdrawal.replay_until is not None and now() < withdrawal.replay_until
    if withdrawal.state not in IN_FLIGHT or not is_in_time:
        return None
    try:
        approval.require_sendable(withdrawal, pauses.of_provider(str(withdrawal.provider)))
    except Refused:
        return None
    withdrawal.calling_until = now() + OVER_WITHIN
    return now() + START_WITHIN


def read_status(gateway: Gateway, seen: Withdrawal) -> ProviderPayout | None:
    """It moves no money."""
    if seen.payout_id:
        return gateway.get_payout(seen.payout_id)
    return gateway.find_payout(seen.reference, str(seen.payout_body), seen.created_at)


def _ask(gateway: Gateway, seen: Withdrawal) -> ProviderPayout | None:
    if seen.payout_id:
        return read_status(gateway, seen)
    with transaction():
        start_by = _leave_to_send(lock(Withdrawal, seen.id))
    if start_by is None or now() > start_by:
        return read_status(gateway, seen)
    try:
        return gateway.send_payout(seen.payout_key, str(seen.payout_body))
    except ProviderError:
        if seen.state is State.UNKNOWN and (found := read_status(gateway, seen)):
            return found
        raise


def _release(gateway: Gateway, seen: Withdrawal, payout_id: str) -> None:
    """Only the payout whose id has been committed is ever released, so a duplicate moves no money."""
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        start_by = _leave_to_send(withdrawal) if withdrawal.payout_id == payout_id else None
        _hand_over_if_overdue(withdrawal)
    try:
        if start_by and now() <= start_by:
            gateway.release_payout(payout_id)
    except ProviderError as error:
        log.warning("could not release a payout: %s", error, extra={"reference": seen.reference})


def _no_answer(seen: Withdrawal, error: ProviderError | None) -> None:
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        if withdrawal.state in IN_FLIGHT and withdrawal.payout_id is None:
            if isinstance(error, ProviderRefused) and withdrawal.replay_until:
                outcomes.in_doubt(withdrawal, "refused", error=str(error))
            elif withdrawal.state is State.SENDING:
                audit.move(withdrawal, State.UNKNOWN)
            _hand_over_if_overdue(withdrawal)
        withdrawal.due_at = payout_status.next_look(withdrawal)
    if error and not isinstance(error, ProviderRefused) and seen.payout_id is None:
        routing.note_failure(str(seen.provider), error)


def _hand_over_if_overdue(withdrawal: Withdrawal) -> None:
    if withdrawal.state in IN_FLIGHT and withdrawal.replay_until and now() >= withdrawal.replay_until:
        outcomes.in_doubt(withdrawal, "no_answer")
