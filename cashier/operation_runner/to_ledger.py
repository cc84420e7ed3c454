"""Carrying out the operations on wallets and on accounts that Kasir keeps."""

from collections.abc import Sequence

from sqlalchemy import select

from cashier.accounts import reviews
from cashier.accounts.operations import NOT_ENOUGH_MONEY
from cashier.controls import pauses
from cashier.db.transactions import is_in, lock_all, take_due, together_or_alone, transaction
from cashier.operation_runner.outcomes import call_flows, complete, refuse
from models.accounts import Account
from models.base import db
from models.operations import Operation, OperationState

BATCH = 100


def run_due() -> bool:
    """Book one batch of due operations in the ledger. Return True if more may be due."""
    is_running = pauses.is_running(Operation.customer_id)
    due = take_due(Operation, Operation.server_id.is_(None), is_running, reviews.IS_UNBLOCKED, limit=BATCH)
    if due:
        together_or_alone(_book, due)
    return len(due) == BATCH


def _book(due: Sequence[Operation]) -> None:
    with transaction():
        still_queued = (is_in(Operation.id, [row.id for row in due]), Operation.state == OperationState.QUEUED)
        queued = lock_all(Operation, *still_queued)
        its_accounts = is_in(Account.id, {operation.account_id for operation in queued})
        balances = {
            row.id: row.balance for row in db.session.execute(select(Account.id, Account.balance).where(its_accounts))
        }
        finished = []
        for operation in queued:
            if balances[operation.account_id] + operation.amount >= 0:
                balances[operation.account_id] += operation.amount
                complete(operation)
                finished.append(operation)
            elif refuse(operation, NOT_ENOUGH_MONEY):
                finished.append(operation)
        call_flows(finished)
