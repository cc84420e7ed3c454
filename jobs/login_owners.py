"""The job that tells MT5 who owns each login."""

from cashier.accounts import owner_details
from cashier.providers.mt5_servers import connected_server_ids
from jobs.registry import job


@job("login_owners", every_seconds=5, arguments=lambda: map(str, connected_server_ids()))
def send_owner_details(server_id: str) -> bool:
    return owner_details.send_due(int(server_id))
