"""Movements that Kasir has booked already, and that a statement line should therefore show."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum, auto

from sqlalchemy import literal_column, select
from sqlalchemy.orm import joinedload

from cashier.bank import names
from cashier.core.times import WIB
from cashier.db.transactions import is_in
from cashier.parsing.text import loose_key
from models.bank import IS_TREASURY, LineState, StatementLine
from models.base import db
from models.ledger import Book, Entry
from models.payments import Payment, PaymentState
from models.providers import BANK
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState

# A constant in the SQL, so that the partial indexes on it are used.
BY_HAND = literal_column(f"'{BANK}'", Payment.provider.type)
CAME_BACK = (WithdrawalState.FAILED, WithdrawalState.RETURNED)
SHORTEST_MARK = 6


class Kind(StrEnum):
    TRANSFER = auto()  # that staff recorded by hand
    PAYOUT = auto()  # by hand
    PAYOUT_RETURN = auto()
    SWEEP = auto()
    TOP_UP = auto()
    RETURN = auto()  # of a credit to its sender


@dataclass(frozen=True)
class Counterpart:
    kind: Kind
    subject: str  # identifies it among its kind
    amount: Decimal  # signed, as the line would show it
    day: date
    book: Book  # the book that has its money until the line comes; PROVIDER for a movement by hand
    days_before: int = 3  # how much earlier the line may be dated
    days_after: int = 10
    reference: str | None = None
    customer_id: int | None = None
    name: str | None = None  # of the other party
    marks: tuple[str, ...] = ()  # any of these in the description identifies it
    needs_evidence: bool = False  # its amount and day are never enough

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.subject}"

    def is_near(self, line: StatementLine) -> bool:
        return -self.days_before <= (line.day - self.day).days <= self.days_after

    def is_marked_in(self, line: StatementLine) -> bool:
        """Return True if the line has one of the marks.

        Staff write a debit's note, so on a debit that names its receiver only that name is read.
        """
        text = loose_key(line.party if line.party and line.amount < 0 else line.description)
        return any(len(mark) >= SHORTEST_MARK and loose_key(mark) in text for mark in self.marks)

    def is_named_by(self, line: StatementLine) -> bool:
        if self.is_marked_in(line):
            return True
        if line.party:
            return names.is_from_or_to(line, self.name, self.reference)
        # Staff write a payout's note, so its reference counts only where the line names nobody else.
        return self.reference is not None and self.reference in line.description


def unmatched(amounts: Collection[Decimal]) -> defaultdict[Decimal, list[Counterpart]]:
    """Return the counterparts with these signed amounts that no line has yet, by amount, oldest first."""
    sizes = {abs(amount) for amount in amounts}
    whole = {int(size) for size in sizes if size == int(size)}
    found = [*_transfers(whole), *_payouts(whole), *_treasury(sizes), *_returns(whole)]
    keys = is_in(StatementLine.counterpart, [each.key for each in found])
    taken = set(db.session.scalars(select(StatementLine.counterpart).where(keys))) if found else set()
    by_amount = defaultdict(list)
    for each in sorted(found, key=lambda each: each.day):
        if each.key not in taken:
            by_amount[each.amount].append(each)
    return by_amount


def sure_among(line: StatementLine, candidates: list[Counterpart]) -> Counterpart | None:
    """Return the counterpart that the line names, or else the only one near it, if the line names nobody else.

    A movement from before the account's start day may be in the opening balance, so staff must match that one.
    """
    near = [each for each in candidates if each.is_near(line) and each.day >= (line.bank_account.start_day or date.min)]
    if named := next((each for each in near if each.is_named_by(line)), None):
        return named
    is_plain = len({(each.kind, each.name) for each in near}) == 1 and not near[0].needs_evidence
    return near[0] if is_plain and not line.party else None


def day_of(moment: datetime) -> date:
    return moment.astimezone(WIB).date()


def _transfers(amounts: set[int]) -> Iterator[Counterpart]:
    by_hand = (Payment.provider == BY_HAND, is_in(Payment.amount_idr, amounts), Payment.state != PaymentState.REVERSED)
    rows = select(Payment, User.legal_name).outerjoin(User, User.id == Payment.customer_id).where(*by_hand)
    for payment, name in db.session.execute(rows):
        yield Counterpart(
            Kind.TRANSFER,
            payment.payment_id,
            Decimal(payment.amount_idr),
            day_of(payment.paid_at),
            Book.PROVIDER,
            reference=payment.reference,
            customer_id=payment.customer_id,
            name=name,
            marks=(payment.reference, payment.payment_id),
            needs_evidence=True,
        )


def _payouts(amounts: set[int]) -> Iterator[Counterpart]:
    by_hand = select(Withdrawal).where(Withdrawal.provider == BY_HAND, is_in(Withdrawal.amount_idr, amounts))
    for withdrawal in db.session.scalars(by_hand.options(joinedload(Withdrawal.destination))):
        destination, amount = withdrawal.destination, Decimal(withdrawal.amount_idr or 0)
        if destination is None or withdrawal.sent_at is None:
            continue
        came_back = withdrawal.state in CAME_BACK
        sides = {Kind.PAYOUT: -amount, Kind.PAYOUT_RETURN: amount} if came_back else {Kind.PAYOUT: -amount}
        for kind, signed in sides.items():
            # A customer's own new deposit would also bear their name, so a return needs the payout's reference.
            is_return = kind is Kind.PAYOUT_RETURN
            yield Counterpart(
                kind,
                withdrawal.reference,
                signed,
                day_of(withdrawal.sent_at),
                Book.PROVIDER,
                days_after=30 if is_return else 10,
                reference=withdrawal.reference,
                customer_id=withdrawal.customer_id,
                name=None if is_return else destination.holder_name,
                marks=(withdrawal.reference,) if is_return else (destination.number,),
                needs_evidence=came_back,
            )


def _treasury(amounts: set[Decimal]) -> Iterator[Counterpart]:
    for entry in db.session.scalars(select(Entry).where(IS_TREASURY, is_in(Entry.amount, amounts))):
        kind = Kind(entry.step)
        yield Counterpart(
            kind,
            entry.cause,
            entry.amount if kind is Kind.SWEEP else -entry.amount,
            day_of(entry.backdated_to or entry.late_from or entry.created_at),
            Book.TREASURY,
            days_before=5,
            days_after=5,
            name=entry.provider,
            marks=(entry.provider or "",),
        )


def _returns(amounts: set[int]) -> Iterator[Counterpart]:
    rows = select(StatementLine, Payment.amount_idr).join(StatementLine.payment)
    for line, amount_idr in db.session.execute(
        rows.where(StatementLine.state == LineState.RETURNED, is_in(Payment.amount_idr, amounts))
    ):
        yield Counterpart(
            Kind.RETURN,
            line.reference,
            Decimal(-amount_idr),
            line.day,
            Book.BANK_RETURNS,
            days_before=0,
            days_after=timedelta.max.days,
            reference=line.reference,
            name=line.party,
            marks=() if line.party else (line.reference,),
            needs_evidence=True,
        )
