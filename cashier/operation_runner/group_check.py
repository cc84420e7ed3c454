"""Reading a batch's groups. A deal has no currency, so the same number is worth something else in another group."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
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
READS_AT_ONCE = 16  # so that another batch's claimed deals never queue behind them all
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
        # After the deals, only a debit is worth a call of its own, because a payout follows it.
        needed = {str(operation.login) for operation in batch if not was_sent or operation.amount < 0}
        users = {**users, **_read_each(self._pool, sorted(needed - users.keys()))}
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
    """Read these logins together. The caller asks alone for any that this leaves out."""
    if len(logins) == 1:
        return {logins[0]: connection.user(logins[0])}
    try:
        return connection.listed_users(logins)
    except Mt5Error as error:
        if isinstance(error, NotSent) or not connection.is_usable():
            raise
        return {}


def _read_each(pool: Pool, logins: Sequence[str]) -> Users:
    """Read each login alone, on all the pool's connections, so that an unreadable record blocks no other login."""
    users: dict[str, Mt5User | None] = {}
    failed: list[str] = []

    def read(login: str, connection: Connection) -> None:
        if len(failed) < MOST_FAILED_READS:
            try:
                users[login] = connection.user(login)
            except Mt5Error as error:
                log.warning("could not read a login's group: %s", error)
                failed.append(login)

    for first in range(0, len(logins), READS_AT_ONCE):
        wait([pool.submit(partial(read, login)) for login in logins[first : first + READS_AT_ONCE]])
    return users


def _block(found: tuple[int, Mt5User, Sequence[str]]) -> None:
    account_id, user, deals_in_doubt = found
    with transaction():
        group_changes.note(lock(Account, account_id), user, deals_in_doubt=deals_in_doubt)
