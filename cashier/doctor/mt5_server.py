"""One MT5 server's sign-in, clock, groups and rights. Every call only reads."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal

from cryptography.fernet import InvalidToken
from sqlalchemy import select

from cashier.controls.policy import denomination
from cashier.core.settings import settings
from cashier.core.settings_checks import is_guessable
from cashier.doctor.findings import Finding, attempt, failed, ok, skipped, warning
from cashier.doctor.mt5_test_login import try_login
from cashier.gateways.mt5 import Connection, Endpoint, Mt5Group, NotSent, SignInRefused
from cashier.monitoring import health_checks
from cashier.providers.mt5_servers import endpoint_of
from models.accounts import Account
from models.base import db
from models.monitoring import ServerProbe
from models.policy import currency_of
from models.servers import Server

SERVERS_PAGE = "/admin/settings/servers"
CENT_CURRENCIES = {"USC": "USD", "EUC": "EUR"}
ZONE_STEP_SECONDS = 15 * 60
WIDEST_ZONE_SECONDS = 14 * 3600
LARGEST_DRIFT_SECONDS = 60
ASK_FOR_RIGHTS = "Code 8 is a missing right. Ask the MT5 operator to let the manager read accounts, groups and deals."


@dataclass(frozen=True)
class GroupSetup:
    name: str
    currency: str
    places: int
    multiplier: int


@dataclass(frozen=True)
class ServerSetup:
    """What the checks need from the database. It is read first, so that no transaction is open while MT5 answers."""

    endpoint: Endpoint
    groups: list[GroupSetup]
    rate_symbol: str | None
    known_login: str | None


def check_money_connections(server_id: int) -> Iterator[Finding]:
    """Report the money worker's last ping. The doctor's own connection can succeed while the worker's is refused."""
    last = db.session.get(ServerProbe, server_id)
    is_up = health_checks.is_up(last)
    if last is None or is_up is None:
        yield warning("the money worker has not tried this server lately", "Start the money worker, and read its log.")
    elif is_up:
        yield ok("the money worker is connected")
    else:
        fix = f"It retries by itself, slowly after a refusal. Save the server at {SERVERS_PAGE} to retry at once."
        yield failed(f"the money worker is not connected, so money waits: {last.error}", fix)


def check_server(server_id: int, test_login: str | None) -> Iterator[Finding]:
    try:
        setup = _read_setup(server_id)
    except InvalidToken:
        fix = f"Put the old key back in ENCRYPTION_KEYS, or enter the password again at {SERVERS_PAGE}."
        yield failed("the manager's password cannot be decrypted", fix)
        return
    with closing(Connection(setup.endpoint)) as connection:
        try:
            connection.open()
        except SignInRefused as error:
            fix = f"Correct the manager's login and API password at {SERVERS_PAGE}, and have this address permitted."
            yield failed(str(error), f"{fix} Repeated tries get the address banned.")
            return
        except NotSent as error:
            yield failed(str(error), f"Check the address and certificate at {SERVERS_PAGE}, and MT5_PROXY_URL.")
            return
        yield ok(f"manager {setup.endpoint.manager_login} signs in")
        if settings().is_production and is_guessable(setup.endpoint.password):
            yield warning("the manager's API password is a sample or easy to guess", "Have the MT5 operator change it.")
        checks = {"the clock": _check_clock(connection), "accounts": _check_accounts(connection, setup.known_login)}
        checks |= {f"group {group.name}": _check_group(connection, group) for group in setup.groups}
        if setup.rate_symbol:
            checks[setup.rate_symbol] = _check_quote(connection, setup.rate_symbol)
        for what, check in checks.items():
            yield from attempt(f"reading {what}", _connected(connection, check), ASK_FOR_RIGHTS)
        if not setup.groups:
            yield failed("no group is set up, so every login is refused", f"Add its groups at {SERVERS_PAGE}.")
        if test_login:
            yield from _connected(connection, try_login(connection, setup.endpoint, test_login))
        else:
            yield skipped("the right to post and the history lag need --test-login")


def _connected(connection: Connection, check: Iterator[Finding]) -> Iterator[Finding]:
    if not connection.is_usable():  # an earlier check lost the connection
        connection.open()
    yield from check


def _read_setup(server_id: int) -> ServerSetup:
    server = db.session.get_one(Server, server_id)
    groups = [
        GroupSetup(
            group.name, currency_of(group.denomination), denomination(group.denomination).places, group.multiplier
        )
        for group in server.groups
    ]
    logins = select(Account.login).filter_by(server_id=server_id, deleted_at=None, to_create=False, problem=None)
    setup = ServerSetup(endpoint_of(server), groups, server.rate_symbol, db.session.scalar(logins.limit(1)))
    db.session.close()
    return setup


def _check_clock(connection: Connection) -> Iterator[Finding]:
    yield judge_clock(connection.server_time() - round(time.time()))


def judge_clock(offset_seconds: int) -> Finding:
    zone_seconds = round(offset_seconds / ZONE_STEP_SECONDS) * ZONE_STEP_SECONDS
    summary = f"its clock is UTC{zone_seconds / 3600:+g}, off by {abs(offset_seconds - zone_seconds)} s"
    fix = "Have the MT5 operator check its time, and run NTP on this machine."
    if abs(zone_seconds) > WIDEST_ZONE_SECONDS:
        return failed(summary, fix)
    return warning(summary, fix) if abs(offset_seconds - zone_seconds) > LARGEST_DRIFT_SECONDS else ok(summary)


def _check_accounts(connection: Connection, login: str | None) -> Iterator[Finding]:
    if login is None:
        yield skipped("Kasir has no login here yet with which to try reading an account")
    elif connection.user(login) and connection.account(login):
        yield ok("the manager can read accounts")
    else:
        yield failed(f"the manager cannot see login {login}", "Check that it exists, in a group that the manager has.")


def _check_group(connection: Connection, group: GroupSetup) -> Iterator[Finding]:
    if (found := connection.group(group.name)) is None:
        fix = f"Correct its spelling at {SERVERS_PAGE}, or have the MT5 operator give it to the manager."
        yield failed(f"group {group.name} is unknown to the server", fix)
        return
    yield judge_group(group, found)
    server_time = connection.server_time()
    connection.group_deals([group.name], server_time - 1, server_time)
    yield ok(f"the manager can read the deals of {group.name}")


def judge_group(group: GroupSetup, found: Mt5Group) -> Finding:
    summary = f"group {group.name} is {found.currency} on the server and {group.currency} x {group.multiplier} in Kasir"
    currency = CENT_CURRENCIES.get(found.currency, found.currency)
    multiplier = 100 if found.currency in CENT_CURRENCIES else 1
    if currency == group.currency and (multiplier, group.multiplier) == (1, 100):
        fix = "Right only for a cent group. Confirm that with the MT5 operator, or each deposit is credited 100 times."
        return warning(summary, fix)
    if (currency, multiplier) != (group.currency, group.multiplier):
        return failed(summary, f"At {SERVERS_PAGE}, give it a {currency} denomination and multiplier {multiplier}.")
    if Decimal(multiplier).scaleb(found.digits - group.places) < 1:
        summary = f"group {group.name} keeps {found.digits} decimals, and Kasir sends {group.places}"
        return failed(summary, "Have the MT5 operator raise the group's currency digits.")
    return ok(summary)


def _check_quote(connection: Connection, symbol: str) -> Iterator[Finding]:
    if quote := connection.quote(symbol):
        yield ok(f"{symbol} was {quote.bid}/{quote.ask}, {connection.server_time() - quote.time} s ago")
    else:
        yield failed(f"the server has no quote for {symbol}", f"Correct or clear the symbol at {SERVERS_PAGE}.")
