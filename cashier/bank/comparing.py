"""Comparing a statement with the lines that are recorded. Nothing here writes.

A line's identity is its account, day, signed amount and place among that day's equal lines, counted oldest first.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import select

from cashier.core.times import now
from cashier.gateways.bank.statement import BankLine, BankStatement
from models.bank import BankAccount, BankDay, LineState, StatementLine
from models.base import db

FEED_IS_LIVE_FOR = timedelta(minutes=10)


class Identity(NamedTuple):
    day: date
    amount: Decimal
    place: int


@dataclass
class Comparison:
    known_days: dict[date, BankDay]
    feed_days: set[date]  # the days on which a file is only compared with the feed
    new: list[tuple[int, int]] = field(default_factory=list)  # each one's position in the statement, and its place
    vanished: list[int] = field(default_factory=list)  # ids of recorded lines that the statement should show, and lacks
    reappeared: list[int] = field(default_factory=list)
    differing_days: set[date] = field(default_factory=set)  # whole days on which a file and the feed disagree
    agreed_day: date | None = None  # the latest whole day with lines on which they agree


def identities(lines: Iterable[BankLine]) -> Iterator[Identity]:
    seen: Counter[tuple[date, Decimal]] = Counter()
    for line in lines:
        seen[line.day, line.amount] += 1
        yield Identity(line.day, line.amount, seen[line.day, line.amount])


def days_of(statement: BankStatement) -> list[date]:
    return [statement.first_day + timedelta(days=n) for n in range((statement.last_day - statement.first_day).days + 1)]


def has_live_feed(account: BankAccount) -> bool:
    return account.feed_read_at is not None and now() - account.feed_read_at < FEED_IS_LIVE_FOR


def compare(account: BankAccount, statement: BankStatement, *, is_feed: bool = False) -> Comparison:
    period = (statement.first_day, statement.last_day)
    its_days = select(BankDay).where(BankDay.bank_account_id == account.id, BankDay.day.between(*period))
    known = {each.day: each for each in db.session.scalars(its_days)}
    # If the feed stopped part of the way through a day, a file must be able to finish that day.
    is_live = has_live_feed(account)
    feed_days = {day for day, each in known.items() if each.is_from_feed and (each.is_whole or is_live) and not is_feed}
    result = Comparison(known, feed_days)

    columns = (StatementLine.day, StatementLine.amount, StatementLine.place, StatementLine.id)
    facts = (StatementLine.vanished_at.is_not(None), StatementLine.statement_id.is_(None), StatementLine.state)
    recorded = select(*columns, *facts).where(
        StatementLine.bank_account_id == account.id, StatementLine.day.between(*period)
    )
    unseen: dict[tuple[date, Decimal, int], Any] = {
        (day, amount, place): rest for day, amount, place, *rest in db.session.execute(recorded)
    }
    differing = set[date]()
    for position, identity in enumerate(identities(statement.lines)):
        line_id, has_vanished, *_ = unseen.pop(identity, (None, False))
        if identity.day in feed_days:
            if line_id is None or has_vanished:
                differing.add(identity.day)
        elif line_id is None:
            result.new.append((position, identity.place))
        elif has_vanished:
            result.reappeared.append(line_id)

    for (day, _amount, _place), (line_id, has_vanished, is_from_feed, state) in unseen.items():
        # A file may have been downloaded before the line came. The feed's answer is always the newest.
        is_expected = day <= statement.whole_through or (is_feed and is_from_feed)
        if has_vanished or not is_expected or state is LineState.EARLY:
            continue
        if day in feed_days:
            differing.add(day)
        else:
            result.vanished.append(line_id)

    whole_in_feed = {day for day in feed_days if known[day].is_whole}
    result.differing_days = differing & whole_in_feed
    lacks_lines = {day for (day, _amount, _place), (_id, has_vanished, *_) in unseen.items() if not has_vanished}
    agreed = ({line.day for line in statement.lines} & whole_in_feed) - differing - lacks_lines
    result.agreed_day = max(agreed, default=None)
    return result
