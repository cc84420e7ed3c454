"""The jobs that maintain the pool and the logins."""

from cashier.account_admin import uploads
from cashier.accounts import login_checks, passwords, pool_refill, pool_stock, provisioning
from cashier.providers.mt5_servers import connected_server_ids
from jobs.registry import job


def _servers() -> list[str]:
    return list(map(str, connected_server_ids()))


@job("logins", arguments=_servers)
def check_logins(server_id: str) -> bool:
    return login_checks.check_due(int(server_id))


@job("waiting_accounts", every_seconds=15)
def fill_waiting_accounts() -> None:
    provisioning.fill_waiting()


@job("pool_refill", every_seconds=30, arguments=_servers)
def refill_pool(server_id: str) -> bool:
    return pool_refill.top_up(int(server_id))


@job("pool_stock", every_seconds=60)
def watch_stock() -> None:
    pool_stock.watch()
    login_checks.watch()


@job("trading_passwords")
def reset_trading_passwords() -> bool:
    return passwords.send_due()


@job("staged_files", every_seconds=600)
def discard_staged_files() -> None:
    uploads.discard_expired()
