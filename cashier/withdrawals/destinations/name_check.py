"""Asking a provider whose account a new destination is."""

import logging
from datetime import timedelta

from cashier.core.times import next_try, now
from cashier.db.transactions import each_alone, lock, take_due, transaction
from cashier.gateways.provider import ProviderError, ProviderRefused
from cashier.mail import outbox
from cashier.parsing.identity import is_womans_nik
from cashier.parsing.names import compare_names
from cashier.providers import routing
from cashier.users import verification
from cashier.withdrawals.destinations.saving import decide, short_name
from models.destinations import Destination, DestinationKind, DestinationState, NameCheck

log = logging.getLogger(__name__)

BATCH = 1  # so that no row's lease runs out behind a slow, billed call
GIVE_UP_AFTER = timedelta(minutes=15)  # proof then takes the inquiry's place
LONGEST_WAIT_SECONDS = 300


def ask_due() -> bool:
    """Ask a provider for the holder's name of the next new destination. Return True if more may be due."""
    due = take_due(Destination, limit=BATCH)
    each_alone(_ask, due)
    return len(due) == BATCH


def _ask(seen: Destination) -> None:
    with transaction():
        gateways = routing.in_order(routing.PAYOUT)
    has_failed = False
    for gateway in gateways:
        try:
            name = gateway.account_name(seen.bank, seen.number)
        except ProviderRefused:
            return _record(seen, None, exists=False)
        except ProviderError as error:
            log.warning("no answer to a name inquiry: %s", error)
            has_failed = True
            continue
        if name is not None:
            return _record(seen, name)
    if not has_failed or now() > seen.created_at + GIVE_UP_AFTER:
        return _record(seen, None)
    with transaction():
        destination = lock(Destination, seen.id)
        destination.due_at = destination.due_at and next_try(seen.created_at, LONGEST_WAIT_SECONDS, share=2)
    return None


def _compare(destination: Destination, bank_name: str) -> tuple[NameCheck, str | None]:
    """Return what the check shows, and why a name is only similar."""
    identity = verification.latest(destination.customer_id)
    is_woman = is_womans_nik(identity.nik) if identity and identity.nik else None
    comparison = compare_names(destination.holder_name, bank_name, is_woman=is_woman)
    # An e-wallet's owner can choose the name that it shows, so a similar name there proves nothing.
    is_unproved = comparison.shows_no_name or (comparison.reason and destination.kind is DestinationKind.EWALLET)
    return NameCheck.MASKED if is_unproved else NameCheck(comparison.outcome), comparison.reason


def _record(seen: Destination, bank_name: str | None, *, exists: bool = True) -> None:
    with transaction():
        destination = lock(Destination, seen.id)
        if destination.state is not DestinationState.PENDING or destination.due_at is None:
            return
        destination.bank_name, destination.due_at = bank_name, None
        if not exists:
            destination.name_match = NameCheck.NO_ACCOUNT
        elif bank_name is not None:
            destination.name_match, destination.name_reason = _compare(destination, bank_name)
        if destination.name_match in (NameCheck.MISMATCH, NameCheck.NO_ACCOUNT):
            decide(destination, DestinationState.REJECTED, None)
        elif destination.needs_proof:
            outbox.queue(destination.customer_id, "destination_needs_proof", destination=short_name(destination))
