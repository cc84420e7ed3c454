"""Choosing the provider for an approved payout's next attempt, and committing what will be sent."""

from functools import partial

from sqlalchemy import exists, select

from cashier.controls import alarms, pauses
from cashier.core.errors import Refused
from cashier.core.shutdown import stopping
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import each_alone, is_in, lease_end, lock, take_due, transaction, update_rows
from cashier.gateways.provider import Gateway, PayoutRequest, ProviderError
from cashier.providers import routing
from cashier.withdrawals.approval import require_sendable
from cashier.withdrawals.payout_attempts import PAGE
from cashier.withdrawals.payout_calls import follow, snapshot
from models.alarms import AlarmKind
from models.base import db
from models.destinations import Destination
from models.withdrawals import REPLAY_FOR, WaitReason, Withdrawal
from models.withdrawals import WithdrawalState as State

BATCH = 10
FEE_ROOM_IDR = 10_000  # the provider's own fee comes out of the same balance


def send_due(provider: str) -> bool:
    """Send one batch of the approved payouts for which this provider is first in line. Return True if more may be due.

    Each goes by the first provider that has the funds. A payout that no provider can make is taken by any of them.
    """
    with transaction():
        others_banks = [bank for bank, first in _first_provider_by_bank().items() if first != provider]
    is_anothers = exists().where(Destination.id == Withdrawal.destination_id, is_in(Destination.bank, others_banks))
    is_running = pauses.is_running(Withdrawal.customer_id, pauses.PAYOUTS)
    due = take_due(Withdrawal, Withdrawal.state == State.APPROVED, is_running, ~is_anothers, limit=BATCH)
    balances_idr: dict[str, int | None] = {}
    each_alone(partial(_send, balances_idr), due)
    return len(due) == BATCH


def _first_provider_by_bank() -> dict[str, str]:
    last_first = reversed(routing.in_order(routing.PAYOUT))
    return {bank: gateway.name for gateway in last_first for bank in gateway.payout_banks}


def _send(balances_idr: dict[str, int | None], seen: Withdrawal) -> None:
    """Choose a provider and send the payout. If none can pay, the withdrawal stays approved and comes due again."""
    if stopping.is_set():
        return
    with transaction():
        bank = db.session.get_one(Destination, seen.destination_id).bank
        routes = [gateway for gateway in routing.in_order(routing.PAYOUT) if bank in gateway.payout_banks]
        alarms.raise_while(not routes, AlarmKind.NO_PAYOUT_ROUTE, bank, PAGE, reference=seen.reference)
    needed_idr = (seen.amount_idr or 0) + FEE_ROOM_IDR
    for gateway in routes:
        if gateway.name not in balances_idr:
            balances_idr[gateway.name] = _balance_idr(gateway)
        if (balance_idr := balances_idr[gateway.name]) is not None and balance_idr >= needed_idr:
            if claimed := _claim(seen, gateway):
                balances_idr[gateway.name] = balance_idr - needed_idr
                follow(gateway, claimed)
            return
    too_low = [gateway.name for gateway in routes if balances_idr[gateway.name] is not None]
    wait_reason = WaitReason.BALANCE_LOW if too_low else WaitReason.PROVIDER_DOWN if routes else WaitReason.NO_ROUTE
    with transaction():
        update_rows(Withdrawal, [seen], Withdrawal.state == State.APPROVED, wait_reason=wait_reason)
    for name in too_low:
        with transaction():
            alarms.raise_alarm(
                AlarmKind.PROVIDER_BALANCE_LOW, name, PAGE, balance_idr=balances_idr[name], needed_idr=needed_idr
            )


def _balance_idr(gateway: Gateway) -> int | None:
    try:
        return routing.read_balance_idr(gateway)
    except ProviderError as error:
        routing.note_failure(gateway.name, error)
        return None


def _claim(seen: Withdrawal, gateway: Gateway) -> Withdrawal | None:
    with transaction():
        withdrawal = lock(Withdrawal, seen.id)
        destination = withdrawal.destination
        if withdrawal.state is not State.APPROVED or destination is None or withdrawal.amount_idr is None:
            return None  # a cancel, or another worker, came first
        if withdrawal.attempt != seen.attempt:
            return None  # the balance was read before the last attempt found it short
        was_short, withdrawal.wait_reason = withdrawal.wait_reason is WaitReason.BALANCE_LOW, None
        try:
            require_sendable(withdrawal, pauses.of_provider(gateway.name))
        except Refused:
            return None
        request = PayoutRequest(
            withdrawal.payout_reference,
            withdrawal.amount_idr,
            destination.bank,
            destination.number,
            destination.holder_name,
        )
        withdrawal.provider, withdrawal.payout_body = gateway.name, gateway.payout_body(request)
        withdrawal.sent_at, withdrawal.replay_until = now(), now() + REPLAY_FOR
        withdrawal.due_at = lease_end()
        audit.move(withdrawal, State.SENDING, provider=gateway.name)
        others_wait = exists().where(
            Withdrawal.state == State.APPROVED, Withdrawal.wait_reason == WaitReason.BALANCE_LOW
        )
        if was_short and not db.session.scalar(select(others_wait)):
            alarms.clear_all(AlarmKind.PROVIDER_BALANCE_LOW)
        return snapshot(withdrawal)
