"""Which runs make up a whole reconciliation, and when the next is due."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from cashier.controls import pauses
from cashier.core.times import WIB, now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import transaction
from cashier.providers.mt5_servers import connected_server_ids
from cashier.providers.routing import gateways
from cashier.reconciliation import recent_payments, runs, steps
from models.reconciliation import Run, RunKind, RunState
from models.users import User

NIGHTLY_AT = time(3, tzinfo=WIB)
OVERLAP = timedelta(days=1)
LONGEST_PERIOD = timedelta(days=90)  # what providers put in one report

Part = tuple[RunKind, str]


def payment_parts() -> list[Part]:
    return [
        (RunKind.PAYMENT_POLL if gateway.lists_payments else RunKind.ORDERS, name)
        for name, gateway in gateways().items()
    ]


def payout_parts() -> list[Part]:
    return [(RunKind.PAYOUTS, name) for name, gateway in gateways().items() if gateway.payout_banks]


def server_parts(kind: RunKind) -> list[Part]:
    return [(kind, str(server_id)) for server_id in connected_server_ids()]


def nightly_parts() -> list[Part]:
    reports = [(RunKind.REPORT, name) for name, gateway in gateways().items() if gateway.sends_reports]
    return [*reports, *payout_parts(), *server_parts(RunKind.DEALS), (RunKind.BOOKS, "")]


def goes_on_from(kind: RunKind, subject: str) -> datetime:
    if kind is RunKind.PAYMENT_POLL:
        return recent_payments.goes_on_from(subject)
    last = runs.latest(kind, subject, Run.state == RunState.DONE)
    # A first report reaches back no further than Kasir: the fees before that are in another system's books.
    first_since = runs.first_movement_at() - (OVERLAP if kind is RunKind.DEALS else recent_payments.OVERLAP)
    return max(max(last.until - OVERLAP, last.since) if last else first_since, now() - LONGEST_PERIOD)


def start_nightly() -> None:
    last_night = datetime.combine(now().astimezone(WIB).date(), NIGHTLY_AT)
    if last_night > now():
        last_night -= timedelta(days=1)
    with transaction():
        if runs.first_movement_at() < last_night:
            for kind, subject in nightly_parts():
                if not (last := runs.latest(kind, subject)) or last.created_at < last_night:
                    runs.start_if_idle(kind, subject, goes_on_from(kind, subject))


def start_now(by: User) -> None:
    with transaction():
        pauses.require_not_restoring()
        for kind, subject in payment_parts() + nightly_parts():
            runs.start_if_idle(kind, subject, goes_on_from(kind, subject), started_by_id=by.id)
            enqueue(f"sweep:{subject}" if kind is RunKind.PAYMENT_POLL else runs.JOB)


def complete(parts: list[Part], since: datetime | None, **progress: object) -> Iterator[Run]:
    """Run each part on this thread, and yield its run. It starts at `since` if that is earlier than its usual start."""
    for kind, subject in parts:
        with transaction():
            usual = goes_on_from(kind, subject)
            run = runs.start(kind, subject, min(since or usual, usual), progress=progress)
        steps.complete(run)
        yield run
