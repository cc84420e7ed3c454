"""Handing a LIVE account's money from Kasir's ledger to MT5."""

from decimal import Decimal
from itertools import count

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, and_

from cashier.accounts import operations, reviews
from cashier.accounts.binding import denomination_of, join_group, require_denomination
from cashier.accounts.logins import ask_for_check
from cashier.accounts.server_names import group_named
from cashier.controls import alarms, pauses, two_person
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.references import reference_for
from cashier.core.times import now
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import lock, lock_all, transaction
from cashier.mail import outbox
from models.accounts import Account, Keeper, Problem
from models.alarms import AlarmKind
from models.audit import Event
from models.base import db
from models.operations import Flow, Operation, OperationState
from models.policy import currency_of
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewKind
from models.servers import Group
from models.users import User
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal, WithdrawalState


def _has_withdrawal(account: Account, states: set[WithdrawalState]) -> bool:
    its_own = (Withdrawal.customer_id == account.customer_id, Withdrawal.account_id == account.id)
    return any_row(Withdrawal.state.in_(states), *its_own)


def _waits_for_keeper() -> ColumnElement[bool]:
    return and_(Operation.state == OperationState.QUEUED, Operation.due_at.is_(None), Operation.server_id.is_(None))


def has_open_movement(account: Account) -> bool:
    return operations.has_open(account) or _has_withdrawal(account, {*UNSENT, *IN_FLIGHT})


def has_started_movement(account: Account) -> bool:
    """Return True if an operation or a withdrawal is under way on the account.

    Those that only wait for the change of keeper do not count, because the change would then wait for them in turn.
    """
    debited = {*UNSENT, *IN_FLIGHT} - {WithdrawalState.REQUESTED}
    is_started = (Operation.account_id == account.id, operations.is_open(), ~_waits_for_keeper())
    return any_row(*is_started) or _has_withdrawal(account, debited)


def hand_to_mt5(account: Account, group: Group) -> None:
    """Start making MT5 the keeper.

    The caller has locked the account, given it a login, and found no movement under way.
    """
    _join(account, group)
    if not account.balance:
        _flip(account)
        return
    account.changing_keeper = True
    reference = _unused_reference(account)
    operations.request(Flow.KEEPER, reference, account, group.denomination, account.balance, caused_at=account.moved_at)


def resolve_two_balances(account_id: int, ledger_seen: Decimal, by: User, reason: str, *, move: bool) -> bool:
    """Record whether the ledger's balance is still owed to the login (`move`), or is in the login already.

    A wrong choice doubles or loses a balance, so two people must make the same one. Return True once they have.
    """
    with transaction():
        account = lock(Account, account_id)
        two_person.require_not_own(account.customer_id, by)
        pauses.require_not_restoring()
        group = group_named(account.server_id, account.found_group)
        is_as_seen = account.problem is Problem.BOTH_HOLD_MONEY and account.balance == ledger_seen
        if not (group and is_as_seen and account.is_unchecked):
            raise Refused(_("This account changed after you opened it. Check it again."), status=409)
        if has_started_movement(account):
            raise Refused(_("Money is moving on this account. Wait until that has finished."), status=409)
        choice = {"move": move, "login": account.login, "ledger_balance": account.balance}
        if not two_person.agree(ProposalKind.KEEPER, account.id, account.customer_id, by, reason, **choice):
            return False
        audit.record(
            Event.ACCOUNT_EDITED,
            by,
            customer_id=account.customer_id,
            account_id=account.id,
            choice="move_ledger_balance" if move else "accept_mt5_balance",
            ledger_balance=account.balance,
            mt5_balance=account.mt5_balance,
            reason=reason,
        )
        if move:
            hand_to_mt5(account, group)
        else:
            _join(account, group)
            _flip(account, moved=False)  # dealers have already put the ledger's balance into MT5 by hand
    return True


def describe(proposal: Proposal) -> two_person.Summary:
    account, terms = db.session.get_one(Account, proposal.subject_id), proposal.terms
    balance = Money(Decimal(terms["ledger_balance"]), currency_of(denomination_of(account)))
    details = {"choice": "move_ledger_balance" if terms["move"] else "accept_mt5_balance", "login": terms["login"]}
    details |= {"ledger_balance": balance.amount, "mt5_balance": account.mt5_balance, "currency": balance.currency}
    return two_person.Summary(_("Hand an account over to MT5"), f"/admin/forex/account/{account.id}", details, balance)


def confirm(proposal_id: int, by: User) -> None:
    proposal = db.session.get_one(Proposal, proposal_id)
    if two_person.awaits(proposal, by):
        ledger_seen, move = Decimal(proposal.terms["ledger_balance"]), proposal.terms["move"]
        if db.session.get_one(Account, proposal.subject_id).balance != ledger_seen:
            raise two_person.Lapsed
        resolve_two_balances(proposal.subject_id, ledger_seen, by, proposal.reason, move=move)


def _join(account: Account, group: Group) -> None:
    require_denomination(account, group.denomination)
    join_group(account, group)
    account.checked_at, account.mt5_read_at = now(), None
    clear_problem(account)


def clear_problem(account: Account, next_problem: Problem | None = None) -> None:
    if account.problem:
        if account.problem is Problem.UNCONFIRMED:
            reviews.close(account, ReviewKind.LOGIN_UNCONFIRMED, resolution="gone")
        account.problem = next_problem
        two_person.drop(ProposalKind.KEEPER, account.id)
        alarms.clear(AlarmKind.KEEPER_CHANGE_BLOCKED, alarm_cause(account))


def restart_check(account: Account, problem: Problem | None = None) -> None:
    """Forget what MT5 said about the account's login, and schedule a new check if its server is connected."""
    account.keeper, account.group = Keeper.KASIR, None
    clear_problem(account, problem)
    account.checked_at = account.found_group = account.due_at = None
    account.mt5_balance = account.mt5_free_margin = account.mt5_read_at = None
    if account.is_unchecked:
        ask_for_check(account)
    else:
        release(account)


def alarm_cause(account: Account) -> str:
    return f"account {account.id}"


def _unused_reference(account: Account) -> str:
    """Return a reference for the keeper operation.

    It is the same after a restore, so that the search finds a deal which the database has forgotten.
    """
    references = (reference_for("keeper", account.id, *["again"] * earlier) for earlier in count())
    return next(reference for reference in references if not any_row(Operation.reference == reference))


def on_finished(operation: Operation) -> None:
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
    """Start the operations that waited for the account's keeper to be known."""
    if account.changing_keeper:
        account.changing_keeper = False
        for waiting in lock_all(Operation, Operation.account_id == account.id, _waits_for_keeper()):
            operations.aim(waiting, account)


def announce(account: Account) -> None:
    """Activate an account that waited for a login, and mail its customer.

    A customer who has no password yet gets no mail, because their invitation comes first.
    """
    if account.to_announce:
        account.to_announce, account.active = False, True
        if account.customer and account.customer.password:
            outbox.queue(account.customer.id, "account_ready", account_id=account.id)
