"""An account's balance, and how much of it can be withdrawn. A job reads MT5, and pages show the last balance read."""

import logging
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, bindparam, func, select, update

from cashier.accounts import group_changes
from cashier.accounts.binding import denomination_of
from cashier.controls import review_items
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.core.money import Money, round_down
from cashier.core.times import in_seconds, now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import each_alone, is_among, is_in, lock, lock_all, run, take_due, transaction, update_rows
from cashier.gateways.mt5 import Connection, Mt5Account, Mt5Error, Mt5User
from cashier.gateways.mt5.connection import LOGINS_PER_REQUEST, NOT_FOUND
from cashier.providers.mt5_servers import pool_for
from models.accounts import Account, AccountType, Keeper
from models.base import db
from models.operations import UNFINISHED, Operation, OperationState
from models.policy import currency_of
from models.reviews import ReviewItem, ReviewKind

log = logging.getLogger(__name__)

FRESH_FOR = timedelta(seconds=30)
BATCH = 20
LONGEST_WAIT_SECONDS = 2.0
BURST, AFTER_A_BURST_SECONDS = 8, 60  # so that balance reads do not slow a burst of credits

_IS_DEMO = Account.type == AccountType.DEMO
_MAKE_DUE = (
    update(Account)
    .where(is_among(Account.id, "ids"), Account.mt5_read_at.is_not(None), Account.due_at.is_(None))
    .values(due_at=bindparam("due"))
)


def is_fresh(account: Account) -> bool:
    if account.keeper is Keeper.KASIR:
        return True
    read_at = _read_since_last_deal(account)
    return read_at is not None and now() - read_at < FRESH_FOR


def _read_since_last_deal(account: Account) -> datetime | None:
    """Return when MT5 was last read, unless one of Kasir's deals came after that."""
    read_at = account.mt5_read_at
    return read_at if read_at and read_at > (account.moved_at or account.created_at) else None


def balance_of(account: Account) -> Money | None:
    """Return the account's balance, or None if MT5 keeps it and has not been read yet."""
    amount = account.mt5_balance if account.keeper is Keeper.MT5 else account.balance
    return None if amount is None else Money(amount, currency_of(denomination_of(account)))


def available(account: Account) -> Money | None:
    """Return the amount that can leave the account, or None if the balance is not known.

    This is the balance, or MT5's free margin if that is less, minus the debits that are under way.
    """
    balance = balance_of(account)
    if balance is None:
        return None
    amount = balance.amount
    if account.keeper is Keeper.MT5:
        amount = min(amount, account.mt5_free_margin or Decimal(0))
    under_way = (Operation.account_id == account.id, Operation.state.in_(UNFINISHED), Operation.amount < 0)
    amount += db.session.scalar(select(func.sum(Operation.amount)).where(*under_way)) or 0
    return Money(round_down(max(amount, Decimal(0)), denomination(denomination_of(account)).places), balance.currency)


def require_available(account: Account, amount: Decimal) -> None:
    """Refuse an amount above what is available.

    If the balance was not read lately, nothing is refused: MT5 checks the free margin itself when it is debited.
    """
    most = available(account)
    if most is not None and amount > most.amount and is_fresh(account):
        needed = Money(amount, most.currency)
        message = _("That needs %(needed)s, fee included, but only %(most)s is available.", needed=needed, most=most)
        raise Refused(message, "amount")


def require_available_when_last_read(account: Account, amount: Decimal) -> None:
    """Refuse an amount above the last balance read, however old that is.

    This is for forms, which ask for a new balance read first.
    """
    most = available(account)
    if most is not None and amount > most.amount and _read_since_last_deal(account):
        message = _(
            "That needs %(needed)s, fee included, but only %(most)s was available when MetaTrader last answered. "
            "If that has changed, try again in a moment.",
            needed=Money(amount, most.currency),
            most=most,
        )
        raise Refused(message, "amount")


def ask_for_reading(account: Account) -> None:
    if not is_fresh(account) and account.due_at is None:
        with transaction(keeps_reads=True):
            update_rows(Account, [account], due_at=now())
            enqueue(f"balances:{account.server_id}")


def refresh_live_account(customer_id: int, *, wait: bool) -> None:
    """Ask for a new read of the customer's LIVE balance. With `wait`, give the job a moment to finish it."""
    is_live = (Account.customer_id == customer_id, Account.type == AccountType.LIVE, Account.deleted_at.is_(None))
    if account := db.session.scalar(select(Account).where(*is_live)):
        (wait_for_reading if wait else ask_for_reading)(account)


def wait_for_reading(account: Account) -> None:
    """Ask for a new balance read unless the last one is recent, and wait a moment for the job to finish it."""
    ask_for_reading(account)
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while not is_fresh(account) and time.monotonic() < deadline:
        db.session.rollback()  # frees the connection
        time.sleep(0.1)
        db.session.expire(account)


def read_again_after(finished: Sequence[Operation]) -> None:
    """Schedule a balance read for each account that these operations changed on MT5, if it has been read before."""
    if on_mt5 := [each for each in finished if each.server_id and each.state is OperationState.DONE]:
        is_burst = len(on_mt5) >= BURST
        due_at = in_seconds(AFTER_A_BURST_SECONDS if is_burst else 0)
        if run(_MAKE_DUE, ids=[each.account_id for each in on_mt5], due=due_at).rowcount and not is_burst:
            enqueue(f"balances:{on_mt5[0].server_id}")


def read_due(server_id: int) -> bool:
    accounts = take_due(Account, Account.server_id == server_id, ~_IS_DEMO, limit=BATCH)
    each_alone(partial(_read, server_id), accounts)
    if demos := take_due(Account, Account.server_id == server_id, _IS_DEMO, limit=LOGINS_PER_REQUEST):
        _copy_practice_money(server_id, demos)
    return len(accounts) == BATCH or len(demos) == LOGINS_PER_REQUEST


def _copy_practice_money(server_id: int, demos: Sequence[Account]) -> None:
    """Copy the balance of each imported DEMO account from its login."""
    logins = [str(demo.login) for demo in demos]
    try:
        users = pool_for(server_id).call(lambda connection: connection.users(logins))
    except Mt5Error as error:
        log.warning("could not read DEMO balances: %s", error)
        return  # the accounts are due again when their lease ends
    with transaction():
        for demo in lock_all(Account, is_in(Account.id, [demo.id for demo in demos]), _IS_DEMO):
            demo.due_at = None
            if user := users.get(str(demo.login)):
                demo.balance = max(user.balance, Decimal(0))


def _ask(login: str, connection: Connection) -> tuple[Mt5Account, Mt5User] | None:
    """Read the login's funds and then its group, or return None if MT5 does not have the login.

    The group is read last, so that a balance from after a change of group is never valued by the old group.
    """
    funds = connection.account(login)
    user = connection.user(login) if funds else None
    return (funds, user) if funds and user else None


def _read(server_id: int, seen: Account) -> None:
    asked_at, has_answered = now(), True
    try:
        reading = pool_for(server_id).call(partial(_ask, str(seen.login)))
    except Mt5Error as error:
        log.warning("could not read a balance: %s", error)
        reading, has_answered = None, False
    with transaction():
        account = lock(Account, seen.id)
        if has_answered and account.moved_at and account.moved_at > asked_at:
            account.due_at = now()  # a deal was booked after this read
        elif has_answered or not account.blocker:  # a blocked account is read until its group is right again
            account.due_at = None  # the next page view asks for a new read
        if (account.server_id, account.login) != (seen.server_id, seen.login):
            return
        if reading:
            funds, user = reading
            review_items.close(*is_about_lost_login(account), resolution="gone")
            if group_changes.note(account, user) and (group := account.group):
                account.mt5_balance, account.mt5_read_at = funds.balance / group.multiplier, asked_at
                account.mt5_free_margin = funds.margin_free / group.multiplier
        elif has_answered and account.customer_id:
            # The time of the last good read tells this disappearance from an earlier one.
            cause = f"login:{account.id}:{account.login}:{account.mt5_read_at}"
            evidence = {"account_id": account.id, "login": account.login, "retcode": NOT_FOUND}
            review_items.open_item(ReviewKind.OPERATION_REFUSED, cause, customer_id=account.customer_id, **evidence)  # type: ignore[arg-type]


def is_about_lost_login(account: Account) -> tuple[ColumnElement[bool], ...]:
    return ReviewItem.customer_id == account.customer_id, ReviewItem.cause.startswith(f"login:{account.id}:")
