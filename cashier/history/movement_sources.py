"""The tables that hold movements: which of their rows are movements, and how each row reads as one."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Boolean, ColumnElement, Text, case, literal_column, select, true, union_all
from sqlalchemy.orm import joinedload

from cashier.accounts.operations import is_still_owed
from cashier.core.money import Money, rupiah
from cashier.db.transactions import cached_statement, is_among
from cashier.history.movement_types import BalanceChange, Kind, Movement, Status
from models.accounts import Account
from models.bank_transfers import BankTransfer, BankTransferState
from models.base import db
from models.deposits import Debt, DebtState, Deposit, DepositState, FixedVa
from models.investments import Investment, InvestmentState
from models.operations import IS_LISTED, Flow, Operation, OperationState
from models.payments import HAS_PAYER, Payment, PaymentState
from models.policy import FIAT_IDR
from models.transfers import Transfer, TransferState
from models.withdrawals import Withdrawal, WithdrawalState

Fields = dict[str, Any]


class Related:
    """What a batch of rows refers to, read with one query for each table."""

    def __init__(self, rows: Sequence[Any]) -> None:
        paid_to = [row.reference for row in rows if isinstance(row, Payment)]
        orders = db.session.execute(_orders(), {"references": paid_to}).all() if paid_to else []
        self.orders = {(order.reference, order.customer_id): order for order in orders}

        self._changes: dict[tuple[str, Flow], BalanceChange] = {}
        for done in db.session.execute(_DONE, {"references": [row.reference for row in rows]}):
            self._changes[done.reference, done.flow] = BalanceChange(done.account_id, Money(done.amount, done.currency))

        ids = {getattr(row, name, None) for row in (*rows, *orders) for name in ("account_id", "wallet_id")} - {None}
        accounts = db.session.scalars(_ACCOUNTS, {"ids": list(ids)})
        self.accounts: Mapping[int | None, Account] = {account.id: account for account in accounts}

    def changes(self, reference: str, *flows: Flow) -> tuple[BalanceChange, ...]:
        return tuple(self._changes[reference, flow] for flow in flows if (reference, flow) in self._changes)


_ACCOUNTS = select(Account).where(is_among(Account.id, "ids"))
_DONE = select(Operation.reference, Operation.flow, Operation.account_id, Operation.amount, Operation.currency).where(
    is_among(Operation.reference, "references"), Operation.state == OperationState.DONE
)


@cached_statement
def _orders() -> Any:
    return union_all(
        *(
            select(order.reference, order.customer_id, order.account_id, order.method).where(
                is_among(order.reference, "references")
            )
            for order in (Deposit, FixedVa)
        )
    )


def _deposit(deposit: Deposit, related: Related) -> Fields:
    status = {
        DepositState.REVIEW: Status.IN_REVIEW,
        DepositState.CLOSED: Status.REPLACED,
        DepositState.PAID: Status.PENDING,
        DepositState.CREDITED: Status.COMPLETED,
        DepositState.REVERSED: Status.REVERSED,
    }.get(deposit.state, Status.FAILED if deposit.has_failed else Status.WAITING)
    changes = related.changes(deposit.reference, Flow.DEPOSIT)
    payment = deposit.payment if status in (Status.PENDING, Status.COMPLETED) else None
    return {
        "status": Status.EXPIRED if deposit.is_expired else status,
        "amount": Money(deposit.amount, deposit.currency)
        if deposit.amount and (changes or status is Status.COMPLETED)
        else rupiah(deposit.amount_idr),
        "changes": changes,
        "method": deposit.method,
        "expires_at": deposit.expires_at if status is Status.WAITING else None,
        "paid_idr": payment.amount_idr if payment else None,
        "returned_idr": payment.refunded_idr if payment else 0,
        "url": f"/forex/deposit/{deposit.reference}",
    }


def _payment(payment: Payment, related: Related) -> Fields:
    status = {
        PaymentState.SUSPENSE: Status.IN_REVIEW,
        PaymentState.PLACED: Status.REPLACED if payment.customer_id == payment.payer_id else Status.REASSIGNED,
        PaymentState.REFUNDED: Status.REFUNDED,
        PaymentState.WRITTEN_OFF: Status.WRITTEN_OFF,
        PaymentState.REVERSED: Status.REVERSED,
        PaymentState.EXPLAINED: Status.CANCELLED,
    }[payment.state]
    order = related.orders.get((payment.reference, payment.payer_id))
    counts = status not in (Status.REPLACED, Status.CANCELLED)
    return {
        "status": status,
        "customer_id": payment.payer_id,
        "amount": rupiah(payment.amount_idr),
        "account": related.accounts[order.account_id] if order else None,
        "method": order.method if order else None,
        "paid_idr": payment.amount_idr if counts else None,
        "returned_idr": payment.refunded_idr if counts else 0,
    }


def _bank_transfer(transfer: BankTransfer, related: Related) -> Fields:
    status = {
        BankTransferState.WAITING: Status.WAITING,
        BankTransferState.SUBMITTED: Status.IN_REVIEW,
        BankTransferState.CANCELLED: Status.CANCELLED,
        BankTransferState.REJECTED: Status.REJECTED,
        BankTransferState.DEPOSITED: Status.REPLACED,
        BankTransferState.CREDITING: Status.PENDING,
        BankTransferState.CREDITED: Status.COMPLETED,
    }[transfer.state]
    is_waiting = status is Status.WAITING
    return {
        "status": Status.EXPIRED if transfer.is_expired else status,
        "amount": rupiah(transfer.coded_amount_idr)
        if is_waiting and transfer.coded_amount_idr
        else Money(transfer.amount, transfer.currency),
        "changes": related.changes(transfer.reference, Flow.SPOT_DEPOSIT),
        "expires_at": transfer.expires_at if is_waiting else None,
        "url": f"/forex/bank-transfer/{transfer.reference}",
    }


def _withdrawal(withdrawal: Withdrawal, related: Related) -> Fields:
    status = {
        WithdrawalState.HELD: Status.IN_REVIEW,
        WithdrawalState.PAID: Status.COMPLETED,
        WithdrawalState.CANCELLED: Status.CANCELLED,
        WithdrawalState.REJECTED: Status.REJECTED,
        WithdrawalState.FAILED: Status.FAILED,
        WithdrawalState.RETURNED: Status.RETURNED,
    }.get(withdrawal.state, Status.PENDING)
    gross = Money(withdrawal.gross, withdrawal.currency)
    return {
        "status": status,
        "amount": gross if withdrawal.payment_id else -gross,
        "changes": related.changes(withdrawal.reference, Flow.WITHDRAWAL, Flow.TO_WALLET),
        "to_account": related.accounts.get(withdrawal.wallet_id),
        "fee": Money(withdrawal.fee, withdrawal.currency),
        "related_reference": withdrawal.payment.reference if withdrawal.payment else None,
        "payout_idr": withdrawal.amount_idr if status in (Status.PENDING, Status.COMPLETED) else None,
        "url": f"/forex/withdraw/{withdrawal.reference}",
    }


def _transfer(transfer: Transfer, related: Related) -> Fields:
    endings = {TransferState.COMPLETED: Status.COMPLETED, TransferState.FAILED: Status.FAILED}
    return {
        "status": endings.get(transfer.state, Status.PENDING),
        "amount": Money(-transfer.gross, transfer.currency),
        "changes": related.changes(transfer.reference, Flow.TRANSFER_OUT, Flow.TRANSFER_IN),
        "account": related.accounts[transfer.wallet_id],
        "to_account": related.accounts[transfer.account_id],
        "fee": Money(transfer.fee, transfer.currency),
        "url": f"/forex/transfer/{transfer.reference}",
    }


def _investment(investment: Investment, related: Related) -> Fields:
    status = {
        InvestmentState.FAILED: Status.FAILED,
        InvestmentState.ACTIVE: Status.ACTIVE,
        InvestmentState.COMPLETED: Status.COMPLETED,
        InvestmentState.CANCELLED: Status.CANCELLED,
    }.get(investment.state, Status.PENDING)
    return {
        "status": status,
        "amount": Money(-investment.principal, investment.currency),
        "changes": related.changes(investment.reference, Flow.INVESTMENT),
        "url": f"/forex/investments/{investment.reference}",
    }


def _debt(debt: Debt, related: Related) -> Fields:
    changes = related.changes(debt.reference, Flow.DEBT)
    status = {
        DebtState.OPEN: Status.PENDING,
        DebtState.CLEARED: Status.COMPLETED if changes else Status.CANCELLED,  # its deposit's credit was never sent
        DebtState.WRITTEN_OFF: Status.WRITTEN_OFF,
    }[debt.state]
    return {
        "status": status,
        "amount": Money(-debt.amount, debt.currency),
        "changes": changes,
        "related_reference": debt.deposit_reference,
    }


def _operation(operation: Operation, related: Related) -> Fields:
    status = {
        OperationState.DONE: Status.COMPLETED,
        OperationState.VOIDED: Status.CANCELLED,
        OperationState.REFUSED: Status.PENDING if is_still_owed(operation) else Status.FAILED,
    }.get(operation.state, Status.PENDING)
    page = {Flow.REFUND: "/forex/withdraw", Flow.INVESTMENT_RETURN: "/forex/investments"}.get(operation.flow)
    return {
        "status": status,
        "amount": Money(operation.amount, operation.currency),
        "changes": related.changes(operation.reference, operation.flow),
        **({"url": f"{page}/{operation.reference}"} if page else {}),
    }


def _sql(condition: str) -> ColumnElement[bool]:
    return literal_column(f"({condition})", Boolean)


def constant(text: str) -> ColumnElement[str]:
    """Write one of the program's own words into the SQL, where the planner can see it."""
    return literal_column(f"'{text}'::text", Text)


@dataclass(frozen=True)
class Source:
    model: Any
    read: Callable[[Any, Related], Fields]
    kinds: Mapping[Kind, ColumnElement[bool]]  # a row is of the first kind whose condition it meets
    amounts: tuple[Any, ...]  # that a search compares
    owner: str = "customer_id"
    is_movement: ColumnElement[bool] = field(default_factory=true)
    is_listed: ColumnElement[bool] = field(default_factory=true)  # false while another movement shows the same money
    loads: tuple[Any, ...] = ()

    @property
    def kind(self) -> ColumnElement[str]:
        return case(*((condition, constant(kind)) for kind, condition in self.kinds.items()))


# The order is part of every cursor, so a new source goes last.
_IN_ORDER = (
    Source(
        Deposit,
        _deposit,
        {Kind.DEPOSIT: true()},
        (Deposit.amount, Deposit.amount_idr),
        is_listed=_sql("deposits.state NOT IN ('review', 'closed')"),
        loads=(Deposit.payment,),
    ),
    Source(
        Payment,
        _payment,
        {Kind.PAYMENT: true()},
        (Payment.amount_idr,),
        owner="payer_id",
        is_movement=_sql(HAS_PAYER),
        is_listed=_sql("payments.state <> 'placed'") | (Payment.customer_id != Payment.payer_id),
    ),
    Source(
        BankTransfer,
        _bank_transfer,
        {Kind.BANK_TRANSFER: BankTransfer.sent_as == constant(FIAT_IDR), Kind.CRYPTO_DEPOSIT: true()},
        (BankTransfer.amount, BankTransfer.coded_amount_idr),
        is_listed=_sql("bank_transfers.state <> 'deposited'"),
    ),
    Source(
        Withdrawal,
        _withdrawal,
        {
            Kind.PAYMENT_REFUND: Withdrawal.payment_id.is_not(None),
            Kind.TO_WALLET: Withdrawal.wallet_id.is_not(None),
            Kind.WITHDRAWAL: true(),
        },
        (Withdrawal.amount, Withdrawal.amount + Withdrawal.fee, Withdrawal.amount_idr),
        loads=(Withdrawal.payment,),
    ),
    Source(Transfer, _transfer, {Kind.FROM_WALLET: true()}, (Transfer.amount, Transfer.amount + Transfer.fee)),
    Source(Investment, _investment, {Kind.INVESTMENT: true()}, (Investment.principal,)),
    Source(
        Debt,
        _debt,
        {Kind.REVERSAL: Debt.reference == Debt.deposit_reference, Kind.PARTIAL_REFUND: true()},
        (Debt.amount,),
    ),
    Source(
        Operation,
        _operation,
        {
            Kind.WITHDRAWAL_REFUND: Operation.flow == constant(Flow.REFUND),
            Kind.INVESTMENT_RETURN: Operation.flow == constant(Flow.INVESTMENT_RETURN),
            Kind.ADJUSTMENT: Operation.flow == constant(Flow.ADJUSTMENT),
            Kind.CORRECTION: true(),
        },
        (Operation.amount, -Operation.amount),
        is_movement=_sql(IS_LISTED),
    ),
)
SOURCES: dict[str, Source] = {source.model.__tablename__: source for source in _IN_ORDER}


@cached_statement
def _rows_of(table: str) -> Any:
    source = SOURCES[table]
    query = select(source.model, source.kind).where(is_among(source.model.id, "ids"), source.is_movement)
    return query.options(*map(joinedload, source.loads))


def read(keys: Sequence[tuple[str, int]]) -> list[Movement]:
    """Return the movements of these tables and row ids, in the same order. A row that is no movement is left out."""
    ids = defaultdict(list)
    for table, row_id in keys:
        ids[table].append(row_id)
    rows = {
        (table, row.id): (row, Kind(kind))
        for table in ids
        for row, kind in db.session.execute(_rows_of(table), {"ids": ids[table]})
    }
    if not rows:
        return []
    related = Related([row for row, _ in rows.values()])
    return [_movement(*rows[key], related) for key in keys if key in rows]


def _movement(row: Any, kind: Kind, related: Related) -> Movement:
    movement_id = f"{row.__tablename__}-{row.id}"
    common: Fields = {
        "id": movement_id,
        "kind": kind,
        "reference": row.reference,
        "customer_id": row.customer_id,
        "created_at": row.created_at,
        "updated_at": row.updated_at,
        "account": related.accounts.get(getattr(row, "account_id", None)),
        "url": f"/forex/history/{movement_id}",
    }
    return Movement(**common | SOURCES[row.__tablename__].read(row, related))
