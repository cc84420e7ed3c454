"""Handing a LIVE account's money from Kasir's ledger to MT5."""

from sqlalchemy import exists, select

from cashier import audit, mail, operations
from cashier.accounts.binding import require_denomination
from cashier.database import lock, lock_all
from cashier.references import reference_for
from models.accounts import Account, Keeper
from models.audit import Event
from models.base import db
from models.operations import Flow, Operation, OperationState
from models.servers import Group
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal


def has_open_movement(account: Account) -> bool:
    is_open = Withdrawal.state.in_((*UNSENT, *IN_FLIGHT))
    its_own = (Withdrawal.customer_id == account.customer_id, Withdrawal.account_id == account.id)
    return operations.has_open(account) or bool(db.session.scalar(select(exists().where(is_open, *its_own))))


def hand_to_mt5(account: Account, group: Group) -> None:
    """Start the change. The caller has locked the account, given it a login, and found no open movement."""
    require_denomination(account, group.denomination)
    account.group = group
    if not account.balance:
        _flip(account)
        return
    account.changing_keeper = True
    reference = reference_for("keeper", account.id)
    operations.request(Flow.KEEPER, reference, account, group.denomination, account.balance, caused_at=account.moved_at)


def settled(operation: Operation) -> None:
    account = lock(Account, operation.account_id)
    _flip(account)
    for waiting in lock_all(Operation, Operation.account_id == account.id, Operation.state == OperationState.QUEUED):
        operations.aim(waiting, account)


def _flip(account: Account) -> None:
    account.keeper, account.changing_keeper, account.active = Keeper.MT5, False, True
    audit.record(Event.KEEPER_CHANGED, customer_id=account.customer_id, account_id=account.id, moved=account.balance)
    if account.customer_id:
        mail.queue(account.customer_id, "account_ready", account_id=account.id)
