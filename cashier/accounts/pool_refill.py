"""Keeping the pool at a server's target by creating logins on it."""

import logging
import time
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import partial

from sqlalchemy import delete, select, update

from cashier.accounts import pool_stock, practice_money, used_logins
from cashier.accounts.server_names import group_named
from cashier.controls import alarms
from cashier.controls.policy import policy
from cashier.core.settings import settings
from cashier.core.times import in_seconds, now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row
from cashier.db.transactions import lock, transaction
from cashier.gateways.mt5 import Connection, Mt5Error, NotSent, Rejected, new_password
from cashier.providers.mt5_servers import pool_for
from models.accounts import IN_POOL, TRADING_TYPES, Account, AccountType
from models.alarms import AlarmKind
from models.audit import Event
from models.base import db
from models.servers import Server

log = logging.getLogger(__name__)

LEVERAGE = 100
NOT_OUR_RANGE, LOGIN_TAKEN = 3003, 3004


@dataclass(frozen=True)
class Order:
    account_id: int
    login: str
    group: str
    name: str
    alarm_cause: str
    is_demo: bool
    deadline: float  # for posting, by time.monotonic()
    held_until: datetime  # no other try starts before then
    password: str = field(repr=False)


def top_up(server_id: int) -> bool:
    """Create at most one DEMO and one LIVE login. Return True if more may be needed."""
    orders = [_reserve(server_id, account_type) for account_type in TRADING_TYPES]
    progress = [_create(server_id, order) for order in orders if order]
    return any(progress)


def _reserve(server_id: int, account_type: AccountType) -> Order | None:
    """Store the next login to create and return its order, or return None if none should be created now.

    The row and its password are committed first, so a try whose answer is lost is repeated with the same login.
    """
    with transaction():
        server = lock(Server, server_id)
        is_demo, cause = account_type is AccountType.DEMO, f"{server.name} {account_type}"
        target = server.demo_pool_target if is_demo else server.live_pool_target
        group = server.demo_pool_group if is_demo else server.live_pool_group
        its_pool = (pool_stock.predicate(IN_POOL), Account.type == account_type, Account.server_id == server_id)
        account = db.session.scalar(select(Account).where(*its_pool, Account.to_create).limit(1)) if target else None
        # Unfit logins count too, so that a wrong group cannot make Kasir create logins without end.
        if account is None and pool_stock.count(*its_pool, most=target) >= target:
            alarms.clear(AlarmKind.POOL_REFILL_FAILED, cause)
            return None
        if not group or not server.next_login or not (is_demo or group_named(server_id, group)):
            reason = "the server needs a next login and a configured group"
            alarms.raise_alarm(AlarmKind.POOL_REFILL_FAILED, cause, pool_stock.PAGE, reason=reason)
            return None
        account = account or _new_row(server, server.next_login, account_type)
        timeout_seconds = settings().mt5_timeout_seconds
        deadline = time.monotonic() + timeout_seconds
        if is_demo:
            # Practice money must not be posted again while an unanswered posting can still be booked. The end of that
            # wait is stored in `check_due_at`, which is otherwise unused until the login exists.
            if account.check_due_at > now():
                return None
            account.check_due_at = in_seconds(timeout_seconds + settings().mt5_quiet_seconds)
        return Order(
            account_id=account.id,
            login=str(account.login),
            group=group,
            name=policy().brand_name,
            alarm_cause=cause,
            is_demo=is_demo,
            deadline=deadline,
            held_until=account.check_due_at,
            password=str(account.password),
        )


def _is_known(server: Server, login: str) -> bool:
    has_row = any_row(Account.server_id == server.id, Account.login == login)
    return has_row or not used_logins.is_free_for(server, login, None)


def _new_row(server: Server, login: int, account_type: AccountType) -> Account:
    while _is_known(server, str(login)):
        login += 1
    server.next_login = login + 1
    account = Account(type=account_type, server=server, login=str(login), password=new_password(), to_create=True)
    account.mt_version, account.leverage, account.check_due_at = 5, LEVERAGE, now()
    db.session.add(account)
    db.session.flush()
    return account


def _add_user(order: Order, connection: Connection) -> bool:
    """Create the login on MT5. Return False if it exists and is somebody else's."""
    try:
        connection.add_user(
            order.login, order.group, order.name, LEVERAGE, order.password, new_password(), "Kasir pool"
        )
    except Rejected as error:
        if error.retcode != LOGIN_TAKEN:
            raise
        return connection.user(order.login) is not None and connection.check_password(order.login, order.password)
    return True


def _open_login(order: Order, connection: Connection) -> Decimal | None:
    """Create the login and return its opening balance, or None if the login is somebody else's."""
    if not _add_user(order, connection):
        return None
    return practice_money.give(connection, order.login, order.deadline) if order.is_demo else Decimal(0)


def _create(server_id: int, order: Order) -> bool:
    try:
        balance = pool_for(server_id).call(partial(_open_login, order))
    except Mt5Error as error:
        log.warning("could not create a login: %s", error)
        if isinstance(error, Rejected | NotSent):
            _note_no_effect(order, error)
        return False
    with transaction():
        its_row = (Account.id == order.account_id, Account.to_create)
        created = update(Account).where(*its_row).values(to_create=False, check_due_at=now())
        if balance is None:
            db.session.execute(delete(Account).where(*its_row))
        elif db.session.scalar((created.values(balance=balance) if balance else created).returning(Account.id)):
            audit.record(Event.ACCOUNT_CREATED, account_id=order.account_id, login=order.login)
            alarms.clear(AlarmKind.POOL_REFILL_FAILED, order.alarm_cause)
            enqueue(f"logins:{server_id}")
    return True


def _note_no_effect(order: Order, error: Rejected | NotSent) -> None:
    """Record a try that booked nothing, so that the next try need not wait. A rejection raises an alarm."""
    its_row = (Account.id == order.account_id, Account.to_create)
    with transaction():
        still_held = update(Account).where(*its_row, Account.check_due_at == order.held_until)
        db.session.execute(still_held.values(check_due_at=now()))
        if isinstance(error, Rejected):
            alarms.raise_alarm(AlarmKind.POOL_REFILL_FAILED, order.alarm_cause, pool_stock.PAGE, retcode=error.retcode)
            if error.retcode == NOT_OUR_RANGE:
                db.session.execute(delete(Account).where(*its_row))
