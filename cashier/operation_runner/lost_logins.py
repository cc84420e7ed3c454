"""Noticing that MT5 no longer has a login. Staff give the login up in cashier.remedies.lost_logins."""

from collections.abc import Sequence

from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import is_in, lock_all, transaction
from cashier.gateways.mt5 import Mt5Error, Rejected
from cashier.gateways.mt5.connection import NOT_FOUND
from models.accounts import Account
from models.operations import Operation, OperationState


def has_no_answer(operation: Operation) -> bool:
    """Return True if the operation may have been sent and its result is not known."""
    return operation.state in (OperationState.SENDING, OperationState.UNKNOWN)


def suspect(unsearched: Sequence[Operation], error: Mt5Error) -> None:
    """Schedule a balance read if MT5 says that the login does not exist. The read opens a review item.

    Such a login's history cannot be searched, so its operations would otherwise wait for ever.
    """
    if isinstance(error, Rejected) and error.retcode == NOT_FOUND:
        with transaction():
            unanswered = is_in(Account.id, {each.account_id for each in unsearched if has_no_answer(each)})
            for account in lock_all(Account, unanswered, Account.due_at.is_(None)):
                account.due_at = now()
                enqueue(f"balances:{account.server_id}")
