"""The one way in for statement lines. The feed and confirmed files both end here, and nothing else is trusted."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlalchemy import Text, exists, literal, select
from sqlalchemy.orm import aliased

from cashier.bank import accounts, items
from cashier.bank.comparing import Comparison, Identity, compare, days_of
from cashier.core.periods import start_of
from cashier.core.references import reference_for
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, acquire
from cashier.db.queries import any_row
from cashier.db.transactions import append, flush, is_in
from cashier.gateways.bank.statement import BankStatement
from models.bank import UNBOOKED, BankAccount, BankDay, LineState, Statement, StatementLine
from models.base import db
from models.reviews import ReviewKind

BOOKING_JOB = "bank_lines"
NEARBY = timedelta(days=7)  # how far a bank may move a line, as from a holiday to the next working day
ROWS_PER_INSERT = 1_000
_TWIN = "line:"


def lock_lines() -> None:
    """Take the lock for everything that records, books or changes a line. It comes before any customer's lock."""
    acquire(Lock.BANK_LINES)
    db.session.expire_all()


def record(account: BankAccount, statement: BankStatement, file: Statement | None) -> int:
    """Record the lines that are new, and return how many. `file` is None for the feed. It is safe to repeat."""
    lock_lines()
    accounts.start_from(account, statement)
    comparison = compare(account, statement, is_feed=file is None)
    for line in _lines(comparison.reappeared):
        _reappear(line)
    vanished = _lines(comparison.vanished)
    for line in vanished:
        _vanish(line)
    twins = _twins(account, statement, comparison)
    _insert(account, statement, comparison, twins, file)
    _open_items(vanished, twins)
    _record_days(account, statement, comparison, is_feed=file is None)
    if file:
        _record_closing_balance(account, statement, file)
    if comparison.new or comparison.reappeared:
        enqueue(BOOKING_JOB)
    return len(comparison.new)


def twin_of(line: StatementLine) -> StatementLine | None:
    """Return the recorded line that this one may repeat under another date."""
    key = line.counterpart or ""
    return db.session.get(StatementLine, int(key.removeprefix(_TWIN))) if key.startswith(_TWIN) else None


def has_twin(line: StatementLine) -> bool:
    """Whether another line is, or may be, this one under a new date."""
    return any_row(StatementLine.counterpart == f"{_TWIN}{line.id}")


def _lines(ids: list[int]) -> Sequence[StatementLine]:
    return db.session.scalars(select(StatementLine).where(is_in(StatementLine.id, ids))).all() if ids else []


def _vanish(line: StatementLine) -> None:
    line.vanished_at = now()
    if line.state in (LineState.NEW, LineState.DOUBTED):
        line.move_to(LineState.VOID)
        line.due_at = line.counterpart = None
        items.close(line, "vanished")


def _reappear(line: StatementLine) -> None:
    line.vanished_at = None
    items.close(line, "reappeared", kinds=[ReviewKind.LINE_VANISHED])
    if line.state is LineState.VOID and not line.counterpart:
        line.move_to(LineState.DOUBTED)
        items.open_for(ReviewKind.LINE_IN_DOUBT, line, occasion=now().isoformat())


def _twins(account: BankAccount, statement: BankStatement, comparison: Comparison) -> dict[int, int]:
    """Pair new lines, by position, with the ids of recorded lines that they may repeat under another date.

    Either the recorded line has vanished, or an older file is adding to a day that was already read whole.
    """
    if not comparison.new:
        return {}
    whole_days = {day for day, known in comparison.known_days.items() if known.is_whole}
    late_amounts = {line.amount for at in comparison.new if (line := statement.lines[at]).day in whole_days}
    other = aliased(StatementLine)
    nearby = select(StatementLine).where(
        StatementLine.bank_account_id == account.id,
        StatementLine.day.between(statement.first_day - NEARBY, statement.last_day + NEARBY),
        StatementLine.state.not_in((LineState.VOID, LineState.EARLY)),
        ~exists().where(other.counterpart == literal(_TWIN) + StatementLine.id.cast(Text)),
    )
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
                twins[position] = candidate.id
                by_amount[line.amount].remove(candidate)
                break
    return twins


def identity_text(identity: Identity) -> str:
    """The same whichever statement showed the line, and after a restore."""
    return f"{identity.day:%Y%m%d}-{'C' if identity.amount > 0 else 'D'}{abs(identity.amount):.2f}-{identity.place}"


def _insert(
    account: BankAccount,
    statement: BankStatement,
    comparison: Comparison,
    twins: dict[int, int],
    file: Statement | None,
) -> None:
    # A line with no time takes the rate of this moment, so a file's is its upload, not its confirmation.
    recorded_at, due_at = file.created_at if file else now(), now()
    account_id, provider, start_day = account.id, account.provider, account.start_day or date.min
    statement_id = file.id if file else None
    for count, (position, place) in enumerate(comparison.new.items(), start=1):
        line, state = statement.lines[position], LineState.DOUBTED if position in twins else LineState.NEW
        state = LineState.EARLY if line.day < start_day else state
        append(
            StatementLine,
            **line._asdict(),
            bank_account_id=account_id,
            place=place,
            reference=reference_for(provider, identity_text(Identity(line.day, line.amount, place))),
            statement_id=statement_id,
            state=state,
            counterpart=f"{_TWIN}{twins[position]}" if state is LineState.DOUBTED else None,
            created_at=recorded_at,
            due_at=due_at if state is LineState.NEW else None,
        )
        if count % ROWS_PER_INSERT == 0:
            flush()
    flush()


def _open_items(vanished: Sequence[StatementLine], twins: dict[int, int]) -> None:
    for line in vanished:
        if line.state not in UNBOOKED and line.id not in twins.values():
            items.open_for(ReviewKind.LINE_VANISHED, line, occasion=str(line.vanished_at))
    if twins:
        keys = [f"{_TWIN}{line_id}" for line_id in twins.values()]
        for line in db.session.scalars(select(StatementLine).where(is_in(StatementLine.counterpart, keys))).all():
            items.open_for(ReviewKind.LINE_IN_DOUBT, line)


def _record_days(account: BankAccount, statement: BankStatement, comparison: Comparison, *, is_feed: bool) -> None:
    moved: defaultdict[date, Decimal] = defaultdict(Decimal)
    for line in statement.lines:
        moved[line.day] += line.amount
    grown: defaultdict[date, Decimal] = defaultdict(Decimal)
    for position in comparison.new:
        grown[statement.lines[position].day] += statement.lines[position].amount
    closing = statement.opening_balance
    for day in days_of(statement):
        opening, closing = closing, None if closing is None else closing + moved[day]
        is_whole, known = day <= statement.whole_through, comparison.known_days.get(day)
        if known is None:
            known = BankDay(bank_account_id=account.id, day=day, recorded_idr=Decimal(0))
            db.session.add(known)
        elif day in comparison.feed_days or not (is_feed or is_whole or day in grown):
            continue  # what is known already is at least as complete
        known.is_whole, known.is_from_feed = is_whole, is_feed
        known.recorded_idr += grown.get(day, 0)
        if opening is not None or day in grown:
            known.opening_balance, known.closing_balance = opening, closing


def _record_closing_balance(account: BankAccount, statement: BankStatement, file: Statement) -> None:
    last = db.session.get_one(BankDay, (account.id, statement.last_day))
    if last.closing_balance is not None and not last.is_from_feed:
        day_end = start_of(statement.last_day + timedelta(days=1)) - timedelta(microseconds=1)
        record_balance(account, last.closing_balance, min(day_end, file.created_at))


def record_balance(account: BankAccount, balance: Decimal, at: datetime) -> None:
    if account.balance_at is None or at >= account.balance_at:
        account.balance, account.balance_at = balance, at
