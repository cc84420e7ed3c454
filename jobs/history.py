"""The job that keeps the history's change times true."""

from cashier.history import ended_orders
from jobs.registry import job


@job("ended_orders", every_seconds=30)
def stamp_ended_orders() -> bool:
    return ended_orders.stamp()
