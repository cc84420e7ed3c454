"""Lines that may be a recorded line under another date. The recorded line is then called their twin."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

from sqlalchemy import Select, Text, exists, literal, select
from sqlalchemy.orm import aliased

from cashier.bank.comparing import Comparison
from cashier.db.queries import any_row
from cashier.db.transactions import is_in
from cashier.gateways.bank.statement import BankStatement
from models.bank import TWIN, BankAccount, LineState, StatementLine, StatementRow
from models.base import db

NEARBY = timedelta(days=7)  # how far a bank may move a line, as from a holiday to the next working day


def twin_of(line: StatementLine) -> StatementLine | None:
    """Return the recorded line that this one may repeat under another date."""
    key = line.counterpart or ""
    return db.session.get(StatementLine, int(key.removeprefix(TWIN))) if key.startswith(TWIN) else None


def has_twin(line: StatementLine) -> bool:
    """Return True if another line is, or may be, this one under a new date."""
    return any_row(StatementLine.counterpart == line.twin_key)


def _unpaired_near(account_id: int, first_day: date, last_day: date) -> Select[StatementLine]:
    other = aliased(StatementLine)
    return select(StatementLine).where(
        StatementLine.bank_account_id == account_id,
        StatementLine.day.between(first_day - NEARBY, last_day + NEARBY),
        StatementLine.state.not_in((LineState.VOID, LineState.EARLY)),
        ~exists().where(other.counterpart == literal(TWIN) + StatementLine.id.cast(Text)),
    )


def vanished_equal_to(line: StatementLine) -> StatementLine | None:
    nearby = _unpaired_near(line.bank_account_id, line.day, line.day)
    return db.session.scalar(nearby.where(StatementLine.vanished_at.is_not(None), StatementLine.amount == line.amount))


def recorded_days_like(account: BankAccount, rows: Sequence[StatementRow]) -> dict[int, list[date]]:
    """Return, by a row's position, the day of each recorded line near it that has its amount.

    A forged row that copies a true line would be found at the bank, so whoever ticks it must know of the other.
    """
    dated = [(row, row.day) for row in rows if row.day]
    if not dated:
        return {}
    first_day, last_day = min(day for _row, day in dated), max(day for _row, day in dated)
    equal = select(StatementLine.amount, StatementLine.day).where(
        StatementLine.bank_account_id == account.id,
        StatementLine.day.between(first_day - NEARBY, last_day + NEARBY),
        is_in(StatementLine.amount, {row.amount for row in rows}),
        StatementLine.state != LineState.VOID,
    )
    days = defaultdict(list)
    for amount, day in db.session.execute(equal.order_by(StatementLine.day)):
        days[amount].append(day)
    return {row.position: [each for each in days[row.amount] if abs(each - day) <= NEARBY] for row, day in dated}


def of_new_lines(account: BankAccount, statement: BankStatement, comparison: Comparison) -> dict[int, str]:
    """Pair new lines, by position, with the keys of their twins.

    Either the twin has vanished, or an older file is adding to a day that was already read whole.
    """
    if not comparison.new:
        return {}
    whole_days = {day for day, known in comparison.known_days.items() if known.is_whole}
    late_amounts = {line.amount for at in comparison.new if (line := statement.lines[at]).day in whole_days}
    nearby = _unpaired_near(account.id, statement.first_day, statement.last_day)
    candidates = list(db.session.scalars(nearby.where(StatementLine.vanished_at.is_not(None))))
    if late_amounts:
        unseen = (
            StatementLine.vanished_at.is_(None),
            ~StatementLine.day.between(statement.first_day, statement.last_day),
        )
        candidates += db.session.scalars(nearby.where(*unseen, is_in(StatementLine.amount, late_amounts)))
    by_amount = defaultdict(list)
    for candidate in candidates:
        by_amount[candidate.amount].append(candidate)
    twins = {}
    for position in comparison.new:
        line = statement.lines[position]
        for candidate in by_amount.get(line.amount, ()):
            if abs(candidate.day - line.day) <= NEARBY and (candidate.vanished_at or line.day in whole_days):
                twins[position] = candidate.twin_key
                by_amount[line.amount].remove(candidate)
                break
    return twins
