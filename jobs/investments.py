"""Settling investments. It only decides; the operations job moves the money."""

from cashier.investments import maturity
from jobs.registry import job


@job("investments")
def pay_out_matured_investments() -> bool:
    return maturity.pay_out_due()
