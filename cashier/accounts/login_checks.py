"""Asking MT5 about a login before it is offered, and before MT5 becomes the keeper of a customer's money."""

import logging
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import select, update
from sqlalchemy.orm import undefer

from cashier.accounts import keeper, ownership, pool_stock
from cashier.accounts.logins import ask_for_check
from cashier.accounts.server_names import group_named, is_demo_group
from cashier.controls import alarms
from cashier.core.money import Money
from cashier.core.times import in_seconds, now
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row
from cashier.db.transactions import each_alone, is_in, lock, lock_all, transaction, update_rows
from cashier.gateways.mt5 import Connection, Mt5Account, Mt5Error, Mt5User, NotSent
from cashier.providers.mt5_servers import pool_for
from models.accounts import TO_CHECK, UNFIT, Account, AccountType, Keeper, Problem
from models.alarms import AlarmKind
from models.base import db
from models.deposits import Deposit, DepositState
from models.policy import currency_of
from models.servers import Group, Server

log = logging.getLogger(__name__)

BATCH = 20
RETRY_SECONDS = 15
OWNED_AGAIN_SECONDS, POOLED_AGAIN_SECONDS = 600, 3600
BLOCKED_PAGE = "/admin/forex/account?holder=unfit"


@dataclass(frozen=True)
class Finding:
    asked_at: datetime
    user: Mt5User | None
    funds: Mt5Account | None
    has_wrong_password: bool = False

    @property
    def holds_money(self) -> bool:
        return self.funds is not None and any((self.funds.balance, self.funds.equity, self.funds.margin))


def look_up(login: str, connection: Connection, *, password: str | None = None) -> Finding:
    asked_at, user = now(), connection.user(login)
    funds = connection.account(login) if user else None
    if user and not funds:
        raise Mt5Error("MT5 knows the login but gave no balance for it")
    is_wrong = user is not None and password is not None and not connection.check_password(login, password)
    return Finding(asked_at, user, funds, is_wrong)


def check_due(server_id: int) -> bool:
    """Check a batch of the server's due logins, and return True if more may be due.

    No lease is needed: asking MT5 twice is harmless, and each answer is applied under the account's lock.
    """
    is_due = (pool_stock.predicate(TO_CHECK), Account.server_id == server_id, Account.check_due_at <= now())
    with transaction():
        oldest = select(Account).where(*is_due).order_by(Account.check_due_at).limit(BATCH)
        due = db.session.scalars(oldest.options(undefer(Account.password))).all()
        for account in due:
            db.session.expunge(account)
    if not due:
        return False
    pool, failed = pool_for(server_id), []
    for account in due:
        # Test only a pool login's password. An owner may have changed theirs in the terminal, and can reset it.
        password = None if account.customer_id or account.problem is Problem.USED_BEFORE else account.password or ""
        try:
            finding = pool.call(partial(look_up, str(account.login), password=password))
        except Mt5Error as error:
            log.warning("could not check a login: %s", error)
            if isinstance(error, NotSent):
                return False  # the server is at fault, so every login stays due
            failed.append(account)
        else:
            failed += each_alone(partial(_apply, finding), [account])
    with transaction():
        update_rows(Account, failed, check_due_at=in_seconds(RETRY_SECONDS))
        enqueue("waiting_accounts")
        if len(due) < BATCH:
            enqueue("pool_stock")
    return len(due) == BATCH


def _apply(finding: Finding, seen: Account) -> None:
    with transaction():
        # No row matches if the account was claimed, edited or deleted while MT5 answered.
        same = (Account.server_id == seen.server_id, Account.login == seen.login)
        same_owner = Account.customer_id.is_not_distinct_from(seen.customer_id)
        for account in lock_all(Account, Account.id == seen.id, *same, same_owner, pool_stock.predicate(TO_CHECK)):
            account.found_group = finding.user.group if finding.user else None
            group = group_named(account.server_id, account.found_group)
            if problem := _problem_with(account, finding, group):
                _record_problem(account, problem, finding, group)
            elif account.customer_id and _is_moving(account, finding):
                account.check_due_at = in_seconds(RETRY_SECONDS)
            else:
                _pass(account, finding, group)


def _is_moving(account: Account, finding: Finding) -> bool:
    has_moved_since = account.moved_at is not None and account.moved_at > finding.asked_at
    return has_moved_since or keeper.has_started_movement(account)


def _problem_with(account: Account, finding: Finding, group: Group | None) -> Problem | None:
    user, is_pooled = finding.user, account.customer_id is None
    if account.problem is Problem.USED_BEFORE:
        return Problem.USED_BEFORE
    if user is None:
        return Problem.NOT_FOUND
    if user.login != account.login:  # MT5 would list its deals under another spelling, so no search would find them
        return Problem.LEADING_ZERO
    if is_pooled and not user.enabled:
        return Problem.DISABLED
    if finding.has_wrong_password:
        return Problem.WRONG_PASSWORD
    if account.type is AccountType.DEMO:
        return None if is_demo_group(user.group) else Problem.REAL_GROUP  # practice money does no harm
    if is_demo_group(user.group):
        return Problem.DEMO_GROUP
    if group is None:
        return Problem.UNKNOWN_GROUP
    if is_pooled:
        return Problem.NOT_EMPTY if finding.holds_money else None
    # A paid deposit that waits for a rate has not bound the account yet, but will.
    is_paid = (Deposit.customer_id == account.customer_id, Deposit.state == DepositState.PAID)
    in_other_money = (Deposit.account_id == account.id, Deposit.denomination != group.denomination)
    if account.denomination not in (None, group.denomination) or any_row(*is_paid, *in_other_money):
        return Problem.OTHER_DENOMINATION
    if ownership.doubts_after_check(account, user.name, holds_money=finding.holds_money):
        return Problem.UNCONFIRMED
    return Problem.BOTH_HOLD_MONEY if finding.holds_money and account.balance else None


def _pass(account: Account, finding: Finding, group: Group | None) -> None:
    if finding.user and account.leverage == 1:
        account.leverage = finding.user.leverage
    account.mt5_name = finding.user.name if finding.user else None
    if group and account.type is AccountType.LIVE:
        keeper.hand_to_mt5(account, group)
        if finding.funds and account.customer_id and account.keeper is Keeper.MT5:
            account.mt5_balance, account.mt5_read_at = finding.funds.balance / group.multiplier, finding.asked_at
            account.mt5_free_margin = finding.funds.margin_free / group.multiplier
    else:
        account.checked_at, account.problem = now(), None


def _record_problem(account: Account, problem: Problem, finding: Finding, group: Group | None) -> None:
    if account.problem is not problem:
        keeper.clear_problem(account)
    account.problem = problem
    account.check_due_at = in_seconds(OWNED_AGAIN_SECONDS if account.customer_id else POOLED_AGAIN_SECONDS)
    if problem is Problem.BOTH_HOLD_MONEY and finding.funds and group:
        account.mt5_balance, account.mt5_read_at = finding.funds.balance / group.multiplier, finding.asked_at
    if problem is Problem.UNCONFIRMED and finding.user and finding.funds and group:
        doubts = ownership.doubts_after_check(account, finding.user.name, holds_money=finding.holds_money)
        balance = Money(finding.funds.balance / group.multiplier, currency_of(group.denomination))
        ownership.send_to_review(account, doubts, finding.user.name, balance)
    # watch() raises one alarm for each server instead
    elif account.customer_id and problem is not Problem.UNKNOWN_GROUP:
        link, cause = f"/admin/forex/account/{account.id}", keeper.alarm_cause(account)
        alarms.raise_alarm(AlarmKind.KEEPER_CHANGE_BLOCKED, cause, link, login=account.login, problem=problem)
    if not account.awaits_keeper:
        keeper.release(account)


def watch() -> None:
    """Raise an alarm for each server that has customers in unknown groups.

    Also start the operations that wait for a login check on a server which no longer has credentials.
    """
    with transaction():
        is_blocked = (
            pool_stock.predicate(UNFIT),
            Account.problem == Problem.UNKNOWN_GROUP,
            Account.customer_id.is_not(None),
        )
        for server in db.session.scalars(select(Server)).all():
            group = db.session.scalar(select(Account.found_group).where(*is_blocked, Account.server == server).limit(1))
            evidence = {"problem": Problem.UNKNOWN_GROUP, "group": group}
            alarms.raise_while(bool(group), AlarmKind.KEEPER_CHANGE_BLOCKED, server.name, BLOCKED_PAGE, **evidence)
        unconnected = Account.server_id.in_(select(Server.id).where(Server.api_url.is_(None)))
        for account in lock_all(Account, Account.changing_keeper.expression, Account.group_id.is_(None), unconnected):
            keeper.release(account)


def check_again(account_id: int | None = None) -> None:
    """Schedule a new check of one login, or of every unfit login if no account is given."""
    with transaction():
        if account_id:
            account = lock(Account, account_id)
            if account.keeper is Keeper.MT5:
                account.due_at = now()  # a balance read, which reads the group too
                enqueue(f"balances:{account.server_id}")
            elif not account.to_create:  # the refill uses the check's due time as its own wait
                ask_for_check(account)
            return
        free = select(Account.id).where(pool_stock.predicate(UNFIT)).with_for_update(skip_locked=True, key_share=True)
        again = update(Account).where(is_in(Account.id, db.session.scalars(free))).values(check_due_at=now())
        db.session.execute(again, execution_options={"synchronize_session": False})
