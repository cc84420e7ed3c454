"""How many logins the pool can offer, and how long they will last."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, and_, literal_column, or_, select

from cashier.controls import alarms
from cashier.controls.policy import policy
from cashier.core.times import now
from cashier.db.queries import count_up_to
from cashier.db.transactions import is_in, transaction
from cashier.providers.mt5_servers import connected_server_ids
from models.accounts import IN_POOL, TO_CHECK, TRADING_TYPES, UNFIT, WAITING, Account, AccountType, Keeper
from models.alarms import AlarmKind
from models.servers import Server

PAGE = "/admin/forex/pool"
DEMAND_DAYS = 7
MOST_COUNTED = 10_000  # a count that reaches this stops, and means "at least"


def predicate(sql: str) -> ColumnElement[Any]:
    """Turn the condition of a partial index in models.accounts into an SQL expression."""
    return literal_column(f"({sql})")


def is_offered() -> ColumnElement[bool]:
    cannot_be_checked = or_(
        Account.mt_version.is_distinct_from(5), Account.server_id.in_(select(Server.id).where(Server.api_url.is_(None)))
    )
    has_passed = or_(Account.checked_at.is_not(None), Account.keeper == Keeper.MT5)
    is_whole = and_(
        Account.login.is_not(None), Account.problem.is_(None), Account.blocker.is_(None), ~Account.to_create
    )
    return and_(predicate(IN_POOL), is_whole, or_(has_passed, cannot_be_checked))


def count(*where: ColumnElement[bool], most: int = MOST_COUNTED) -> int:
    return count_up_to(most, select(Account.id).where(*where))


@dataclass(frozen=True)
class Level:
    type: AccountType
    in_stock: int
    waiting: int  # customers whose account has no login
    claimed_lately: int  # in the last DEMAND_DAYS

    @property
    def days_left(self) -> int | None:
        """Return how many days the stock lasts at the recent pace, after serving the customers who wait.

        Return None if no login was claimed lately.
        """
        spare = max(self.in_stock - self.waiting, 0)
        return spare * DEMAND_DAYS // self.claimed_lately if self.claimed_lately else None

    @property
    def figures(self) -> dict[str, Any]:
        return {"in_stock": self.in_stock, "waiting": self.waiting, "days_left": self.days_left}

    @property
    def is_low(self) -> bool:
        runs_out = self.days_left is not None and self.days_left < policy().low_stock_days
        return self.in_stock - self.waiting < policy().low_stock_logins or runs_out


def levels() -> list[Level]:
    """Return the stock levels of DEMO and LIVE, in that order."""
    lately = Account.claimed_at > now() - timedelta(days=DEMAND_DAYS)
    kinds = (is_offered(), predicate(WAITING), lately)
    return [Level(each, *(count(Account.type == each, kind) for kind in kinds)) for each in TRADING_TYPES]


def unchecked() -> int:
    """Count the logins in the pool that have not been checked on MT5 yet."""
    is_new = (predicate(TO_CHECK), Account.customer_id.is_(None), Account.problem.is_(None))
    return count(*is_new, is_in(Account.server_id, connected_server_ids()))


def watch() -> None:
    with transaction():
        for level in levels():
            alarms.raise_while(level.is_low, AlarmKind.POOL_LOW, level.type, PAGE, **level.figures)
        unfit = count(predicate(UNFIT), Account.customer_id.is_(None))
        alarms.raise_while(unfit > 0, AlarmKind.POOL_LOGIN_UNFIT, "pool", PAGE, logins=unfit)
