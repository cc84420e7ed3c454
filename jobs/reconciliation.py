"""The jobs that compare Kasir with the providers and MT5."""

from sqlalchemy import exists

from cashier.controls import pauses
from cashier.core.settings import settings
from cashier.db.enqueue import PAYMENTS
from cashier.providers.routing import gateways
from cashier.reconciliation import overdue, recent_payments, runs, schedule, steps
from jobs.registry import job
from models.policy import Pause
from models.reconciliation import Run, RunKind


def _listing_providers() -> list[str]:
    return [name for name, gateway in gateways().items() if gateway.lists_payments]


@job("sweep", process=PAYMENTS, every_seconds=lambda: settings().sweep_seconds, arguments=_listing_providers)
def poll_recent_payments(provider: str) -> None:
    """Read a provider's list of recent payments, to find those whose webhook was lost.

    It makes one pass in each run, which leaves most of the rate limit to the reads that webhooks prompt.
    """
    recent_payments.start_if_idle(provider)
    steps.advance_due(Run.kind == RunKind.PAYMENT_POLL, Run.subject == provider)


@job("overdue_credits", every_seconds=lambda: settings().sweep_seconds)
def check_overdue_credits() -> None:
    overdue.check()


@job("nightly_reconciliation", every_seconds=60)
def start_nightly_runs() -> None:
    schedule.start_nightly()


# Two workers, so that a long report blocks no other run.
@job(runs.JOB, workers=2, timeout_seconds=900)
def advance_runs() -> bool:
    """Take the next step of each due reconciliation run.

    Runs wait after a restore, because they would open items for what `kasir reconcile` is about to fix.
    """
    return steps.advance_due(Run.kind != RunKind.PAYMENT_POLL, ~exists().where(Pause.scope == pauses.RESTORE))
