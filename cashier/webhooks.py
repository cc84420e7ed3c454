"""Storing webhooks. An event is only a prompt: jobs read its subject from the provider."""

from collections.abc import Mapping, Sequence

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from cashier.database import append, take_due, transaction, update_rows
from cashier.gateways.provider import Gateway, Notice
from cashier.group_commit import GroupCommit
from cashier.times import now
from cashier.wake import wake
from models.providers import ProviderEvent

_JOBS = {"payment": "payments", "payout": "payout_events"}
# For each provider and web process: twice what a provider's list lets Kasir confirm.
MOST_WEBHOOKS = RateLimitItemPerMinute(60_000)
_limiter = FixedWindowRateLimiter(MemoryStorage())


class Flood(Exception):
    """Past the limit. The provider sends it again, and reconciliation finds its payment meanwhile."""


def _write(arrivals: Sequence[tuple[str, Notice, bytes]]) -> None:
    with transaction():
        for provider, notice, body in arrivals:
            job = _JOBS.get(notice.subject) if notice.subject_id else None
            append(ProviderEvent, provider=provider, body=body, due_at=now() if job else None, **vars(notice))
            if job:
                wake(f"{job}:{provider}")


_arrivals = GroupCommit(_write)


def store(gateway: Gateway, headers: Mapping[str, str], body: bytes) -> None:
    """Returns only after the commit."""
    notice = gateway.read_webhook(headers, body)  # first, so that forged ones use up none of the limit
    if not _limiter.hit(MOST_WEBHOOKS, gateway.name):
        raise Flood
    _arrivals.commit((gateway.name, notice, body))


def take(provider: str, subject: str, limit: int) -> list[ProviderEvent]:
    return take_due(ProviderEvent, ProviderEvent.provider == provider, ProviderEvent.subject == subject, limit=limit)


def mark_handled(events: Sequence[ProviderEvent]) -> None:
    if events:
        with transaction():
            update_rows(ProviderEvent, events, due_at=None)
