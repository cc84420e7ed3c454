"""The job that lets money move again after a database failover."""

from cashier.reconciliation import failover
from jobs.registry import job


@job("failover", every_seconds=5, timeout_seconds=900)
def check_gap_after_failover() -> bool:
    return failover.check_gap()
