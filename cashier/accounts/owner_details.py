"""Updating a login on MT5 with its owner's name, email and phone, and disabling it once it has no owner."""

import logging
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import ColumnElement, update

from cashier.accounts import group_changes, ownership
from cashier.accounts.server_names import is_demo_group
from cashier.controls import alarms
from cashier.core.money import Money
from cashier.core.times import in_seconds
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import each_alone, lock_all, lock_customers, take_due, transaction, update_rows
from cashier.gateways.mt5 import Connection, Mt5Error, Mt5User, NotSent, Pool
from cashier.gateways.mt5.records import ENABLED_RIGHT
from cashier.providers.mt5_servers import pool_for
from models.accounts import Account, AccountType, Blocker, Keeper, LoginOwner, Problem
from models.alarms import AlarmKind
from models.audit import Event
from models.base import db
from models.policy import currency_of
from models.servers import Server
from models.users import User

log = logging.getLogger(__name__)

BATCH = 20
RETRY_SECONDS = 600
LONGEST_NAME = 127  # MT5 cuts the rest


@dataclass(frozen=True)
class Update:
    changes: dict[str, object] = field(default_factory=dict)  # by MT5's field names
    account_id: int | None = None  # None when the customer no longer has the login


def send_due(server_id: int) -> bool:
    due = take_due(LoginOwner, LoginOwner.server_id == server_id, limit=BATCH)
    if not due:
        return False
    pool = pool_for(server_id)
    try:
        users = pool.call(lambda connection: connection.users([owner.login for owner in due]))
    except Mt5Error as error:
        log.warning("could not read logins: %s", error)  # the rows are due again when their leases end
        return False
    each_alone(lambda owner: _send(pool, owner, users.get(owner.login)), due)
    return len(due) == BATCH


def _send(pool: Pool, owner: LoginOwner, user: Mt5User | None) -> None:
    with transaction():
        lock_customers([owner.customer_id])
        wanted = _update_for(owner, user) if user else Update()
        if not (user and wanted.changes):
            _finish(owner)
            return
    try:
        after = pool.call(partial(_write, owner.login, wanted))
    except NotSent:
        return
    except Mt5Error as error:
        _try_later(owner, str(error))
        return
    with transaction():
        lock_customers([owner.customer_id])
        _record(owner, user, after, wanted)
    if skipped := [name for name, value in wanted.changes.items() if _was_skipped(name, value, after)]:
        _try_later(owner, f"MT5 did not take {', '.join(skipped)}")
        return
    with transaction():
        _finish(owner)
        alarms.clear(AlarmKind.LOGIN_UPDATE_FAILED, db.session.get_one(Server, owner.server_id).name)


def _write(login: str, wanted: Update, connection: Connection) -> Mt5User:
    return connection.update_user(login, wanted.changes)


def _was_skipped(name: str, value: object, after: Mt5User) -> bool:
    return bool(getattr(after, name.lower()) != value)


def _update_for(owner: LoginOwner, user: Mt5User) -> Update:
    this_login = (Account.server_id == owner.server_id, Account.login == owner.login, Account.deleted_at.is_(None))
    for account in lock_all(Account, *this_login, Account.customer_id == owner.customer_id):
        if account.customer and _may_write(account, user):
            update_rows(LoginOwner, [owner], is_managed=True)  # a DEMO login is managed once it is seen in a demo group
            changes = _details(account.customer, user)
            if not user.enabled and any_row(*_same_login(owner), LoginOwner.is_disabled.expression):
                changes["Rights"] = user.rights | ENABLED_RIGHT  # enable only a login that Kasir disabled, not a dealer
            return Update(changes, account.id)
        return Update()
    has_new_owner = any_row(*this_login, Account.customer_id.is_not(None))
    # Money that came after the account was closed means that the broker has given the login another use.
    is_in_use = has_new_owner or (bool(user.balance) and not is_demo_group(user.group))
    return Update(
        {"Rights": user.rights & ~ENABLED_RIGHT} if owner.is_managed and user.enabled and not is_in_use else {}
    )


def _may_write(account: Account, user: Mt5User) -> bool:
    """Return True if the owner's details may be written to the login.

    The login is checked first, because the name that would be overwritten is the evidence of whose it is.
    """
    if account.type is AccountType.DEMO:
        if account.problem in (None, Problem.REAL_GROUP):
            account.found_group = user.group
            account.problem = None if is_demo_group(user.group) else Problem.REAL_GROUP
        return account.problem is None
    if account.keeper is not Keeper.MT5 or not group_changes.note(account, user) or account.group is None:
        return False
    if account.mt5_name is None:  # MT5 became the keeper before Kasir compared names
        if ownership.bears_other_name(account, user.name):
            balance = Money(user.balance / account.group.multiplier, currency_of(account.group.denomination))
            ownership.send_to_review(account, [ownership.Doubt.OTHER_NAME], user.name, balance)
            return False
        account.mt5_name = user.name
    return account.blocker is not Blocker.OWNER


def _details(customer: User, user: Mt5User) -> dict[str, object]:
    """Return the owner's details that differ from MT5's. Only these are sent, so a dealer's other changes stay."""
    wanted = {"Name": (customer.legal_name or "")[:LONGEST_NAME], "Email": customer.email, "Phone": customer.phone}
    return {name: value for name, value in wanted.items() if value and value != getattr(user, name.lower())}


def _record(owner: LoginOwner, before: Mt5User, after: Mt5User, wanted: Update) -> None:
    if before.enabled != after.enabled and "Rights" in wanted.changes:
        db.session.execute(update(LoginOwner).where(*_same_login(owner)).values(is_disabled=not after.enabled))
    if wanted.account_id and "Name" in wanted.changes:
        its_row = (Account.id == wanted.account_id, Account.login == owner.login)
        db.session.execute(update(Account).where(*its_row).values(mt5_name=after.name))
    fields = ("name", "email", "phone", "enabled")
    changes = {name: [getattr(before, name), getattr(after, name)] for name in fields}
    if changes := {name: values for name, values in changes.items() if values[0] != values[1]}:
        audit.record(Event.LOGIN_UPDATED, customer_id=owner.customer_id, login=owner.login, changes=changes)


def _same_login(owner: LoginOwner) -> tuple[ColumnElement[bool], ...]:
    return LoginOwner.server_id == owner.server_id, LoginOwner.login == owner.login


def _finish(owner: LoginOwner) -> None:
    """Mark the row as done, unless a change made it due again while MT5 answered."""
    update_rows(LoginOwner, [owner], LoginOwner.due_at == owner.due_at, due_at=None)


def _try_later(owner: LoginOwner, error: str) -> None:
    with transaction():
        update_rows(LoginOwner, [owner], LoginOwner.due_at == owner.due_at, due_at=in_seconds(RETRY_SECONDS))
        server = db.session.get_one(Server, owner.server_id).name
        link = f"/admin/customers/{owner.customer_id}"
        alarms.raise_alarm(AlarmKind.LOGIN_UPDATE_FAILED, server, link, login=owner.login, error=error)
