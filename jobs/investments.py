"""The job that pays out matured investments. It requests the credit, and the operations job moves the money."""

from cashier.investments import maturity
from jobs.registry import job


@job("investments")
def pay_out_matured_investments() -> bool:
    return maturity.pay_out_due()
