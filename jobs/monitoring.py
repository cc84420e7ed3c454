"""The jobs that update the dashboard, raise alarms and alert staff."""

from cashier.db.enqueue import MONEY
from cashier.monitoring import alerts, health_checks, totals
from cashier.providers.mt5_servers import connected_server_ids
from jobs.registry import job


@job("watch", every_seconds=20)
def keep_watch() -> None:
    health_checks.check_processes()
    health_checks.check_jobs()
    health_checks.check_queues()
    health_checks.forget_disconnected_servers()


@job("probes", process=MONEY, every_seconds=5, arguments=connected_server_ids)
def probe_server(server_id: str) -> None:
    health_checks.probe(int(server_id))


@job("totals", every_seconds=60)
def count_totals() -> bool:
    return totals.refresh()


@job("alerts", every_seconds=10)
def tell_staff() -> None:
    alerts.gather()
    alerts.post_due()
