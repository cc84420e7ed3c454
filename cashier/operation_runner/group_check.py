"""Reading a batch's groups. A deal has no currency, so the same number is worth something else in another group."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial

from sqlalchemy import bindparam, select

from cashier.accounts import group_changes
from cashier.db.transactions import each_alone, lock, run, transaction
from cashier.gateways.mt5 import Connection, Mt5Error, Mt5User, NotSent, Pool
from models.accounts import Account
from models.operations import Operation
from models.policy import currency_of
from models.servers import Group

log = logging.getLogger(__name__)

MOST_FAILED_READS = 3  # each may cost a reconnect
Users = Mapping[str, Mt5User | None]  # None: MT5 does not have the login. Absent: it could not be read
_OF_SERVER = select(Group.name, Group.denomination, Group.multiplier).where(Group.server_id == bindparam("on_server"))


class GroupCheck:
    """The server's configured groups, against which operations' amounts are checked."""

    def __init__(self, pool: Pool, server_id: int) -> None:
        self._pool = pool
        with transaction():
            rows = run(_OF_SERVER, on_server=server_id)
            self._units = {row.name: (currency_of(row.denomination), row.multiplier) for row in rows}

    def start(self, batch: Sequence[Operation]) -> Future[Users]:
        """Begin the read on another connection, so that it overlaps the caller's search."""
        return self._pool.submit(partial(_read, sorted({str(operation.login) for operation in batch})))

    def passing(self, batch: Sequence[Operation], read: Future[Users], *, was_sent: bool = False) -> list[Operation]:
        """Return the operations whose amounts are right for their logins' groups, and block the others' accounts.

        An operation whose login could not be read does not pass. One whose login is gone does: MT5 refuses it.
        """
        try:
            users = read.result()
        except Mt5Error as error:
            log.warning("could not read groups: %s", error)
            return []
        passed, failed = [], defaultdict(list)
        for operation in (each for each in batch if each.login in users):
            user = users[str(operation.login)]
            if user is None or self._fits(operation, user):
                passed.append(operation)
            else:
                failed[operation.account_id, user].append(operation.reference)
        each_alone(_block, [(*found, references if was_sent else []) for found, references in failed.items()])
        return passed

    def _fits(self, operation: Operation, user: Mt5User) -> bool:
        currency, multiplier = self._units.get(user.group, (None, 0))
        return currency == operation.currency and operation.amount * multiplier == operation.mt5_amount


def _read(logins: Sequence[str], connection: Connection) -> Users:
    """One call, or if that fails one for each login, so that an unreadable record holds up only its own."""
    try:
        found = connection.users(logins)
    except Mt5Error as error:
        if isinstance(error, NotSent) or not connection.is_usable():
            raise
        return _read_each(logins, connection)
    return {login: found.get(login) for login in logins}


def _read_each(logins: Sequence[str], connection: Connection) -> Users:
    users, failures = {}, 0
    for login in logins:
        try:
            users[login] = connection.user(login)
        except Mt5Error as error:
            log.warning("could not read a login's group: %s", error)
            if (failures := failures + 1) == MOST_FAILED_READS:
                break
    return users


def _block(found: tuple[int, Mt5User, Sequence[str]]) -> None:
    account_id, user, deals_in_doubt = found
    with transaction():
        group_changes.note(lock(Account, account_id), user, deals_in_doubt=deals_in_doubt)
