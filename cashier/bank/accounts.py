"""Setting up a bank account, and changing how it is used."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.bank import labels
from cashier.bank.files.cells import EARLIEST_DAY, CellReader
from cashier.bank_transfers.requests import names_account
from cashier.controls import first_setup, two_person
from cashier.controls.policy import denomination
from cashier.controls.two_person import Lapsed, Summary
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.core.periods import today
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.db.queries import any_row
from cashier.db.transactions import lock, transaction
from cashier.gateways.bank.statement import BankStatement
from cashier.ledger import entries
from cashier.parsing.banks import read_account_number, read_bank
from cashier.parsing.text import tidy
from models.audit import Event
from models.bank import BankAccount
from models.base import db
from models.ledger import Book
from models.policy import FIAT_IDR
from models.proposals import Proposal, ProposalKind
from models.users import User

KIND = ProposalKind.BANK_ACCOUNT


@dataclass(frozen=True)
class Draft:
    bank: str
    number: str
    holder: str = ""
    start_day: date | None = None
    opening_balance: Decimal | None = None


def all_accounts() -> Sequence[BankAccount]:
    return db.session.scalars(select(BankAccount).order_by(BankAccount.id)).all()


def with_number(number: str) -> BankAccount | None:
    """Find the bank account with this number. Leading zeros are ignored, because spreadsheets drop them."""
    return next((each for each in all_accounts() if each.number.lstrip("0") == number.lstrip("0")), None)


def read_balance(typed: str | None) -> Decimal | None:
    """Read a balance as a statement writes it. Unlike a customer's rupiah, it can have sen. Blank is None."""
    try:
        return CellReader().amount(tidy(typed)) if typed else None
    except ValueError:
        raise Refused(
            _("Enter the balance as the statement shows it, such as 250.000.000,50."), "opening_balance"
        ) from None


def add(draft: Draft, by: User | None, reason: str = "") -> Proposal | None:
    """Add the account, or propose it. `by` is None for a command on the host, which needs no second person."""
    bank = read_bank(draft.bank)
    if bank.is_wallet:
        raise Refused(_("A segregated account is at a bank, not an e-wallet."), "bank")
    number = read_account_number(bank, draft.number)
    draft = Draft(bank.key, number, tidy(draft.holder), draft.start_day, draft.opening_balance)
    if draft.start_day and not EARLIEST_DAY <= draft.start_day <= today():
        raise Refused(_("The start day must be today or a past day."), "start_day")
    if draft.opening_balance is not None and draft.start_day is None:
        raise Refused(_("An opening balance needs the day that it belongs to."), "start_day")
    with transaction():
        acquire(Lock.BANK_LINES)
        if with_number(number):
            raise Refused(_("That account has been added already."), "number", status=409)
        if by and not first_setup.may_act_alone(by):
            return two_person.propose(KIND, two_person.subject_id_for(number), None, by, reason, **asdict(draft))
        _create(draft, by)
    return None


def _create(draft: Draft, by: User | None) -> None:
    # Instructions that name another account stay in force until staff turn this one on.
    instructions = denomination(FIAT_IDR).deposit_instructions.strip()
    takes_deposits = names_account(instructions, draft.number) or not (
        instructions or any_row(BankAccount.id.is_not(None))
    )
    account = BankAccount(
        bank=draft.bank,
        number=draft.number,
        holder=draft.holder,
        start_day=draft.start_day,
        takes_deposits=takes_deposits,
    )
    db.session.add(account)
    if draft.opening_balance is not None:
        _open_book(account, draft.opening_balance)
    audit.record(Event.SETTINGS_CHANGED, by, **asdict(draft), takes_deposits=takes_deposits)


def start_from(account: BankAccount, statement: BankStatement) -> None:
    """Take the start day and the opening balance from a trusted statement, where they are still missing."""
    if account.start_day is None:
        account.start_day = statement.first_day
    shows_start_day = statement.first_day <= account.start_day <= statement.last_day
    if account.opening_balance is None and statement.opening_balance is not None and shows_start_day:
        earlier = sum(line.amount for line in statement.lines if line.day < account.start_day)
        _open_book(account, statement.opening_balance + earlier)


def _open_book(account: BankAccount, balance: Decimal) -> None:
    account.opening_balance, name = balance, account.provider
    entries.post(
        name, "opening", rupiah(balance), Book.PROVIDER, Book.BANK_OPENING, provider=name, on=account.start_day
    )


def change(account_id: int, wanted: dict[str, Any], reason: str, by: User) -> Proposal | None:
    """Turn `takes_deposits` or `credits_automatically` off at once, and propose every other change."""
    with transaction():
        acquire(Lock.BANK_LINES)
        account = lock(BankAccount, account_id)
        changes = {name: value for name, value in wanted.items() if value != getattr(account, name)}
        _require_allowed(account, changes)
        _apply(account, {name: False for name, value in changes.items() if value is False}, by)
        rest = {name: value for name, value in changes.items() if value is not False}
        if rest and ("credits_automatically" in rest or not first_setup.may_act_alone(by)):
            terms = {"number": account.number, "old": {name: getattr(account, name) for name in rest}, "new": rest}
            return two_person.propose(KIND, two_person.subject_id_for(account.number), None, by, reason, **terms)
        _apply(account, rest, by)
    return None


def _require_allowed(account: BankAccount, changes: dict[str, Any]) -> None:
    if changes.get("credits_automatically") and account.feed_agreed_on is None:
        message = _("First upload a file of a whole day that the feed has read, so that the two can be compared.")
        raise Refused(message, "credits_automatically")
    if "opening_balance" in changes and (account.opening_balance is not None or account.start_day is None):
        raise Refused(_("The opening balance is set once, after the start day is known."), "opening_balance")


def _apply(account: BankAccount, changes: dict[str, Any], by: User) -> None:
    if not changes:
        return
    old = {name: getattr(account, name) for name in changes}
    for name, value in changes.items():
        if name == "opening_balance":
            _open_book(account, Decimal(value))
        else:
            setattr(account, name, value)
    audit.record(Event.SETTINGS_CHANGED, by, number=account.number, old=old, new=changes)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        acquire(Lock.BANK_LINES)
        if (proposal := two_person.accept(KIND, proposal_id, by)) is None:
            return
        terms = proposal.terms
        account, new = with_number(terms["number"]), terms.get("new", terms)
        if "old" in terms and account:
            two_person.require_unchanged(terms["old"], {name: getattr(account, name) for name in new})
            _apply(account, new, by)
        elif account:
            raise Lapsed(_("That account has been added already."))
        else:
            start_day = date.fromisoformat(new["start_day"]) if new["start_day"] else None
            opening = None if new["opening_balance"] is None else Decimal(new["opening_balance"])
            _create(Draft(new["bank"], new["number"], new["holder"], start_day, opening), by)


def describe(proposal: Proposal) -> Summary:
    if "old" in proposal.terms and (account := with_number(proposal.terms["number"])):
        title = _("Change bank account %(account)s", account=labels.account_name(account))
        return Summary(title, f"/admin/bank/{account.id}", {name: proposal.terms[name] for name in ("old", "new")})
    return Summary(_("Add a bank account"), "/admin/bank", proposal.terms)
