"""The configured payment providers: the order in which to try them, their failures and their balances."""

from datetime import datetime, timedelta
from typing import Any, cast

from flask import current_app
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from cashier.controls import alarms, pauses
from cashier.controls.policy import policy
from cashier.core.settings import settings
from cashier.core.times import in_seconds, now
from cashier.db.queries import any_row
from cashier.db.transactions import transaction
from cashier.gateways.provider import Gateway, ProviderBusy, ProviderError
from cashier.gateways.registry import configured_gateways
from models.alarms import AlarmKind
from models.base import db
from models.providers import BANK, ProviderStatus
from models.withdrawals import Withdrawal, WithdrawalState

PAYOUT = "payout"  # the key of the payout order, beside the methods'
RECOVERY = timedelta(minutes=3)  # without a failure, before the alarm ends: a flapping provider is one alarm


def gateways() -> dict[str, Gateway]:
    """Return the configured providers' gateways, by name."""
    if "gateways" not in current_app.extensions:
        current_app.extensions["gateways"] = configured_gateways()
    return cast(dict[str, Gateway], current_app.extensions["gateways"])


def can_check_names() -> bool:
    """Return whether any configured provider can ask a bank who holds an account."""
    return any(gateway.checks_names for gateway in gateways().values())


def in_order(purpose: str) -> list[Gateway]:
    """Return the providers that are not paused, in the staff's order for a method or for PAYOUT.

    A provider that has failed recently goes last.
    """
    chosen = policy().provider_order.get(purpose, [])
    paused = pauses.paused_among(*map(pauses.of_provider, gateways()))
    failing = set(db.session.scalars(select(ProviderStatus.name).where(ProviderStatus.failing_until > now())))
    running = [gateway for name, gateway in gateways().items() if pauses.of_provider(name) not in paused]
    return sorted(running, key=lambda g: (g.name in failing, chosen.index(g.name) if g.name in chosen else len(chosen)))


def payers() -> list[str]:
    """Return the arguments of the `payouts` job. With no provider it still runs, to tell staff that no route exists."""
    return [*gateways()] or [BANK]


def resume_at(busy: ProviderBusy) -> datetime:
    """Return when to call a rate-limited provider again.

    It is never at once, which would be a loop of refused calls.
    """
    return in_seconds(max(busy.retry_after_seconds, settings().retry_seconds))


def set_status(name: str, **values: Any) -> None:
    """Store these values on the provider's status row, and create the row if it is missing."""
    statement = insert(ProviderStatus).values(name=name, **values)
    db.session.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))


def note_failure(name: str, error: ProviderError) -> None:
    """Put a provider last in the order for a while, and raise an alarm."""
    with transaction():
        set_status(name, failing_until=in_seconds(settings().provider_rest_seconds), last_error=str(error))
        alarms.raise_alarm(AlarmKind.PROVIDER_FAILING, name, "/admin", error=str(error))


def read_balance_idr(gateway: Gateway) -> int:
    """Read the broker's balance at the provider, store it and return it."""
    balance_idr = gateway.balance_idr()
    with transaction():
        set_status(gateway.name, balance_idr=balance_idr, balance_read_at=now())
    return balance_idr


def check(gateway: Gateway) -> None:
    """Read the provider's balance, and clear its alarms that are no longer true."""
    if gateway.payout_banks:
        try:
            read_balance_idr(gateway)
        except ProviderError as error:
            note_failure(gateway.name, error)
    with transaction():
        status = db.session.get(ProviderStatus, gateway.name)
        if status is None or status.failing_until is None or status.failing_until < now() - RECOVERY:
            alarms.clear(AlarmKind.PROVIDER_FAILING, gateway.name)
        if not any_row(Withdrawal.state == WithdrawalState.APPROVED):
            alarms.clear(AlarmKind.PROVIDER_BALANCE_LOW, gateway.name)
            alarms.clear_all(AlarmKind.NO_PAYOUT_ROUTE)
