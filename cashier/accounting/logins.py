"""Reading every LIVE login on one MT5 server for a close, and rolling each forward from its previous reading."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from sqlalchemy import select

from cashier.accounting import remainders
from cashier.accounts import dealer_deals
from cashier.accounts.server_names import is_demo_group
from cashier.core.periods import start_of
from cashier.core.times import WIB, now
from cashier.db.transactions import append, is_in, run, transaction
from cashier.gateways.mt5 import Connection, Deal, Mt5Account, Pool
from cashier.gateways.mt5.connection import CREDIT_ACTIONS, DAY_SECONDS, LOGINS_PER_REQUEST
from cashier.providers.mt5_servers import endpoint_of
from models.accounting import Close, CloseLine, LoginReading, Part
from models.accounts import Account, AccountType, Keeper
from models.base import db
from models.policy import currency_of
from models.servers import Group, Server

REAL_GROUPS = ("*", "!demo*", "!contest*", "!preliminary*", "!manager*", "!coverage*")
MOST_CONNECTIONS = 4
LOGINS_PER_COMMIT = 2000
FIRST_LOOK_BACK = timedelta(days=1)
OVERLAP = timedelta(hours=2)  # covers a change of daylight saving. Tickets keep a deal from counting twice
RECENT_SECONDS = 60
TRIES = 3
ZERO = Decimal(0)


@dataclass(frozen=True, slots=True)
class _Answer:
    """What MT5 said of one login. Every deal is in the balance."""

    group: str
    funds: Mt5Account
    deals: Sequence[Deal]
    read_at: datetime


@dataclass
class _Reading:
    close_id: int
    server_id: int
    previous_close_id: int | None
    groups: dict[str, Group]  # by name in lower case
    offset_seconds: int = 0
    operation_ids: set[int] = field(default_factory=set)


def previous_close(close: Close, server_id: int) -> Close | None:
    """Return the close that a server's logins roll forward from: the last nightly one that read it, or an interim one.

    A nightly close skips that night's incomplete tries, so that it covers the whole day.
    """
    read_it = (CloseLine.server_id == server_id, CloseLine.part == Part.LOGINS, CloseLine.error.is_(None))
    closes = select(Close).join(CloseLine, CloseLine.close_id == Close.id).where(*read_it)
    if not close.is_interim:
        closes = closes.where(
            Close.is_complete | (Close.created_at < start_of(close.created_at.astimezone(WIB).date()))
        )
    return db.session.scalar(closes.order_by(Close.is_interim, Close.id.desc()).limit(1))


def read(close_id: int, server_id: int) -> set[int]:
    """Store the server's logins, and return the operations whose deals are in those balances. Raises Mt5Error."""
    with transaction():
        server = db.session.get_one(Server, server_id)
        previous = previous_close(db.session.get_one(Close, close_id), server_id)
        endpoint, size = endpoint_of(server), min(server.connections, MOST_CONNECTIONS)
        # Copies that belong to no session, so that no commit makes them load again.
        groups = {g.name.lower(): Group(denomination=g.denomination, multiplier=g.multiplier) for g in server.groups}
        reading = _Reading(close_id, server_id, previous.id if previous else None, groups)
        since = previous.created_at - OVERLAP if previous else now() - FIRST_LOOK_BACK

    pool = Pool(endpoint, size)  # its own connections, so that neither credits nor balance reads wait behind it
    try:
        reading.offset_seconds = pool.server_offset_seconds()
        logins = sorted(
            {*pool.call(lambda connection: connection.logins(REAL_GROUPS)), *_kept_logins(server_id)}, key=int
        )
        ask = partial(_ask, int(since.timestamp()) + reading.offset_seconds, reading.offset_seconds)
        for some, answers in _answers(pool, ask, logins):
            with transaction():
                _store(reading, some, answers)
    finally:
        pool.close()
    if reading.previous_close_id:
        with transaction():
            remainders.record(close_id, server_id, reading.previous_close_id)
    return reading.operation_ids


def _kept_logins(server_id: int) -> Sequence[str]:
    is_kept = (Account.server_id == server_id, Account.keeper == Keeper.MT5, Account.deleted_at.is_(None))
    with transaction():
        return run(select(Account.login).where(*is_kept)).scalars().all()


def _answers(pool: Pool, ask: Any, logins: Sequence[str]) -> Iterator[tuple[Sequence[str], dict[str, _Answer]]]:
    """Yield MT5's answers. The next logins are fetched while the caller stores the previous ones."""

    def submit(first: int) -> list[Future[dict[str, _Answer]]]:
        starts = range(first, min(first + LOGINS_PER_COMMIT, len(logins)), LOGINS_PER_REQUEST)
        return [pool.submit(partial(ask, logins[start : start + LOGINS_PER_REQUEST])) for start in starts]

    # Two commits' worth are queued, so that no connection waits for the slowest answer of the first.
    asked = deque([submit(0), submit(LOGINS_PER_COMMIT)])
    for first in range(0, len(logins), LOGINS_PER_COMMIT):
        answers = {login: answer for batch in asked.popleft() for login, answer in batch.result().items()}
        asked.append(submit(first + 2 * LOGINS_PER_COMMIT))
        yield logins[first : first + LOGINS_PER_COMMIT], answers


def _ask(start: int, offset_seconds: int, logins: Sequence[str], connection: Connection) -> dict[str, _Answer]:
    """Read balances, then deals. A login whose balance moved in between is read again, so that the two agree."""
    answers = {}
    for tries_left in reversed(range(TRIES)):
        read_at = now()
        server_time = int(read_at.timestamp()) + offset_seconds
        if not (accounts := connection.accounts(logins)):
            break
        deals = defaultdict(list)
        for deal in connection.report_deals(list(accounts), start, server_time + DAY_SECONDS):
            deals[deal.login].append(deal)
        busy = [login for login in accounts if any(d.time > server_time - RECENT_SECONDS for d in deals.get(login, ()))]
        again = connection.accounts(busy)
        logins = [login for login, (_, funds) in again.items() if funds.balance != accounts[login][1].balance]
        if not tries_left:  # only the clock is left to say which deals came after the balance
            deals.update({login: [deal for deal in deals[login] if deal.time <= server_time] for login in logins})
        for login, (user, funds) in accounts.items():
            answers[login] = _Answer(user.group, funds, deals.get(login, ()), read_at)
    return answers


def _store(reading: _Reading, logins: Sequence[str], answers: dict[str, _Answer]) -> None:
    accounts, earlier = _accounts(reading.server_id, logins), _previous_readings(reading, logins)
    new_deals = {
        login: [deal for deal in answer.deals if login not in earlier or deal.ticket > earlier[login].last_ticket]
        for login, answer in answers.items()
        if answer.deals
    }
    balance_deals = [d for deals in new_deals.values() for d in deals if dealer_deals.is_balance_deal(d)]
    ours = dealer_deals.made_by_kasir(reading.server_id, balance_deals) if balance_deals else {}
    reading.operation_ids.update(ours.values())
    groups = {}
    for login in logins:
        account, answer = accounts.get(login), answers.get(login)
        group = reading.groups.get(answer.group.lower()) if answer else None
        is_keeper = account is not None and account.keeper is Keeper.MT5
        if account and is_keeper and not group:
            group = reading.groups.get(account.group_name.lower())  # a login with money cannot change currency
        if not (is_keeper or (answer and _is_real(answer, account, group))):
            continue
        if answer:
            figures = _roll_forward(answer, group, earlier.get(login), new_deals.get(login, ()), ours)
        else:
            figures = _carry_over(account, earlier.get(login))
        if group:
            groups[login] = group
        append(
            LoginReading,
            close_id=reading.close_id,
            server_id=reading.server_id,
            login=login,
            account_id=account.id if account else None,
            is_keeper=is_keeper,
            currency=currency_of(group.denomination) if group else None,
            fixed_rate=account.fixed_rate if account else None,
            since_close_id=reading.previous_close_id if login in earlier else None,
            **figures,
        )
    theirs = [deal for deal in balance_deals if deal.ticket not in ours and deal.login in groups]
    dealer_deals.record(reading.server_id, theirs, reading.offset_seconds, groups)


def _is_real(answer: _Answer, account: Any, group: Group | None) -> bool:
    """Return False for practice money, and for empty logins that have nothing to do with Kasir."""
    if is_demo_group(answer.group):
        return False
    return group is not None or account is not None or answer.funds.equity != answer.funds.credit


def _accounts(server_id: int, logins: Sequence[str]) -> dict[str, Any]:
    columns = (Account.id, Account.login, Account.keeper, Account.fixed_rate, Account.mt5_balance, Account.mt5_read_at)
    query = select(*columns, Group.name.label("group_name")).outerjoin(Group, Group.id == Account.group_id)
    on_these_logins = (Account.server_id == server_id, is_in(Account.login, logins), Account.deleted_at.is_(None))
    return {row.login: row for row in run(query.where(*on_these_logins, Account.type == AccountType.LIVE))}


def _previous_readings(reading: _Reading, logins: Sequence[str]) -> dict[str, Any]:
    if reading.previous_close_id is None:
        return {}
    row = LoginReading
    query = select(row.login, row.balance, row.unexplained, row.last_ticket, row.read_at, row.currency).where(
        row.close_id == reading.previous_close_id,
        row.server_id == reading.server_id,
        row.login.between(int(logins[0]), int(logins[-1])),  # a range uses the index however old the statistics are
    )
    return {str(found.login): found for found in run(query) if found.currency}


def _roll_forward(
    answer: _Answer, group: Group | None, previous: Any, deals: Sequence[Deal], ours: dict[int, int]
) -> dict[str, Any]:
    multiplier, funds = group.multiplier if group else 1, answer.funds
    kasirs = dealers = trading = ZERO
    for deal in deals:
        if deal.ticket in ours:
            kasirs += deal.amount / multiplier
        elif dealer_deals.is_balance_deal(deal):
            dealers += deal.amount / multiplier
        elif deal.action not in CREDIT_ACTIONS:
            trading += (deal.amount + deal.charges) / multiplier
    balance = funds.balance / multiplier
    opening = balance - kasirs - dealers - trading
    # History that lagged at the previous close has caught up if the deals lead here from what was explained then.
    if previous and opening != previous.balance - previous.unexplained:
        opening = previous.balance
    return {
        "group_name": answer.group,
        "read_at": answer.read_at,
        "balance": balance,
        "credit": funds.credit / multiplier,
        "equity": funds.equity / multiplier,
        "opening": opening,
        "kasir_deals": kasirs,
        "dealer_deals": dealers,
        "trading": trading,
        "unexplained": balance - opening - kasirs - dealers - trading,
        "last_ticket": max((deal.ticket for deal in deals), default=previous.last_ticket if previous else 0),
    }


def _carry_over(account: Any, previous: Any) -> dict[str, Any]:
    """Carry over the logins that have gone from the server.

    Their last known balance is owed until staff deal with them.
    """
    known = [(previous.read_at, previous.balance)] if previous else []
    if account.mt5_read_at and account.mt5_balance is not None:
        known.append((account.mt5_read_at, account.mt5_balance))
    read_at, balance = max(known, default=(now(), ZERO))
    return {
        "group_name": None,
        "read_at": read_at,
        "balance": balance,
        "credit": ZERO,
        "equity": balance,
        "opening": balance,
        **dict.fromkeys(("kasir_deals", "dealer_deals", "trading", "unexplained"), ZERO),
        "last_ticket": previous.last_ticket if previous else 0,
    }
