"""Comparing a statement with the lines that are recorded. Nothing here writes."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from operator import attrgetter

from sqlalchemy import select

from cashier.bank.places import Identity, Recorded, identities_beside
from cashier.core.times import now
from cashier.gateways.bank.statement import BankStatement
from models.bank import BankAccount, BankDay, LineState, StatementLine
from models.base import db

FEED_IS_LIVE_FOR = timedelta(minutes=10)
LINES_AT_ONCE = 5_000


@dataclass
class Comparison:
    known_days: dict[date, BankDay]
    feed_days: set[date]  # the days on which a file is only compared with the feed
    new: dict[int, int] = field(default_factory=dict)  # from a line's position in the statement to its place
    vanished: list[int] = field(default_factory=list)  # ids of recorded lines that the statement should show, and lacks
    reappeared: list[int] = field(default_factory=list)
    differing_days: set[date] = field(default_factory=set)  # whole days on which a file and the feed disagree
    agreed_day: date | None = None  # the latest whole day with lines on which they agree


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

    for first_day, last_day, positions in _in_parts(statement):
        unseen = _recorded(account, first_day, last_day)
        shown = identities_beside(statement.lines[positions.start : positions.stop], unseen)
        differing = _compare_shown(result, zip(positions, shown, strict=True), unseen)
        lacking = _compare_unseen(result, unseen, statement.whole_through, is_feed=is_feed)
        whole_in_feed = {day for day in feed_days if known[day].is_whole and first_day <= day <= last_day}
        result.differing_days |= whole_in_feed & (
            differing | {day for day in lacking if day <= statement.whole_through}
        )
        agreed = (whole_in_feed & {identity.day for identity in shown}) - differing - lacking
        result.agreed_day = max(agreed, default=result.agreed_day)
    return result


def _in_parts(statement: BankStatement) -> Iterator[tuple[date, date, range]]:
    """Split the statement into runs of whole days, so that a long one is compared in little memory."""
    first_day, start, lines = statement.first_day, 0, statement.lines
    while start + LINES_AT_ONCE < len(lines) and (last_day := lines[start + LINES_AT_ONCE].day) < statement.last_day:
        stop = bisect_right(lines, last_day, key=attrgetter("day"))
        yield first_day, last_day, range(start, stop)
        first_day, start = last_day + timedelta(days=1), stop
    yield first_day, statement.last_day, range(start, len(lines))


def _recorded(account: BankAccount, first_day: date, last_day: date) -> dict[Identity, Recorded]:
    line = StatementLine
    facts = (
        line.id,
        line.party,
        line.vanished_at.is_not(None),
        line.statement_id.is_(None),
        line.state == LineState.EARLY,
    )
    its_own = (line.bank_account_id == account.id, line.day.between(first_day, last_day))
    rows = db.session.execute(select(line.day, line.amount, line.place, *facts).where(*its_own))
    return {Identity(*row[:3]): Recorded(*row[3:]) for row in rows}


def _compare_shown(
    result: Comparison, shown: Iterable[tuple[int, Identity]], unseen: dict[Identity, Recorded]
) -> set[date]:
    """Take the shown lines out of `unseen`. Return the feed's days on which the file has a line of its own."""
    differing = set()
    for position, identity in shown:
        recorded = unseen.pop(identity, None)
        if identity.day in result.feed_days:
            if recorded is None or recorded.has_vanished:
                differing.add(identity.day)
        elif recorded is None:
            result.new[position] = identity.place
        elif recorded.has_vanished:
            result.reappeared.append(recorded.id)
    return differing


def _compare_unseen(
    result: Comparison, unseen: dict[Identity, Recorded], whole_through: date, *, is_feed: bool
) -> set[date]:
    """Note the recorded lines that have vanished. Return the days on which the statement lacks any."""
    lacking = set()
    for identity, recorded in unseen.items():
        if not recorded.has_vanished and not recorded.is_early:
            lacking.add(identity.day)
            # A file may have been downloaded before the line came. The feed's answer is always the newest.
            is_expected = identity.day <= whole_through or (is_feed and recorded.is_from_feed)
            if is_expected and identity.day not in result.feed_days:
                result.vanished.append(recorded.id)
    return lacking
