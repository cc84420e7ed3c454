"""Polling open and recently closed orders, at a provider that cannot list its payments."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from cashier.core.settings import settings
from cashier.core.times import WATCH_PERIOD, in_seconds, next_try, now
from cashier.db.transactions import each_alone, take_due, transaction, update_rows
from cashier.deposits.payments import record
from cashier.gateways.provider import Gateway, ProviderBusy, ProviderError, ProviderPayment
from cashier.providers import routing
from models.providers import OrderWatch

log = logging.getLogger(__name__)

BATCH = 20
UNPAID_WATCH_PERIOD = timedelta(days=3)
OPEN_SHARE = 0.02  # an order that is an hour old is asked about every 72 s
LONGEST_OPEN_SECONDS = 24 * 3600
LONGEST_CLOSED_SECONDS = 3 * 24 * 3600


def poll_due(gateway: Gateway) -> bool:
    """Ask the provider about one batch of due orders, and record their payments. Return True if more may be due."""
    due = take_due(OrderWatch, OrderWatch.provider == gateway.name, limit=BATCH)
    for position, watch in enumerate(due):
        try:
            reported_payments = gateway.order_payments(watch.reference)
        except ProviderBusy as busy:
            with transaction():
                update_rows(OrderWatch, due[position:], due_at=routing.resume_at(busy))
            return False
        except ProviderError as error:  # its lease brings it back
            log.warning("could not poll an order: %s", error, extra={"reference": watch.reference})
        else:
            each_alone(partial(_record, gateway, reported_payments), [watch])
    return len(due) == BATCH


def _record(gateway: Gateway, reported_payments: Sequence[ProviderPayment], watch: OrderWatch) -> None:
    if not record(gateway.name, reported_payments).failed:
        with transaction():
            paid_at = max((reported.paid_at for reported in reported_payments), default=None)
            update_rows(OrderWatch, [watch], due_at=_next_poll(watch, paid_at))


def _next_poll(watch: OrderWatch, paid_at: datetime | None) -> datetime | None:
    soonest = in_seconds(settings().order_poll_seconds)
    closed_at = None if watch.reusable else paid_at or watch.closes_at
    if closed_at is None or (paid_at is None and closed_at > now()):
        return max(soonest, next_try(max(watch.used_at, paid_at or watch.used_at), LONGEST_OPEN_SECONDS, OPEN_SHARE))
    if now() > closed_at + (WATCH_PERIOD if paid_at else UNPAID_WATCH_PERIOD):
        return None
    return max(soonest, next_try(closed_at, LONGEST_CLOSED_SECONDS, share=1))
