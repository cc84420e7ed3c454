"""Which customers have had a login. A former owner still knows its password, so it never returns to the pool."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import select

from cashier.db.transactions import is_in
from models.accounts import LoginOwner
from models.base import db
from models.servers import Server

Owners = Mapping[tuple[str, str], set[int]]  # customer ids, by server name and login


def as_on_mt5(login: str) -> str:
    return login.lstrip("0")


def owners_of(logins: Iterable[str]) -> Owners:
    """Return everyone who has or had one of these logins, on any server, in one query."""
    rows = select(Server.name, LoginOwner.login, LoginOwner.customer_id).join(Server)
    owners = defaultdict(set)
    for server, login, customer_id in db.session.execute(rows.where(is_in(LoginOwner.login, map(as_on_mt5, logins)))):
        owners[server, login].add(customer_id)
    return dict(owners)


def may_give(owners: Owners, server_name: str, login: str, customer_id: int | None) -> bool:
    """Return True if no other customer has ever had the login. For the pool, pass no customer."""
    return not owners.get((server_name, as_on_mt5(login)), set()) - {customer_id}


def is_free_for(server: Server, login: str, customer_id: int | None) -> bool:
    """Return the result of `may_give` for a single login."""
    return may_give(owners_of([login]), server.name, login, customer_id)
