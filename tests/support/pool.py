import itertools

import pytest

from models.accounts import Account, AccountType
from models.servers import Server


@pytest.fixture
def plain_server(world):
    """A server with no Web API credentials."""
    return world.add(Server(name="Kasir-Plain"))


@pytest.fixture
def stock_plain(world, plain_server):
    logins = itertools.count(7001)

    def stock_plain(count=1, account_type=AccountType.LIVE, **columns):
        columns = {
            "type": account_type,
            "server_id": plain_server.id,
            "password": "Pool#123",
            "mt_version": 5,
        } | columns
        return world.add(*[Account(login=str(next(logins)), **columns) for _ in range(count)])

    return stock_plain


@pytest.fixture
def mt5_row(world, sandbox):
    """An unchecked row for a new login in the sandbox."""

    def mt5_row(customer=None, account_type=AccountType.LIVE, **on_server):
        (login,) = sandbox.add_logins(1, **on_server)
        details = {"server_id": world.server.id, "login": str(login), "password": "Trader#123", "mt_version": 5}
        return world.add(Account(customer=customer, type=account_type, active=customer is not None, **details))

    return mt5_row
