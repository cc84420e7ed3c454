"""The job that prunes operational rows."""

from cashier.monitoring import pruning
from jobs.registry import job


@job("pruning", every_seconds=6 * 3600)
def prune() -> bool:
    return pruning.prune()
