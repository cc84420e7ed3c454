"""Storing webhooks. An event is only a prompt: jobs read its subject from the provider."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from sqlalchemy import bindparam

from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.group_commit import GroupCommit
from cashier.db.transactions import append, take_due, transaction, update_rows
from cashier.gateways.provider import Gateway, Notice
from models.providers import ProviderEvent

_JOBS = {"payment": "payments", "payout": "payout_events"}
# For each provider and web process: twice what a provider's list lets Kasir confirm.
MOST_IN_A_WINDOW, WINDOW_SECONDS = 60_000, 60
_ITS_OWN = (ProviderEvent.provider == bindparam("of_provider"), ProviderEvent.subject == bindparam("of_subject"))


class Flood(Exception):
    """Past the limit. The provider sends it again, and reconciliation finds its payment meanwhile."""


def _write(arrivals: Sequence[tuple[str, Notice, bytes]]) -> None:
    with transaction():
        for provider, notice, body in arrivals:
            job = _JOBS.get(notice.subject) if notice.subject_id else None
            append(ProviderEvent, provider=provider, body=body, due_at=now() if job else None, **vars(notice))
            if job:
                enqueue(f"{job}:{provider}")


_arrivals = GroupCommit(_write)


@lru_cache(16)
def _counter(provider: str, window: float) -> Iterator[int]:
    return itertools.count(1)


def store(gateway: Gateway, headers: Mapping[str, str], body: bytes) -> None:
    """Verify a webhook, store it and enqueue the job that reads its subject. Return only after the commit."""
    notice = gateway.read_webhook(headers, body)  # first, so that forged ones use up none of the limit
    if next(_counter(gateway.name, time.time() // WINDOW_SECONDS)) > MOST_IN_A_WINDOW:
        raise Flood
    _arrivals.commit((gateway.name, notice, body))


def take(provider: str, subject: str, limit: int) -> list[ProviderEvent]:
    """Lease a provider's due webhooks about payments or about payouts."""
    return take_due(ProviderEvent, *_ITS_OWN, limit=limit, of_provider=provider, of_subject=subject)


def mark_handled(events: Sequence[ProviderEvent]) -> None:
    """Mark webhooks as handled, so that no job takes them again."""
    if events:
        with transaction():
            update_rows(ProviderEvent, events, due_at=None)
