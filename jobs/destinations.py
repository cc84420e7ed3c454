"""The name inquiry on new destinations."""

from cashier.withdrawals.destinations import name_check
from jobs.registry import job


@job("destinations")
def ask_names() -> bool:
    """Ask a provider who holds each new destination."""
    return name_check.ask_due()
