"""Storing webhooks. An event is only a prompt: jobs read its subject from the provider."""

from collections.abc import Mapping, Sequence

from cashier.database import append, take_due, transaction, update_rows
from cashier.gateways.provider import Gateway, Notice
from cashier.group_commit import GroupCommit
from cashier.times import now
from cashier.wake import wake
from models.providers import ProviderEvent

_JOBS = {"payment": "payments", "payout": "payout_events"}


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
    _arrivals.commit((gateway.name, gateway.read_webhook(headers, body), body))


def take(provider: str, subject: str, limit: int) -> list[ProviderEvent]:
    return take_due(ProviderEvent, ProviderEvent.provider == provider, ProviderEvent.subject == subject, limit=limit)


def mark_handled(events: Sequence[ProviderEvent]) -> None:
    if events:
        with transaction():
            update_rows(ProviderEvent, events, due_at=None)
