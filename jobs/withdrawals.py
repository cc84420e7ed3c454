"""The job that reads a customer's trading before their withdrawal is approved."""

from cashier.providers.mt5_servers import connected_server_ids
from cashier.withdrawals import trading_checks
from jobs.registry import job


@job("trading_checks", arguments=connected_server_ids)
def read_trading(server_id: str) -> bool:
    """Read the trades behind the held withdrawals of one MT5 server."""
    return trading_checks.read_due(int(server_id))
