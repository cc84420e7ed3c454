"""Gauges, read from the database and Redis at each scrape, so that any web process gives the same answer."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select

from cashier.core.periods import today
from cashier.core.times import now
from cashier.monitoring import backlogs, dashboard, health_checks, heartbeats, totals
from cashier.rates.quotes import Market
from models.alarms import Alarm, AlarmKind
from models.base import db

COUNTED_UP_TO = 10_000


def _gauge(name: str, meaning: str, label: str | None, values: Mapping[Any, Any]) -> GaugeMetricFamily:
    """Build a gauge. A value of None is unknown, and is left out."""
    gauge = GaugeMetricFamily(f"kasir_{name}", meaning, labels=[label] if label else [])
    for key, value in values.items():
        if value is not None:
            gauge.add_metric([str(key)] if label else [], float(value))
    return gauge


def _single(name: str, meaning: str, value: object) -> GaugeMetricFamily:
    return _gauge(name, meaning, None, {None: value})


class Readings:
    def collect(self) -> Iterator[GaugeMetricFamily]:
        waiting = backlogs.backlogs(COUNTED_UP_TO)
        lengths = {backlog.name: backlog.count for backlog in waiting}
        ages = {backlog.name: backlog.age.total_seconds() for backlog in waiting}
        yield _gauge("queue_length", f"Rows waiting, counted up to {COUNTED_UP_TO}.", "queue", lengths)
        yield _gauge("queue_oldest_seconds", "How long the oldest row has waited.", "queue", ages)

        for day in (total for total in totals.recent() if total.day == today()):
            seconds = {"0.5": day.median_credit_seconds, "0.95": day.p95_credit_seconds}
            yield _gauge("time_to_credit_seconds", "From payment to credit, today in WIB.", "quantile", seconds)
            yield _single("credits_today", "Today's payments that have been credited.", day.credits)
            yield _single("totals_age_seconds", "Since today was counted.", (now() - day.counted_at).total_seconds())

        alive = heartbeats.alive()
        yield _single("redis_up", "1 while Redis answers.", alive is not None)
        yield _gauge("process_up", "1 while its heartbeat is recent.", "process", alive or {})
        servers = {name: health_checks.is_up(probe) for name, probe in health_checks.last_probes()}
        yield _gauge("mt5_up", "1 if it answered the last probe.", "server", servers)
        failing = {provider.name: provider.is_failing for provider in dashboard.providers()}
        yield _gauge("provider_failing", "1 after a recent failure.", "provider", failing)

        rate = Market().rate("USD")
        yield _single("rate_usable", "1 while there is a USD/IDR rate to convert at.", rate is not None)
        active = select(Alarm.kind, func.count()).where(Alarm.cleared_at.is_(None)).group_by(Alarm.kind)
        counts = dict.fromkeys(AlarmKind, 0) | {row[0]: row[1] for row in db.session.execute(active)}
        yield _gauge("alarms", "Alarms that stand.", "kind", counts)
