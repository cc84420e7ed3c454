"""The name inquiry on new destinations."""

from cashier.destinations import inquiry
from jobs.registry import job


@job("destinations")
def ask_names() -> bool:
    return inquiry.ask_due()
