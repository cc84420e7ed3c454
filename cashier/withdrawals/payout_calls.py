"""Sending a payout and getting its status: by its id, by replaying its key, or by searching for its reference."""

import logging
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import inspect, select

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import each_alone, lock, take_due, transaction, update_rows
from cashier.gateways.provider import Gateway, PayoutStatus, ProviderError, ProviderPayout, ProviderRefused
from cashier.providers import routing, webhooks
from cashier.withdrawals import approval, outcomes, payout_attempts, payout_status
from models.base import db
from models.payout_attempts import EndedAttempt, split_attempt_reference
from models.providers import ProviderEvent
from models.withdrawals import IN_FLIGHT, Withdrawal
from models.withdrawals import WithdrawalState as State

log = logging.getLogger(__name__)

BATCH = 10
START_WITHIN = timedelta(seconds=30)  # a worker that stalls longer after its send was authorised makes no call
OVER_WITHIN = timedelta(minutes=5)  # by then a call has timed out, and the provider lists what it did


def follow_due(gateway: Gateway) -> bool:
    """Follow one batch of a provider's due payouts and ended attempts. Return True if more may be due."""
    due = take_due(Withdrawal, Withdrawal.provider == gateway.name, limit=BATCH)
    each_alone(partial(follow, gateway), due)
    ended = take_due(EndedAttempt, EndedAttempt.provider == gateway.name, limit=BATCH)
    each_alone(partial(_watch_ended, gateway), ended)
    return BATCH in (len(due), len(ended))


def _watch_ended(gateway: Gateway, ended: EndedAttempt) -> None:
    try:
        read_ended(gateway, ended)
    except ProviderError as error:
        log.warning("no status for an ended payout attempt: %s", error, extra={"reference": ended.payout_reference})
        with transaction():
            update_rows(EndedAttempt, [ended], due_at=payout_attempts.next_watch(ended.created_at))


def read_ended(gateway: Gateway, ended: EndedAttempt) -> None:
    """Ask whether an ended attempt is still unpaid, and act on the answer. `ended` is a detached copy."""
    answer = gateway.get_payout(ended.payout_id)
    with transaction():
        withdrawal = lock(Withdrawal, ended.withdrawal_id)
        if withdrawal.payout_id != ended.payout_id:  # else another reading has made it live again
            payout_attempts.apply_to_earlier(withdrawal, gateway.name, ended.number, answer)


def follow_events(gateway: Gateway) -> bool:
    """Follow the payouts that one batch of a provider's webhooks names. Return True if more may be due."""
    events = webhooks.take(gateway.name, "payout", BATCH)
    each_alone(partial(_follow_event, gateway), events)
    webhooks.mark_handled(events)  # whatever failed is polled anyway
    return len(events) == BATCH


def _follow_event(gateway: Gateway, event: ProviderEvent) -> None:
    with transaction():
        if ended := payout_attempts.find_ended(gateway.name, str(event.subject_id)):
            ended.due_at = now()
            return
        reference, _ = split_attempt_reference(event.reference or "")
        is_named = (Withdrawal.payout_id == (event.subject_id or "")) | (Withdrawal.reference == reference)
        withdrawal = db.session.scalar(select(Withdrawal).where(Withdrawal.provider == gateway.name, is_named))
        seen = withdrawal and snapshot(withdrawal)
    if seen:
        follow(gateway, seen)


def snapshot(withdrawal: Withdrawal) -> Withdrawal:
    """Return a detached copy, which can be read during an outside call without opening a transaction."""
    return Withdrawal(**{name: getattr(withdrawal, name) for name in inspect(Withdrawal).columns.keys()})  # noqa: SIM118


def follow(gateway: Gateway, seen: Withdrawal) -> None:
    """Get a payout's status from its provider and act on it. `seen` is a detached copy.

    A payout with no id yet is sent under its idempotency key, so this also makes the first send.
    """
    try:
        answer = _ask(gateway, seen)
    except ProviderError as error:
        log.warning("no status for a payout: %s", error, extra={"reference": seen.reference})
        _no_answer(seen, error)
        return
    if answer is None:
        _no_answer(seen, None)
        return
    payout_status.apply(seen, answer)
    if answer.status is PayoutStatus.UNRELEASED:
        _release(gateway, seen, answer.payout_id)


def _authorise_send(withdrawal: Withdrawal) -> datetime | None:
    """Return the deadline for starting a send or release, or None if neither is allowed.

    It records that a call may be in flight, so staff cannot refund the payout until that call has timed out.
    """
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
    """Read the live attempt's status, without sending anything."""
    if seen.payout_id:
        return gateway.get_payout(seen.payout_id)
    return gateway.find_payout(seen.payout_reference, str(seen.payout_body), seen.created_at)


def _ask(gateway: Gateway, seen: Withdrawal) -> ProviderPayout | None:
    if seen.payout_id:
        return read_status(gateway, seen)
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        start_by = _authorise_send(withdrawal) if withdrawal.attempt == seen.attempt else None
    if start_by is None or now() > start_by:
        return read_status(gateway, seen)
    try:
        return gateway.send_payout(seen.payout_key, str(seen.payout_body))
    except ProviderError:
        if seen.state is State.UNKNOWN and (found := read_status(gateway, seen)):
            return found
        raise


def _release(gateway: Gateway, seen: Withdrawal, payout_id: str) -> None:
    """Release the payout. Only the one whose id has been committed is ever released, so a duplicate moves no money."""
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        start_by = _authorise_send(withdrawal) if withdrawal.payout_id == payout_id else None
        _hand_over_if_overdue(withdrawal)
    try:
        if start_by and now() <= start_by:
            gateway.release_payout(payout_id)
    except ProviderError as error:
        log.warning("could not release a payout: %s", error, extra={"reference": seen.reference})


def _no_answer(seen: Withdrawal, error: ProviderError | None) -> None:
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        if withdrawal.attempt != seen.attempt:
            return
        if withdrawal.state in IN_FLIGHT and withdrawal.payout_id is None:
            if isinstance(error, ProviderRefused) and withdrawal.replay_until:
                outcomes.in_doubt(withdrawal, "refused", error=str(error))
            elif withdrawal.state is State.SENDING:
                audit.move(withdrawal, State.UNKNOWN)
            _hand_over_if_overdue(withdrawal)
        withdrawal.due_at = payout_status.next_status_read(withdrawal)
    if error and not isinstance(error, ProviderRefused) and seen.payout_id is None:
        routing.note_failure(str(seen.provider), error)


def _hand_over_if_overdue(withdrawal: Withdrawal) -> None:
    if withdrawal.state in IN_FLIGHT and withdrawal.replay_until and now() >= withdrawal.replay_until:
        outcomes.in_doubt(withdrawal, "no_answer")
