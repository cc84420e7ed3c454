"""Recording statement lines. The feed and confirmed files both come through here, and nothing else is trusted."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlalchemy import func, select

from cashier.bank import accounts, items, twins
from cashier.bank.comparing import Comparison, compare, days_of
from cashier.bank.places import Identity
from cashier.core.periods import start_of
from cashier.core.references import reference_for
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import append, flush, is_in
from cashier.gateways.bank.statement import BankStatement
from models.bank import UNBOOKED, BankAccount, BankDay, LineState, Statement, StatementLine
from models.base import db
from models.reviews import ReviewKind

BOOKING_JOB = "bank_lines"
ROWS_PER_INSERT = 1_000


def lock_lines() -> None:
    """Take the lock for everything that records, books or changes a line. It comes before any customer's lock."""
    acquire(Lock.BANK_LINES)
    db.session.expire_all()


def record(account: BankAccount, statement: BankStatement, file: Statement | None) -> int:
    """Record the lines that are new, and return how many. `file` is None for the feed. It is safe to repeat."""
    lock_lines()
    accounts.start_from(account, statement)
    comparison = compare(account, statement, is_feed=file is None)
    in_question = [_vanish(line) for line in _lines(comparison.vanished)]
    for line in _lines(comparison.reappeared):
        _reappear(line)
    twin_keys = twins.of_new_lines(account, statement, comparison)
    _insert(account, statement, comparison, twin_keys, file)
    _open_items(in_question, list(twin_keys.values()))
    _record_days(account, statement, comparison, is_feed=file is None)
    if file:
        _record_closing_balance(account, statement, file)
    if comparison.new or comparison.reappeared:
        enqueue(BOOKING_JOB)
    return len(comparison.new)


def version() -> tuple[int | None, ...]:
    """Return a value that changes whenever a line is recorded, vanishes or reappears."""
    newest = select(func.max(StatementLine.id)).scalar_subquery()
    vanished = select(func.count(), func.sum(StatementLine.id), newest).where(StatementLine.vanished_at.is_not(None))
    return tuple(db.session.execute(vanished).one())


def _lines(ids: list[int]) -> Sequence[StatementLine]:
    return db.session.scalars(select(StatementLine).where(is_in(StatementLine.id, ids))).all() if ids else []


def _vanish(line: StatementLine) -> StatementLine:
    """Return the line whose money is now in question: this one, or the twin that it stood for."""
    line.vanished_at = now()
    if line.state not in UNBOOKED:
        return line
    twin = twins.twin_of(line)
    if line.state is not LineState.VOID:
        line.move_to(LineState.VOID)
    line.due_at = line.counterpart = None
    items.close(line, "vanished")
    return twin or line


def _reappear(line: StatementLine) -> None:
    line.vanished_at = None
    items.close(line, "reappeared", kinds=[ReviewKind.LINE_VANISHED])
    if line.state is LineState.VOID:
        twin = twins.vanished_equal_to(line)
        line.move_to(LineState.DOUBTED)
        line.counterpart = twin.twin_key if twin else None
        items.open_for(ReviewKind.LINE_IN_DOUBT, line, occasion=now().isoformat())


def identity_text(identity: Identity) -> str:
    """Return a line's identity as text. It is the same whichever statement showed the line, and after a restore."""
    return f"{identity.day:%Y%m%d}-{'C' if identity.amount > 0 else 'D'}{abs(identity.amount):.2f}-{identity.place}"


def _insert(
    account: BankAccount,
    statement: BankStatement,
    comparison: Comparison,
    twin_keys: dict[int, str],
    file: Statement | None,
) -> None:
    # A line with no time takes the rate of this moment, so a file's is its upload, not its confirmation.
    recorded_at, due_at = file.created_at if file else now(), now()
    account_id, provider, start_day = account.id, account.provider, account.start_day or date.min
    statement_id = file.id if file else None
    for count, (position, place) in enumerate(comparison.new.items(), start=1):
        line, state = statement.lines[position], LineState.DOUBTED if position in twin_keys else LineState.NEW
        state = LineState.EARLY if line.day < start_day else state
        append(
            StatementLine,
            **line._asdict(),
            bank_account_id=account_id,
            place=place,
            reference=reference_for(provider, identity_text(Identity(line.day, line.amount, place))),
            statement_id=statement_id,
            state=state,
            counterpart=twin_keys[position] if state is LineState.DOUBTED else None,
            created_at=recorded_at,
            due_at=due_at if state is LineState.NEW else None,
        )
        if count % ROWS_PER_INSERT == 0:
            flush()
    flush()


def _open_items(in_question: Sequence[StatementLine], twin_keys: Collection[str]) -> None:
    for line in in_question:
        if line.vanished_at and line.state not in UNBOOKED and not twins.has_twin(line):
            items.open_once(ReviewKind.LINE_VANISHED, line)
    if twin_keys:
        for line in db.session.scalars(select(StatementLine).where(is_in(StatementLine.counterpart, twin_keys))).all():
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
