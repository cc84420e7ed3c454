"""The order of the checks. A check is skipped only when one that it depends on has failed."""

from collections.abc import Generator, Iterable, Iterator

from sqlalchemy import select

from cashier.core.startup import Reading
from cashier.doctor import bank, infrastructure, services
from cashier.doctor.findings import Finding, Result, attempt, failed, skipped, warning
from cashier.doctor.mt5_server import SERVERS_PAGE, check_money_connections, check_server
from cashier.gateways.registry import PROVIDERS
from models.accounts import Account
from models.base import db
from models.servers import Server

Line = tuple[str, Finding]
FIX_DATABASE = "Check DATABASE_URL, and that PostgreSQL is running and accepts this address."


def examine(
    reading: Reading, test_login: str | None = None, server_name: str | None = None, *, test_chat: bool = False
) -> Iterator[Line]:
    def unreadable(*names: str) -> str | None:
        return next((f"needs {name.upper()}" for name in names if name in reading.unreadable), None)

    yield from _part("settings", infrastructure.check_settings(reading))
    no_database = yield from _part(
        "database", infrastructure.check_database(), FIX_DATABASE, unreadable("database_url")
    )
    no_tables = yield from _part("migrations", infrastructure.check_migrations(), FIX_DATABASE, no_database)
    no_redis = yield from _part("redis", infrastructure.check_redis(), "Check REDIS_URL.", unreadable("redis_url"))
    yield from _part("processes", infrastructure.check_processes(), "Check REDIS_URL.", no_redis)
    yield from _part("staff", infrastructure.check_readiness(), FIX_DATABASE, no_tables)
    fix = "Check SMTP_URL's host, port and password. Use smtps:// for port 465."
    yield from _part("mail", services.check_mail(), fix, unreadable("smtp_url"))
    fix = "Check CHAT_WEBHOOK_URL and PROVIDER_PROXY_URL."
    yield from _part("chat", services.check_chat(test_chat), fix, unreadable("chat_webhook_url"))
    fix = "Check JISDOR_URL and PROVIDER_PROXY_URL. Until it answers, staff can set a rate."
    yield from _part("jisdor", services.check_jisdor(), fix, unreadable("jisdor_url"))
    yield from _part("rates", services.check_rate_in_force(), FIX_DATABASE, no_tables)
    for name in PROVIDERS:
        yield from _part(name, services.check_provider(name))
    yield from _part("name check", services.check_name_inquiry())
    yield from _part("bank", bank.check_accounts(), FIX_DATABASE, no_tables)

    servers: dict[str, int] = {}
    obstacle = no_tables or unreadable("encryption_keys", "mt5_proxy_url")
    yield from _part("mt5", _find_servers(servers), FIX_DATABASE, obstacle)
    chosen: list[str] = []
    if test_login:
        yield from _part("test login", _choose_server(test_login, server_name, servers, chosen), FIX_DATABASE, obstacle)
    for name, server_id in servers.items():
        check = check_server(server_id, test_login if name in chosen else None)
        yield from _part(f"mt5 {name}", check_money_connections(server_id), FIX_DATABASE)
        yield from _part(f"mt5 {name}", check, f"Check the server at {SERVERS_PAGE}.")


def _part(
    subject: str, check: Iterable[Finding], fix: str = "", obstacle: str | None = None
) -> Generator[Line, None, str | None]:
    """Run one subject's checks. If none passed, return the reason to skip the checks that depend on them."""
    if obstacle:
        yield subject, skipped(obstacle)
        return obstacle
    has_passed = False
    for finding in attempt("the check stopped", check, fix):
        has_passed |= finding.result is Result.OK
        yield subject, finding
    return None if has_passed else f"needs the {subject} check to pass"


def _find_servers(connected: dict[str, int]) -> Iterator[Finding]:
    rows = db.session.execute(select(Server.name, Server.id, Server.api_url).order_by(Server.id)).all()
    connected.update({row.name: row.id for row in rows if row.api_url})
    if not rows:
        yield warning("no server is set up", f"Add one at {SERVERS_PAGE}.")
    for name in (row.name for row in rows if not row.api_url):
        fix = f"Right for MT4. For MT5, enter them at {SERVERS_PAGE}."
        yield warning(f"{name} has no Web API credentials, so deposits do not reach its terminal", fix)


def _choose_server(login: str, name: str | None, servers: dict[str, int], chosen: list[str]) -> Iterator[Finding]:
    # Search every server, and deleted accounts too: two server rows can describe one machine.
    owners = db.session.scalars(select(Account.customer_id).where(Account.login == login)).all()
    matching = [known for known in servers if name is None or known.casefold() == name.casefold()]
    fix = "Have the MT5 operator make a login for tests, and keep it out of Kasir."
    if any(owners):
        yield failed(f"{login} belongs to a customer, so nothing was posted", fix)
    elif owners:
        yield failed(f"{login} is in the pool and could go to a customer, so nothing was posted", fix)
    elif len(matching) != 1:
        fix = f"Give --server with one of: {', '.join(servers)}" if servers else f"Connect one at {SERVERS_PAGE}."
        yield failed("it is not clear which connected server to use, so nothing was posted", fix)
    else:
        chosen.extend(matching)
