"""Resetting the trading password of an account that MT5 keeps."""

import logging
from functools import partial

from flask_babel import gettext as _
from sqlalchemy import delete

from cashier.accounts import reviews
from cashier.core.errors import Refused
from cashier.core.times import next_try, now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row
from cashier.db.transactions import each_alone, lock, lock_where, take_due, transaction, update_rows
from cashier.gateways.mt5 import Connection, Mt5Error, Rejected, new_password
from cashier.gateways.mt5.connection import NOT_FOUND, WRONG_PASSWORD
from cashier.mail import outbox
from cashier.providers.mt5_servers import pool_for
from cashier.users.credentials import password_is_right
from models.accounts import Account, Blocker, Keeper, PasswordReset
from models.audit import Event
from models.base import db
from models.reviews import ReviewKind
from models.users import User

log = logging.getLogger(__name__)

BATCH = 5
LONGEST_WAIT_SECONDS = 120
INVALID, NO_PERMISSION = 3, 8
FINAL_CODES = frozenset({INVALID, NO_PERMISSION, NOT_FOUND, WRONG_PASSWORD})


def can_reset(account: Account) -> bool:
    return account.keeper is Keeper.MT5 and account.active and account.blocker is not Blocker.OWNER


def is_resetting(account: Account) -> bool:
    return any_row(PasswordReset.account_id == account.id)


def request_reset(customer: User, account_id: int, own_password: str) -> None:
    if not password_is_right(customer, own_password):
        raise Refused(_("That is not the password that you sign in here with."), "password")
    with transaction():
        account = lock_where(Account, Account.id == account_id, Account.customer_id == customer.id)
        if not can_reset(account):
            raise Refused(_("Only support can reset this account's trading password."), status=409)
        start_reset(account)


def start_reset(account: Account) -> None:
    if not is_resetting(account):
        db.session.add(PasswordReset(account_id=account.id, password=new_password(), due_at=now()))
        enqueue("trading_passwords")


def send_due() -> bool:
    resets = take_due(PasswordReset, limit=BATCH)
    each_alone(_send, resets)
    return len(resets) == BATCH


def _change(login: str, password: str, connection: Connection) -> bool:
    """Set the login's password on MT5. Return False if MT5 will never accept it."""
    try:
        connection.change_password(login, password)
    except Rejected as error:
        if error.retcode not in FINAL_CODES:
            raise
        # An earlier try may have set the password, and its answer may have been lost.
        return error.retcode != NOT_FOUND and connection.check_password(login, password)
    return True


def _send(reset: PasswordReset) -> None:
    account = db.session.get_one(Account, reset.account_id)
    server_id, login = account.server_id or 0, str(account.login)
    try:
        is_changed = pool_for(server_id).call(partial(_change, login, reset.password))
    except Mt5Error as error:
        log.warning("could not change a trading password: %s", error)
        if not (isinstance(error, Rejected) and error.retcode in FINAL_CODES):
            with transaction():
                update_rows(PasswordReset, [reset], due_at=next_try(reset.created_at, LONGEST_WAIT_SECONDS))
            return
        is_changed = False
    with transaction():
        account = lock(Account, reset.account_id)
        finish = delete(PasswordReset).where(PasswordReset.id == reset.id).returning(PasswordReset.id)
        if db.session.scalar(finish) and (owner := account.customer):
            if is_changed:
                account.password = reset.password
                reviews.close(account, ReviewKind.LOGIN_REUSED, resolution="password_changed")
            details = {"account_id": account.id, "login": login, "changed": is_changed}
            audit.record(Event.TRADING_PASSWORD_RESET, owner, customer_id=owner.id, reference=None, **details)
            outbox.queue(owner.id, "trading_password", **details)
