"""The Web API commands that Kasir uses."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Self, TypeVar

from cashier.gateways.mt5 import records
from cashier.gateways.mt5.errors import Mt5Error, Rejected
from cashier.gateways.mt5.records import Deal, Mt5Account, Mt5Group, Mt5User, Quote
from cashier.gateways.mt5.wire import Wire

T = TypeVar("T")

BALANCE_ACTION = 2
CREDIT_ACTIONS = (3, 6)  # credit and bonus, which are kept beside the balance
DAY_SECONDS = 24 * 3600
MAX_COMMENT_LENGTH = 31
LOGINS_PER_REQUEST = 100
DEFAULT_RIGHTS = 0x163  # enabled, with password changes, trailing stops, expert advisors and reports
NOT_FOUND = 13
WRONG_PASSWORD = 3006
MAYBE_EMPTY_CODES = frozenset({1, NOT_FOUND})
NOT_BOOKED_CODES = frozenset({3, 8, NOT_FOUND, 4005, 10019})


class Connection(Wire):
    """A connection that runs Web API commands. Call `open()` first, or use it in a `with` block."""

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ping(self) -> None:
        self.command("GET", "test/access", {})

    def server_time(self) -> int:
        return self._get("time/server", records.read_time)

    def post_balance(self, login: str, amount: Decimal, comment: str, deadline: float) -> int:
        """Book a signed amount and return the deal's ticket. `deadline` is a `time.monotonic()` value."""
        if not amount.is_finite() or not amount or len(comment) > MAX_COMMENT_LENGTH:
            raise ValueError("a balance operation needs an amount, and a comment that MT5 will not cut")
        whole, _, fraction = f"{amount:f}".partition(".")
        balance = f"{whole}.{fraction.rstrip('0'):0<2}"
        query = {"login": login, "type": BALANCE_ACTION, "balance": balance, "comment": comment, "check_margin": 1}
        try:
            return self._read(records.read_ticket, self.command("POST", "trade/balance", query, deadline=deadline))
        except Rejected as error:
            if error.retcode in NOT_BOOKED_CODES:
                raise
            self.close()
            raise Mt5Error(f"{error}, which does not say whether the deal was booked") from None

    def deals(self, logins: Sequence[str], start: int, end: int) -> list[Deal]:
        """Return every deal of these logins in a period of the server's clock.

        It raises rather than return a partial list.
        """
        distinct = list(dict.fromkeys(logins))
        found: list[Deal] = []
        for first in range(0, len(distinct), LOGINS_PER_REQUEST):
            batch = distinct[first : first + LOGINS_PER_REQUEST]
            try:
                found += self._get("deal/get_batch", Deal.read_all, login=",".join(batch), **_period(start, end))
            except Rejected as error:
                if error.retcode not in MAYBE_EMPTY_CODES or any(self._has_deals(one, start, end) for one in batch):
                    raise
        return found

    def _has_deals(self, login: str, start: int, end: int) -> bool:
        try:
            return self.deal_count(login, start, end) != 0
        except Rejected as error:
            # A login that does not exist must not block the search for the others.
            if error.retcode == NOT_FOUND and self.user(login) is None:
                return False
            raise

    def group_deals(self, groups: Sequence[str], start: int, end: int) -> list[Deal]:
        """Return the deals of these groups, for reports only.

        No count can confirm an empty answer here, so the result must not decide whether to post.
        """
        return self._list("deal/get_batch", Deal.read_all, group=",".join(groups), **_period(start, end)) or []

    def report_deals(self, logins: Sequence[str], start: int, end: int) -> list[Deal]:
        """Return the deals of up to LOGINS_PER_REQUEST logins, in one call.

        Like `group_deals`, it is only for reports.
        """
        return self._list("deal/get_batch", Deal.read_all, login=",".join(logins), **_period(start, end)) or []

    def logins(self, masks: Sequence[str]) -> list[str]:
        """Return every login in the groups that match. A mask takes `*`, and a leading `!` excludes."""
        return self._list("user/logins", records.read_logins, group=",".join(masks)) or []

    def accounts(self, logins: Sequence[str]) -> dict[str, tuple[Mt5User, Mt5Account]]:
        """Return the user record and trade state of up to LOGINS_PER_REQUEST logins. Unknown logins are left out."""
        if not (users := self.users(logins)):
            return {}
        states = self._list("user/account/get_batch", Mt5Account.read_by_login, login=",".join(users)) or {}
        return {login: (user, states.get(login) or Mt5Account.of_idle(user)) for login, user in users.items()}

    def balance_beyond_history(self, login: str) -> Decimal | None:
        """Return the part of the balance that the login's deals do not explain.

        Deleted, edited or archived deals leave such a part. Return None if the login is gone, or if its balance changed
        during the read.
        """
        before = self.account(login)
        history = self.deals([login], 0, self.server_time() + DAY_SECONDS)
        after = self.account(login)
        booked = sum(deal.amount + deal.charges for deal in history if deal.action not in CREDIT_ACTIONS)
        return after.balance - booked if before and after and before.balance == after.balance else None

    def deal_count(self, login: str, start: int, end: int) -> int:
        return self._get("deal/get_total", records.read_total, login=login, **_period(start, end))

    def deal(self, ticket: int) -> Deal | None:
        return self._find("deal/get", Deal.read, ticket=ticket)

    def user(self, login: str) -> Mt5User | None:
        return self._find("user/get", Mt5User.read, login=login)

    def listed_users(self, logins: Sequence[str]) -> dict[str, Mt5User]:
        """Return the user records that batch calls give. MT5 does not document what they do about an unknown login."""
        found: dict[str, Mt5User] = {}
        for first in range(0, len(logins), LOGINS_PER_REQUEST):
            batch = ",".join(logins[first : first + LOGINS_PER_REQUEST])
            found |= {user.login: user for user in self._find("user/get_batch", Mt5User.read_all, login=batch) or ()}
        return found

    def users(self, logins: Sequence[str]) -> dict[str, Mt5User]:
        """Return the user records of these logins.

        A login is left out only if MT5, asked for that login alone, says that it does not exist.
        """
        distinct = list(dict.fromkeys(logins))
        found = self.listed_users(distinct)
        alone = {login: self.user(login) for login in distinct if login not in found}
        return found | {login: user for login, user in alone.items() if user}

    def update_user(self, login: str, changes: Mapping[str, object]) -> Mt5User:
        """Change only these fields, such as `Name` or `Rights`. MT5 skips an invalid value, so check the result."""
        body = {name: str(value) for name, value in changes.items()}
        return self._read(Mt5User.read, self.command("POST", "user/update", {"login": login}, {"Login": login, **body}))

    def account(self, login: str) -> Mt5Account | None:
        """Return the login's trade state. MT5 may keep none for an idle login, whose user record is then used."""
        if state := self._find("user/account/get", Mt5Account.read, login=login):
            return state
        user = self.user(login)
        return Mt5Account.of_idle(user) if user else None

    def group(self, name: str) -> Mt5Group | None:
        return self._find("group/get", Mt5Group.read, group=name)

    def quote(self, symbol: str) -> Quote | None:
        return self._find("tick/last", Quote.read_first, symbol=symbol, trans_id=0)

    def add_user(
        self, login: str, group: str, name: str, leverage: int, password: str, investor_password: str, comment: str
    ) -> Mt5User:
        """Create a login.

        It is safe to repeat, because Kasir chooses the number: a second call is Rejected with 3004.
        """
        query = {"login": login, "group": group, "name": name, "leverage": leverage, "comment": comment}
        passwords = {"PassMain": password, "PassInvestor": investor_password}
        return self._read(Mt5User.read, self.command("POST", "user/add", query | {"rights": DEFAULT_RIGHTS}, passwords))

    def change_password(self, login: str, password: str) -> None:
        self._send_password("user/change_password", login, password)

    def check_password(self, login: str, password: str) -> bool:
        try:
            self._send_password("user/check_password", login, password)
        except Rejected as error:
            if error.retcode == WRONG_PASSWORD:
                return False
            raise
        return True

    def _send_password(self, name: str, login: str, password: str) -> None:
        self.command("POST", name, {}, {"Login": login, "Type": "main", "Password": password})

    def _get(self, name: str, reader: Callable[[Any], T], /, **query: object) -> T:
        return self._read(reader, self.command("GET", name, query))

    def _find(self, name: str, reader: Callable[[Any], T], /, **query: object) -> T | None:
        try:
            return self._get(name, reader, **query)
        except Rejected as error:
            if error.retcode == NOT_FOUND:
                return None
            raise

    def _list(self, name: str, reader: Callable[[Any], T], /, **query: object) -> T | None:
        """Run a list command. Return None for the codes that a server may give instead of an empty list."""
        try:
            return self._get(name, reader, **query)
        except Rejected as error:
            if error.retcode in MAYBE_EMPTY_CODES:
                return None
            raise

    def _read(self, reader: Callable[[Any], T], answer: Any) -> T:
        try:
            return reader(answer)
        except (LookupError, TypeError, ValueError, ArithmeticError):
            self.close()
            raise Mt5Error("MT5 reported success with an answer that cannot be read") from None


def _period(start: int, end: int) -> dict[str, int]:
    return {"from": start, "to": end}
