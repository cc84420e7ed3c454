"""The clock, the zone that people see, and the wait between tries."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cashier.core.settings import settings

WIB = ZoneInfo("Asia/Jakarta")
WATCH_PERIOD = timedelta(days=30)  # a finished payment or payout can still be reversed


def now() -> datetime:
    return datetime.now(UTC)


def in_seconds(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


def next_try(since: datetime, longest_seconds: float, share: float = 0.5) -> datetime:
    """Return when to try again: after a share of the time waited so far. This backs off without a counter."""
    waited_seconds = (now() - since).total_seconds()
    return in_seconds(min(max(waited_seconds * share, settings().retry_seconds), longest_seconds))
