"""The second person's part in a statement file: their own matching download, or ticking its credits."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import Result, select

from cashier.bank import labels, recording
from cashier.bank.comparing import Comparison, compare, days_of
from cashier.controls import two_person
from cashier.controls.two_person import Summary
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.gateways.bank.statement import BankLine, BankStatement
from models.bank import BankAccount, Statement, StatementRow, StatementState
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import User

KIND = ProposalKind.BANK_STATEMENT
MOST_TICKS = 500  # nobody really checks more by eye


def as_read(statement: Statement) -> BankStatement:
    """Return the file's dated rows. A row's position in the file is its index among the lines."""
    return _with_lines(statement, [BankLine(*row) for row in _dated_rows(statement, BankLine._fields)])


def _dated_rows(statement: Statement, columns: Sequence[str]) -> Result[*tuple[Any, ...]]:
    rows = select(*(getattr(StatementRow, name) for name in columns))
    rows = rows.where(StatementRow.statement_id == statement.id, StatementRow.day.is_not(None))
    return db.session.execute(rows.order_by(StatementRow.position).execution_options(yield_per=1_000))


def _with_lines(statement: Statement, lines: Sequence[BankLine]) -> BankStatement:
    days = (statement.first_day, statement.last_day, statement.whole_through)
    return BankStatement(*days, statement.opening_balance, lines)


def waiting(account: BankAccount) -> Sequence[Statement]:
    its_own = select(Statement).filter_by(bank_account_id=account.id, state=StatementState.WAITING)
    return db.session.scalars(its_own.order_by(Statement.first_day, Statement.id)).all()


def has_news(account: BankAccount, read: BankStatement, comparison: Comparison) -> bool:
    """Return True if recording the file would change anything: a line, a missing day, or the opening balance."""
    start_day = account.start_day or date.min
    adds_a_day = any(day >= start_day and day not in comparison.known_days for day in days_of(read))
    can_open = account.opening_balance is None and read.opening_balance is not None and read.first_day <= start_day
    return bool(comparison.new or comparison.vanished or comparison.reappeared or adds_a_day or can_open)


def credits_to_tick(account: BankAccount, read: BankStatement, comparison: Comparison) -> list[int]:
    """Return the positions of the credits that confirming would book."""
    start_day = account.start_day or date.min
    return [at for at in comparison.new if read.lines[at].amount > 0 and read.lines[at].day >= start_day]


def _borne_out_by(download: BankStatement, statement: Statement) -> BankStatement | None:
    """Return the stored file's statement, if the download shows all of it. The download may cover more days.

    Descriptions change overnight, so the download's are used. The time decides the rate, and the name decides whose
    money it is, so those must agree.
    """
    if download.first_day > statement.first_day or download.last_day < statement.last_day:
        return None
    if statement.opening_balance is not None:
        earlier = sum(line.amount for line in download.lines if line.day < statement.first_day)
        if download.opening_balance != statement.opening_balance - earlier:
            return None
    shown = [line for line in download.lines if line.day >= statement.first_day]
    left_out = shown[statement.lines : statement.lines + 1]
    if len(shown) < statement.lines or any(line.day <= statement.whole_through for line in left_out):
        return None
    with _dated_rows(statement, ("day", "amount", "at", "party")) as claimed:
        if any(row != (line.day, line.amount, line.at, line.party) for row, line in zip(claimed, shown, strict=False)):
            return None
    return _with_lines(statement, shown[: statement.lines])


def waiting_copy(account: BankAccount, read: BankStatement, by: User | None) -> Statement | None:
    """Return this person's earlier upload of the same file, if it still waits."""
    same = (by.id if by else None, read.first_day, read.last_day, len(read.lines))
    for statement in waiting(account):
        facts = (statement.uploaded_by_id, statement.first_day, statement.last_day, statement.lines)
        if facts == same and _borne_out_by(read, statement):
            return statement
    return None


def confirm_matching(account: BankAccount, download: BankStatement, by: User) -> bool:
    """Confirm each colleague's waiting file that matches this download. Return True if there was one."""
    has_confirmed = False
    for statement in waiting(account):
        proposal = two_person.open_proposal(KIND, statement.id)
        if proposal and _may_confirm(proposal, by) and (read := _borne_out_by(download, statement)):
            two_person.accept(KIND, proposal.id, by)
            _record(statement, read, by)
            has_confirmed = True
    return has_confirmed


def _may_confirm(proposal: Proposal, by: User) -> bool:
    try:
        return two_person.awaits(proposal, by)
    except Refused:
        return False


def confirm(proposal_id: int, by: User, ticked: Collection[int] = ()) -> None:
    """Confirm a statement file. `ticked` has the positions of the credits that this person has found at the bank."""
    with transaction():
        recording.lock_lines()
        if (proposal := two_person.accept(KIND, proposal_id, by)) is None:
            return
        statement = db.session.get_one(Statement, proposal.subject_id)
        account, read = statement.bank_account, as_read(statement)
        credits = credits_to_tick(account, read, compare(account, read))
        if len(credits) > MOST_TICKS:
            raise Refused(_("This file has too many credits to tick. Upload your own download of the same days."))
        if unticked := set(credits).difference(ticked):
            message = _(
                "Credits not ticked: %(count)s. Tick each one that you find at the bank. "
                "If one is not there, decline the file.",
                count=len(unticked),
            )
            raise Refused(message)
        _record(statement, read, by)


def _record(statement: Statement, read: BankStatement, by: User) -> None:
    account = statement.bank_account
    statement.decided_by_id = by.id
    audit.move(statement, StatementState.CONFIRMED, by, number=account.number, file_name=statement.file_name)
    recording.record(account, read, statement)
    for other in waiting(account):
        overlaps = other.first_day <= statement.last_day and other.last_day >= statement.first_day
        if overlaps and two_person.open_proposal(KIND, other.id):
            its_rows = as_read(other)
            if not has_news(account, its_rows, compare(account, its_rows)):
                close_as_compared(other, None)


def close_as_compared(statement: Statement, by: User | None) -> None:
    if statement.state is StatementState.WAITING:
        two_person.drop(KIND, statement.id)
        audit.move(statement, StatementState.COMPARED, by, file_name=statement.file_name)


def decline(proposal_id: int, by: User) -> None:
    with transaction():
        recording.lock_lines()
        if two_person.turn_down(KIND, proposal_id, by):
            statement = db.session.get_one(Statement, db.session.get_one(Proposal, proposal_id).subject_id)
            statement.decided_by_id = by.id
            audit.move(statement, StatementState.DECLINED, by, file_name=statement.file_name)


def close_lapsed(account: BankAccount) -> None:
    """Close the waiting files whose proposal has lapsed, as when their uploader was deactivated."""
    for statement in waiting(account):
        if not two_person.open_proposal(KIND, statement.id):
            audit.move(statement, StatementState.DECLINED, file_name=statement.file_name)


def describe(proposal: Proposal) -> Summary:
    statement = db.session.get_one(Statement, proposal.subject_id)
    return Summary(
        _("Statement of %(account)s", account=labels.account_name(statement.bank_account)),
        f"/admin/bank/statements/{statement.id}",
        {"file_name": statement.file_name},
        rupiah(statement.credits_idr),
        is_confirmed_at_link=True,
    )
