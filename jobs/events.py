"""The jobs that publish events and deliver them. Each endpoint has a queue and a worker of its own."""

from cashier.events import delivery, endpoints, publishing, recording  # noqa: F401  (`recording` starts watching)
from jobs.registry import job


@job("events")
def publish_events() -> bool:
    return publishing.publish()


@job("event_deliveries", arguments=endpoints.active_ids)
def deliver_events(endpoint_id: str) -> bool:
    return delivery.send_due(int(endpoint_id))


@job("event_alarms", every_seconds=20)
def check_endpoints() -> None:
    delivery.check_endpoints()
