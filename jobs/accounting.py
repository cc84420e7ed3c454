"""The nightly close, and the journal's daily totals."""

from cashier.accounting import closing, valuation
from jobs.registry import job


@job("nightly_close", every_seconds=60, timeout_seconds=3300)
def take_nightly_close() -> None:
    closing.take_nightly()


@job(valuation.JOB, every_seconds=900, timeout_seconds=3300)
def add_up_journal() -> None:
    valuation.refresh()
