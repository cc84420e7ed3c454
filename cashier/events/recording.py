"""Writing each event in the transaction that causes it.

State moves are watched in the audit trail, and logins in the accounts table, so no flow can leave their events out.
An event is one more row in a statement that the transaction runs anyway. Everything else waits for `publishing`.
"""

from typing import Any

from sqlalchemy import Connection, bindparam, event, insert, inspect, select

from cashier.core.money import Money, rupiah
from cashier.db import audit
from cashier.db.transactions import append
from models.accounts import Account
from models.bank_transfers import BANK_TRANSFER_METHOD, BankTransfer, BankTransferState
from models.deposits import Deposit, DepositState, FixedVa
from models.events import EventType, OutgoingEvent
from models.payments import Payment
from models.policy import currency_of
from models.servers import Server
from models.verifications import Verification, VerificationState
from models.withdrawals import Withdrawal

DEPOSIT_EVENTS = {
    DepositState.CREDITED: EventType.DEPOSIT_CREDITED,
    DepositState.REVIEW: EventType.DEPOSIT_HELD,
    DepositState.CLOSED: EventType.DEPOSIT_CLOSED,
    DepositState.REVERSED: EventType.DEPOSIT_REVERSED,
}
LOGIN_COLUMNS = ("customer_id", "server_id", "login", "active", "to_announce")
_SERVER_NAME = select(Server.name).where(Server.id == bindparam("server_id"))
_INSERT_EVENT = insert(OutgoingEvent).inline()


def _record(event_type: EventType, customer_id: int, reference: str | None, **facts: Any) -> None:
    append(OutgoingEvent, type=event_type, customer_id=customer_id, reference=reference, facts=facts)


def _account_id(order: Deposit | FixedVa) -> int:
    return order.account_id or order.account.id  # a new row has only the relationship until it is flushed


def _deposit_facts(deposit: Deposit) -> dict[str, Any]:
    paid_idr, amount = deposit.amount_idr, deposit.amount
    if deposit.state in (DepositState.REVIEW, DepositState.CLOSED) and deposit.payment:
        paid_idr, amount = deposit.payment.remaining_idr, None  # the row still holds what was ordered and quoted
    return {
        "account_id": _account_id(deposit),
        "method": deposit.method,
        "paid": rupiah(paid_idr),
        "amount": None if amount is None else Money(amount, deposit.currency),
        "ticket": deposit.ticket,
    }


@audit.on_entered(Deposit)
def _deposit_moved(deposit: Deposit) -> None:
    if event_type := DEPOSIT_EVENTS.get(deposit.state):
        _record(event_type, deposit.customer_id, deposit.reference, **_deposit_facts(deposit))


@audit.on_entered(BankTransfer)
def _bank_transfer_moved(transfer: BankTransfer) -> None:
    """Record the event of a credited SPOT transfer. A transfer in rupiah becomes a deposit instead."""
    if transfer.state is BankTransferState.CREDITED:
        facts = {
            "account_id": transfer.account_id,
            "method": BANK_TRANSFER_METHOD,
            "paid": Money(transfer.amount, transfer.currency),
            "amount": Money(transfer.amount, currency_of(transfer.denomination)),
            "ticket": None,
        }
        _record(EventType.DEPOSIT_CREDITED, transfer.customer_id, transfer.reference, **facts)


def deposit_partly_refunded(deposit: Deposit, part_idr: int, taken_back: Money | None) -> None:
    facts = {"account_id": _account_id(deposit), "refunded": rupiah(part_idr), "amount": taken_back}
    _record(EventType.DEPOSIT_PARTLY_REFUNDED, deposit.customer_id, deposit.reference, **facts)


def payment_held(payment: Payment, order: Deposit | FixedVa) -> None:
    """Record the event of a held payment that changes no deposit's state: a second payment, or one into a fixed VA."""
    facts = {"account_id": _account_id(order), "method": order.method, "paid": rupiah(payment.remaining_idr)}
    _record(EventType.PAYMENT_HELD, order.customer_id, order.reference, **facts)


@audit.on_entered(Withdrawal)
def _withdrawal_moved(withdrawal: Withdrawal) -> None:
    _record(
        EventType(f"withdrawal.{withdrawal.state}"),
        withdrawal.customer_id,
        withdrawal.reference,
        account_id=withdrawal.account_id,
        wallet_id=withdrawal.wallet_id,
        amount=Money(withdrawal.amount, withdrawal.currency),
        fee=Money(withdrawal.fee, withdrawal.currency),
        payout=None if withdrawal.amount_idr is None else rupiah(withdrawal.amount_idr),
        failure_code=withdrawal.failure_code,
    )


@audit.on_entered(Verification)
def _verification_moved(verification: Verification) -> None:
    level = verification.level.name if verification.state is VerificationState.APPROVED and verification.level else None
    _record(EventType(f"verification.{verification.state}"), verification.customer_id, None, level=level)


@event.listens_for(Account, "after_insert")
@event.listens_for(Account, "after_update")
def _account_saved(mapper: object, connection: Connection, account: Account) -> None:
    """Record a login that its customer could not use before this change, and can now."""
    attributes = inspect(account).attrs
    if not any(attributes[name].history.has_changes() for name in LOGIN_COLUMNS):
        return
    if account.customer_id and account.login and account.active and not account.to_announce:
        server = connection.scalar(_SERVER_NAME, {"server_id": account.server_id})
        facts = {"account_id": account.id, "account_type": account.type, "login": account.login, "server": server}
        values = {"type": EventType.LOGIN_READY, "customer_id": account.customer_id, "facts": facts}
        connection.execute(_INSERT_EVENT, values)
