"""Handing a LIVE account's money from Kasir's ledger to MT5."""

from itertools import count

from sqlalchemy import ColumnElement, and_

from cashier import alarms, audit, mail, operations, proposals
from cashier.accounts.binding import require_denomination
from cashier.database import lock, lock_all
from cashier.queries import any_row
from cashier.references import reference_for
from cashier.times import now
from models.accounts import Account, Keeper
from models.alarms import AlarmKind
from models.audit import Event
from models.operations import Flow, Operation, OperationState
from models.proposals import ProposalKind
from models.servers import Group
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal, WithdrawalState


def _has_withdrawal(account: Account, states: set[WithdrawalState]) -> bool:
    its_own = (Withdrawal.customer_id == account.customer_id, Withdrawal.account_id == account.id)
    return any_row(Withdrawal.state.in_(states), *its_own)


def _waits_for_keeper() -> ColumnElement[bool]:
    return and_(Operation.state == OperationState.QUEUED, Operation.due_at.is_(None), Operation.server_id.is_(None))


def has_open_movement(account: Account) -> bool:
    return operations.has_open(account) or _has_withdrawal(account, {*UNSENT, *IN_FLIGHT})


def has_started_movement(account: Account) -> bool:
    """Leaves out what is only waiting for the change of keeper, since each would wait for the other."""
    debited = {*UNSENT, *IN_FLIGHT} - {WithdrawalState.REQUESTED}
    is_started = (Operation.account_id == account.id, operations.is_open(), ~_waits_for_keeper())
    return any_row(*is_started) or _has_withdrawal(account, debited)


def hand_to_mt5(account: Account, group: Group) -> None:
    """Start the change. The caller has locked the account, given it a login, and found no movement under way."""
    _join(account, group)
    if not account.balance:
        _flip(account)
        return
    account.changing_keeper = True
    reference = _unused_reference(account)
    operations.request(Flow.KEEPER, reference, account, group.denomination, account.balance, caused_at=account.moved_at)


def accept_mt5_balance(account: Account, group: Group) -> None:
    """Change the keeper and move nothing: the ledger's balance is what dealers have put into MT5 by hand."""
    _join(account, group)
    _flip(account, moved=False)


def _join(account: Account, group: Group) -> None:
    require_denomination(account, group.denomination)
    account.group, account.checked_at, account.mt5_read_at = group, now(), None
    clear_problem(account)


def clear_problem(account: Account) -> None:
    if account.problem:
        account.problem = None
        proposals.drop(ProposalKind.KEEPER, account.id)
        alarms.clear(AlarmKind.KEEPER_CHANGE_BLOCKED, alarm_cause(account))


def alarm_cause(account: Account) -> str:
    return f"account {account.id}"


def _unused_reference(account: Account) -> str:
    """The same after a restore, so that the search finds a deal which the database has forgotten."""
    references = (reference_for("keeper", account.id, *["again"] * earlier) for earlier in count())
    return next(reference for reference in references if not any_row(Operation.reference == reference))


def settled(operation: Operation) -> None:
    if operation.state is OperationState.DONE:
        _flip(lock(Account, operation.account_id))


def _flip(account: Account, *, moved: bool = True) -> None:
    account.keeper = Keeper.MT5
    if account.customer_id:
        amount = account.balance if moved else 0
        audit.record(Event.KEEPER_CHANGED, customer_id=account.customer_id, account_id=account.id, moved=amount)
        announce(account)
    release(account)


def release(account: Account) -> None:
    """The keeper is known: start the operations that waited."""
    if account.changing_keeper:
        account.changing_keeper = False
        for waiting in lock_all(Operation, Operation.account_id == account.id, _waits_for_keeper()):
            operations.aim(waiting, account)


def announce(account: Account) -> None:
    """Tell a customer who waited for a login. One who has never signed in hears first from their invitation."""
    if account.to_announce:
        account.to_announce, account.active = False, True
        if account.customer and account.customer.password:
            mail.queue(account.customer.id, "account_ready", account_id=account.id)
