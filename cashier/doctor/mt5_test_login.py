"""Testing Kasir's assumptions about an MT5 server on a test login. Whatever is posted is taken back."""

import secrets
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal

from cashier.core.settings import settings
from cashier.doctor.findings import Finding, attempt, failed, ok, skipped, warning
from cashier.gateways.mt5 import Connection, Deal, Endpoint, Mt5Error, NotSent, Rejected
from cashier.gateways.mt5.connection import BALANCE_ACTION, MAX_COMMENT_LENGTH
from cashier.gateways.mt5.wire import HANG_UP_SECONDS

PREFIX = "DOCTOR:"  # not a flow's prefix, so reconciliation ignores these deals
AMOUNT = Decimal(1)  # in the login's own currency
MOST_POSTED = 3 * AMOUNT
UNKNOWN_LOGIN = "999999999999"
DAY_SECONDS = 86_400
POLL_SECONDS = 0.25
LARGEST_STAMP_ERROR_SECONDS = 60
SATURDAY = 5
DO_NOT_GO_LIVE = "Kasir relies on this. Settle it with the MT5 operator before real money moves."


def try_login(connection: Connection, endpoint: Endpoint, login: str) -> Iterator[Finding]:
    user, before = connection.user(login), connection.account(login)
    if not (user and before):
        yield failed(f"the manager cannot see test login {login}", "Give a login in one of the manager's groups.")
        return
    if before.margin or before.equity != before.balance + before.credit:
        yield failed(f"test login {login} has open positions", "Give a login that nobody trades on.")
        return
    yield from attempt("a command before sign-in", _check_sign_in_is_needed(endpoint), DO_NOT_GO_LIVE)
    yield from attempt("reading what is not there", _check_empty_answers(connection, login), DO_NOT_GO_LIVE)

    trial = Trial(connection, endpoint, login)
    fix = "Code 8 is a missing right: ask the MT5 operator to allow the manager balance operations."
    try:
        # Collect the findings before yielding any, so that a caller who stops early cannot leave money on the login.
        findings = list(attempt("posting", trial.run(user.group, is_enabled=user.enabled), fix))
    finally:
        by_hand = f"Have a dealer reverse the deals on {login} whose comment starts with {trial.tag}"
        taken_back = list(attempt("taking it back", trial.take_back(before.balance, by_hand), by_hand))
    yield from findings + taken_back


def _check_sign_in_is_needed(endpoint: Endpoint) -> Iterator[Finding]:
    if Connection(endpoint).obeys_before_sign_in():
        yield failed("the server obeys a connection that has not signed in", DO_NOT_GO_LIVE)
    else:
        yield ok("a command before sign-in gets HTTP 403")


def _check_empty_answers(connection: Connection, login: str) -> Iterator[Finding]:
    if connection.user(UNKNOWN_LOGIN) is None:
        yield ok("an unknown login gets code 13")
    else:
        yield failed(f"the server claims to know login {UNKNOWN_LOGIN}", DO_NOT_GO_LIVE)
    if connection.deals([login], 1, 2) or connection.deal_count(login, 1, 2):
        yield failed("the server ignores the period of a search", DO_NOT_GO_LIVE)
    else:
        yield ok("an empty period reads as empty, with a total of 0")
    page = {"login": login, "from": 1, "to": connection.server_time(), "offset": 0, "total": 101}
    try:
        answer = f"{len(connection.command('GET', 'deal/get_page', page) or [])} deals"
    except Rejected as error:
        answer = f"code {error.retcode}"
    yield ok(f"a page of 101 gets {answer}; Kasir does not page")


class Trial:
    def __init__(self, connection: Connection, endpoint: Endpoint, login: str) -> None:
        self.connection, self.endpoint, self.login = connection, endpoint, login
        self.tag = f"{PREFIX}{secrets.token_hex(4).upper()}"
        self.has_posted = False
        self.is_in_doubt = False

    def run(self, group_name: str, *, is_enabled: bool) -> Iterator[Finding]:
        comment = self._comment("in")
        with Connection(self.endpoint) as second:
            posted_at = self.connection.server_time()
            ticket = self._post(AMOUNT, comment)
            sightings = self._watch(ticket, posted_at, {"the same": self.connection, "a second": second})
        yield ok(f"a POST with only a query string booked {AMOUNT}, and its ticket {ticket} can be read")
        for name in ("the same", "a second"):
            yield judge_lag(name, sightings[name][1] if name in sightings else None)
        if sightings:
            yield from self._judge_deal(next(iter(sightings.values()))[0], comment, posted_at)

        yield self._try_odd_amount("a zero amount", Decimal(0))
        if group := self.connection.group(group_name):
            yield self._try_odd_amount("a surplus decimal", AMOUNT + Decimal(1).scaleb(-group.digits - 1))
        is_weekend = datetime.fromtimestamp(posted_at, UTC).weekday() >= SATURDAY
        yield ok("posting works at the weekend") if is_weekend else skipped("run this again at the weekend")
        yield skipped("run this again on a disabled login") if is_enabled else ok("a disabled login takes postings")
        yield skipped("the antiflood limits are not tried, because passing them gets this address banned")

    def take_back(self, balance_before: Decimal, by_hand: str) -> Iterator[Finding]:
        """Restore the login's balance.

        The amount comes from the balance, which nothing else changes on a test login, so it covers a lost reply too.
        """
        if not self.has_posted:
            return
        if not self.connection.is_usable():
            self.connection.open()
        was_in_doubt = self.is_in_doubt
        if 0 < (surplus := self._balance() - balance_before) <= MOST_POSTED:
            self._post(-surplus, self._comment("out"))
        if was_in_doubt:
            fix = f"Look again after the quiet period. If the balance is not {balance_before}: {by_hand}"
            yield failed("a posting got no answer, so it could still be booked late", fix)
        if (balance := self._balance()) == balance_before:
            yield ok(f"the balance of {self.login} is back at {balance}")
        else:
            yield failed(f"the balance of {self.login} is {balance}, and was {balance_before}", by_hand)

    def _comment(self, step: str) -> str:
        return f"{self.tag}-{step}".ljust(MAX_COMMENT_LENGTH, "0")

    def _balance(self) -> Decimal:
        if (account := self.connection.account(self.login)) is None:
            raise Mt5Error("the login has gone")
        return account.balance

    def _post(self, amount: Decimal, comment: str) -> int:
        self.has_posted = self.is_in_doubt = True
        try:
            deadline = time.monotonic() + self.endpoint.timeout_seconds
            ticket = self.connection.post_balance(self.login, amount, comment, deadline)
        except (Rejected, NotSent):
            self.is_in_doubt = False
            raise
        self.is_in_doubt = False
        return ticket

    def _watch(self, ticket: int, posted_at: int, connections: dict[str, Connection]) -> dict[str, tuple[Deal, float]]:
        """Return the deal as each connection first sees it, and after how many seconds. It uses the workers' search."""
        started_at, sightings = time.monotonic(), dict[str, tuple[Deal, float]]()
        while True:
            for name, connection in connections.items():
                for deal in connection.deals([self.login], posted_at - DAY_SECONDS, posted_at + DAY_SECONDS):
                    if deal.ticket == ticket:
                        sightings.setdefault(name, (deal, time.monotonic() - started_at))
            if len(sightings) == len(connections) or time.monotonic() - started_at > allowed_lag_seconds():
                return sightings
            time.sleep(POLL_SECONDS)

    def _judge_deal(self, deal: Deal, comment: str, posted_at: int) -> Iterator[Finding]:
        if (deal.login, deal.action, deal.amount, deal.comment) == (self.login, BALANCE_ACTION, AMOUNT, comment):
            yield ok(f"the deal has its login, action, amount and all {MAX_COMMENT_LENGTH} characters of its comment")
        else:
            yield failed(f"{AMOUNT} with the comment {comment} came back as {deal}", DO_NOT_GO_LIVE)
        stamp = f"the deal's time is {deal.time - posted_at:+} s from the server's clock"
        yield ok(stamp) if abs(deal.time - posted_at) <= LARGEST_STAMP_ERROR_SECONDS else warning(stamp, DO_NOT_GO_LIVE)
        period = (posted_at - DAY_SECONDS, posted_at + DAY_SECONDS)
        listed, total = (
            len(self.connection.deals([self.login], *period)),
            self.connection.deal_count(self.login, *period),
        )
        counts = f"the search lists {listed} and the server's total is {total}"
        yield ok(counts) if listed == total else failed(counts, DO_NOT_GO_LIVE)

    def _try_odd_amount(self, what: str, amount: Decimal) -> Finding:
        """Post an amount that Kasir never sends, and report MT5's answer. Either answer passes."""
        query = {"login": self.login, "type": BALANCE_ACTION, "balance": f"{amount:f}", "check_margin": 1}
        self.is_in_doubt = True
        try:
            self.connection.command("POST", "trade/balance", query | {"comment": self._comment("odd")})
        except Rejected as error:
            self.is_in_doubt = False
            return ok(f"{what} is refused with code {error.retcode}")
        self.is_in_doubt = False
        if amount:
            self._post(-amount, self._comment("oddout"))  # the balance may not show the last decimal
        return ok(f"{what} is accepted; Kasir never sends one")


def allowed_lag_seconds() -> float:
    """Return the part of the quiet period that is left once a frozen worker can no longer post."""
    return max(settings().mt5_quiet_seconds - HANG_UP_SECONDS, 0)


def judge_lag(connection_name: str, lag_seconds: float | None) -> Finding:
    allowed, quiet = allowed_lag_seconds(), settings().mt5_quiet_seconds
    measured = f"over {allowed:g}" if lag_seconds is None else f"{lag_seconds:.2f}"
    summary = f"history lag on {connection_name} connection is {measured} s"
    summary += f"; a quiet period of {quiet:g} s allows {allowed:g} s"
    fix = f"Raise MT5_QUIET_SECONDS to {HANG_UP_SECONDS} plus several times the lag, or a deal could be booked twice."
    if lag_seconds is None or lag_seconds >= allowed:
        return failed(summary, fix)
    return warning(summary, fix) if lag_seconds > allowed / 4 else ok(summary)
