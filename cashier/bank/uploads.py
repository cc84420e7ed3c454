"""Uploading a statement file.

One person could forge it, so its rows are only stored until a second person confirms it.
"""

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import IO

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.bank import accounts, confirming, coverage, labels, recording
from cashier.bank.comparing import Comparison, compare
from cashier.bank.files import reading
from cashier.bank.files.contents import StatementFile
from cashier.bank.places import identities
from cashier.controls import review_items, two_person
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import append, flush, transaction
from cashier.gateways.bank.statement import BankLine
from cashier.parsing.banks import BANKS
from cashier.parsing.text import read_digits
from models.bank import BankAccount, Statement, StatementRow, StatementState
from models.base import db
from models.reviews import ReviewItem, ReviewKind
from models.users import User

LONGEST_FILE_NAME = 200


@dataclass(frozen=True)
class Report:
    """What a file holds, and what it would add."""

    account: BankAccount
    contents: StatementFile
    new: int  # lines that are neither recorded nor in another file that waits
    differing_days: list[date]  # from the feed
    vanished: int
    missing_days: list[tuple[date, date]]  # that the account would still lack
    statement_id: int | None = None  # None in a preview
    is_waiting: bool = False  # for a second person
    has_confirmed: bool = False  # a colleague's file, by matching it

    @property
    def credits_idr(self) -> Decimal:
        return sum((line.amount for line in self.contents.statement.lines if line.amount > 0), Decimal(0))

    @property
    def debits_idr(self) -> Decimal:
        return sum((-line.amount for line in self.contents.statement.lines if line.amount < 0), Decimal(0))


def preview(file: IO[bytes], number: str | None = None) -> Report:
    contents = reading.read(file)
    with transaction():
        account = _account_for(contents, number)
        contents = reading.with_parties(contents, account.bank)
        return _report(account, contents, compare(account, contents.statement))


def upload(file: IO[bytes], file_name: str, by: User | None, number: str | None = None) -> Report:
    """Store the file for a second person. If it matches another person's waiting file, that one is confirmed."""
    contents = reading.read(file)
    with transaction():
        recording.lock_lines()
        account = _account_for(contents, number)
        contents = reading.with_parties(contents, account.bank)
        report = _report(account, contents, compare(account, contents.statement))
        has_confirmed = by is not None and confirming.confirm_matching(account, contents.statement, by)
        comparison = compare(account, contents.statement)
        is_waiting = confirming.has_news(account, contents.statement, comparison)
        statement = confirming.waiting_copy(account, contents.statement, by) or _store(
            report, file_name, by, with_lines=is_waiting or bool(report.differing_days)
        )
        _compare_with_feed(account, comparison, statement)
        if not is_waiting:
            confirming.close_as_compared(statement, by)
        elif not two_person.open_proposal(confirming.KIND, statement.id):
            two_person.propose(confirming.KIND, statement.id, None, by, statement.file_name, number=account.number)
        return replace(report, statement_id=statement.id, is_waiting=is_waiting, has_confirmed=has_confirmed)


def _account_for(contents: StatementFile, typed_number: str | None) -> BankAccount:
    chosen = _known(read_digits(typed_number)) if typed_number else None
    if chosen and not contents.is_for(chosen.number):
        raise Refused(
            _("This file is for account %(number)s, not for %(chosen)s.", number=contents.number, chosen=chosen.number)
        )
    account = chosen or _only_account_for(contents)
    if contents.bank not in (None, account.bank):
        raise Refused(
            _(
                "This is a statement from %(bank)s, so it cannot be for %(account)s.",
                bank=BANKS[str(contents.bank)].label,
                account=labels.account_name(account),
            )
        )
    return account


def _known(number: str) -> BankAccount:
    if account := accounts.with_number(number):
        return account
    raise _unknown(number)


def _unknown(number: str) -> Refused:
    return Refused(_("Account %(number)s is not one of the bank accounts set up in Kasir.", number=number[:40]))


def _only_account_for(contents: StatementFile) -> BankAccount:
    found = [account for account in accounts.all_accounts() if contents.is_for(account.number)]
    if contents.number is None:
        found = [account for account in found if account.bank == contents.bank]
    elif not found:
        raise _unknown(contents.number)
    if len(found) != 1:
        raise Refused(_("This file does not show its account number. Say which account it is for."))
    return found[0]


def _report(account: BankAccount, contents: StatementFile, comparison: Comparison) -> Report:
    statement = contents.statement
    waiting = select(Statement.id).filter_by(bank_account_id=account.id, state=StatementState.WAITING)
    stored = select(StatementRow.day, StatementRow.amount, StatementRow.place).where(
        StatementRow.statement_id.in_(waiting), StatementRow.day.between(statement.first_day, statement.last_day)
    )
    unseen = {(statement.lines[at].day, statement.lines[at].amount, place) for at, place in comparison.new.items()}
    unseen.difference_update(map(tuple, db.session.execute(stored.execution_options(yield_per=1_000))))
    new = len(unseen)
    missing_days = coverage.missing_days(account, with_also=statement)
    return Report(account, contents, new, sorted(comparison.differing_days), len(comparison.vanished), missing_days)


def _store(report: Report, file_name: str, by: User | None, *, with_lines: bool) -> Statement:
    """Store the file. Rows that only repeat recorded lines need not be kept, but pending rows always are."""
    read = report.contents.statement
    statement = Statement(
        bank_account=report.account,
        state=StatementState.WAITING,
        file_name="".join(filter(str.isprintable, file_name))[:LONGEST_FILE_NAME],
        layout=report.contents.layout,
        first_day=read.first_day,
        last_day=read.last_day,
        whole_through=read.whole_through,
        opening_balance=read.opening_balance,
        lines=len(read.lines),
        new=report.new,
        credits_idr=report.credits_idr,
        debits_idr=report.debits_idr,
        uploaded_by_id=by.id if by else None,
    )
    db.session.add(statement)
    db.session.flush()
    kept = read.lines if with_lines else []
    for position, (line, identity) in enumerate(zip(kept, identities(kept), strict=True)):
        _store_row(statement.id, position, line, line.day, identity.place)
    for position, line in enumerate(report.contents.pending, start=len(read.lines)):
        _store_row(statement.id, position, line, None, 0)
    audit.entered(statement, by, number=report.account.number, file_name=statement.file_name)
    return statement


def _store_row(statement_id: int, position: int, line: BankLine, day: date | None, place: int) -> None:
    append(StatementRow, **line._asdict() | {"day": day}, statement_id=statement_id, position=position, place=place)
    if position % recording.ROWS_PER_INSERT == 0:
        flush()


def _compare_with_feed(account: BankAccount, comparison: Comparison, statement: Statement) -> None:
    if comparison.differing_days:
        days = [f"{day:%d/%m/%Y}" for day in sorted(comparison.differing_days)]
        cause = f"statement:{statement.id}"
        review_items.open_item(ReviewKind.STATEMENT_DIFFERS, cause, statement_id=statement.id, days=days[:31])
    elif comparison.agreed_day:
        account.feed_agreed_on = max(comparison.agreed_day, account.feed_agreed_on or date.min)


def differing_days(statement: Statement) -> list[str]:
    """Return the days on which the file differed from the feed when it was uploaded."""
    its_item = select(ReviewItem.evidence).filter_by(
        kind=ReviewKind.STATEMENT_DIFFERS, cause=f"statement:{statement.id}"
    )
    return list((db.session.scalar(its_item) or {}).get("days", ()))
