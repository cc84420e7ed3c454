"""Settling investments. It only decides; the operations job moves the money."""

from cashier.investments import maturity
from jobs.registry import job


@job("investments")
def settle_investments() -> bool:
    return maturity.settle_due()
