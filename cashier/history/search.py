"""One search box for whatever a customer can quote. Each interpretation of the text is one index lookup."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from sqlalchemy import CompoundSelect, Select, bindparam, func, literal_column, select, text, union

from cashier.core import references
from cashier.core.errors import Refused
from cashier.db.transactions import cached_statement, is_among, is_in
from cashier.history.by_reference import IS_PLACED, MODELS, Subject, describe
from cashier.parsing.amounts import read_amount
from cashier.parsing.identity import read_phone
from cashier.parsing.text import read_digits, tidy
from models.accounts import Account
from models.bank import StatementLine
from models.bank_transfers import BankTransfer
from models.base import db
from models.deposits import Deposit, FixedVa
from models.destinations import Destination
from models.monitoring import (
    HAS_VA_NUMBER,
    IS_CONVERTED,
    IS_UNPLACED,
    NAME_WORDS,
    PLAIN_CLAIMED_REFERENCE,
    PLAIN_REFERENCE,
)
from models.operations import Operation
from models.payments import Payment
from models.payout_attempts import EndedAttempt, split_attempt_reference
from models.users import User
from models.verifications import Verification, VerificationState
from models.withdrawals import Withdrawal

MOST_HITS = 25
SHORTEST_PREFIX = 2
LONGEST_TICKET = 18
RECENT_DEPOSITS = 5000  # only a credited deposit's converted amount is indexed, so the others are looked for in these
MISHEARD = str.maketrans("OIL", "011")
PUNCTUATION = " #.,;:()[]\"'"  # around a reference that was copied from a message
DEAL_COMMENT = re.compile(rf"[A-Z]{{3}}:({references.PATTERN})")


@dataclass(frozen=True)
class Hits:
    """The results of one search.

    Rows are read only when they are shown, as a single hit leads straight to its own page.
    """

    customer_ids: Sequence[int]
    references: Collection[str]

    @cached_property
    def customers(self) -> Sequence[User]:
        newest = select(User).where(is_in(User.id, sorted(self.customer_ids)[-MOST_HITS:]))
        return db.session.scalars(newest.order_by(User.legal_name, User.email)).all() if self.customer_ids else []

    @cached_property
    def subjects(self) -> Sequence[Subject]:
        return sorted(describe(self.references).values(), key=lambda each: each.created_at, reverse=True)[:MOST_HITS]

    @property
    def has_more(self) -> bool:
        return max(len(self.customer_ids), len(self.references)) > MOST_HITS


def find(typed: str) -> Hits:
    typed = tidy(typed)
    if not typed:
        return Hits([], [])
    # With a LIMIT, the planner would gamble on meeting a match early in the whole table.
    db.session.execute(text("SET LOCAL enable_seqscan = off"))
    return Hits(_run(_customer_queries(typed)), _named(typed).union(_run(_number_queries(typed))))


def _run(queries: Iterator[Select[Any]]) -> list[Any]:
    parts = list(queries)
    return [hit for hit in db.session.scalars(_first_hits(*parts)) if hit is not None] if parts else []


def _first_hits(*queries: Select[Any]) -> CompoundSelect[Any]:
    return union(*(query.limit(MOST_HITS + 1) for query in queries))


def _digits(typed: str) -> str | None:
    with suppress(Refused):
        return read_digits(typed.removeprefix("#"))
    return None


def _customer_queries(typed: str) -> Iterator[Select[Any]]:
    start = typed.lower().removeprefix("mailto:")
    if len(start) >= SHORTEST_PREFIX and " " not in start:
        yield select(User.id).where(User.email.op("~>=~")(start), User.email.op("~<~")(f"{start}\U0010ffff"))
    words = re.findall(r"[^\W_]+", typed)
    if "@" not in typed and any(len(word) >= SHORTEST_PREFIX for word in words):
        prefixes = func.to_tsquery(literal_column("'simple'"), " & ".join(f"{word}:*" for word in words))
        yield select(User.id).where(literal_column(NAME_WORDS).bool_op("@@")(prefixes))
        unverified = select(Verification.customer_id).where(Verification.state == VerificationState.PENDING)
        yield unverified.where(*(Verification.legal_name.icontains(word) for word in words))
    with suppress(Refused):
        yield select(User.id).where(User.phone == read_phone(typed))
    if digits := _digits(typed):
        yield select(Account.customer_id).where(Account.login == digits, Account.deleted_at.is_(None))
        yield select(Destination.customer_id).where(Destination.number == digits)


def _named(typed: str) -> set[str]:
    comment = DEAL_COMMENT.match(typed.upper())
    plain = re.sub("[^A-Z0-9]", "", typed.upper())
    unpadded = typed.strip(PUNCTUATION)
    cases = {typed, unpadded, unpadded.upper(), unpadded.lower()}
    spellings = {*cases, comment[1] if comment else plain.translate(MISHEARD), split_attempt_reference(plain)[0]}
    # Kasir keeps Xendit's ids without their prefix, and bank references as `plain`.
    ids = {*cases, *(re.sub("^[a-z]+[-_]", "", each) for each in cases), plain, plain.removeprefix("0X")}
    ids = {*ids, f"0X{plain}"} - {""}
    return set(db.session.scalars(_by_name(), {"spellings": list(spellings), "ids": list(ids), "plain": plain or None}))


@cached_statement  # every search runs it, and building it takes longer than that
def _by_name() -> CompoundSelect[Any]:
    is_payment = is_among(Payment.payment_id, "ids")
    return _first_hits(
        *(select(model.reference).where(is_among(model.reference, "spellings")) for model in MODELS),
        select(Payment.reference).where(is_payment),
        select(Deposit.reference).join(Payment).where(is_payment, text(IS_PLACED)),
        select(Withdrawal.reference).where(is_among(Withdrawal.payout_id, "ids")),
        select(Withdrawal.reference).join(EndedAttempt).where(is_among(EndedAttempt.payout_id, "ids")),
        select(BankTransfer.reference).where(is_among(BankTransfer.bank_reference, "ids")),
        select(BankTransfer.reference).where(literal_column(PLAIN_CLAIMED_REFERENCE) == bindparam("plain")),
        select(Payment.reference).where(literal_column(PLAIN_REFERENCE) == bindparam("plain"), text(IS_UNPLACED)),
    )


def _number_queries(typed: str) -> Iterator[Select[Any]]:
    if digits := _digits(typed):
        yield select(FixedVa.reference).where(FixedVa.code == digits)
        yield select(Deposit.reference).where(Deposit.code == digits, text(HAS_VA_NUMBER))
        if len(digits) <= LONGEST_TICKET:
            yield select(Operation.reference).where(Operation.ticket == int(digits))
    if not typed.startswith("0") or not digits or typed[1:2] in ".,":  # a phone or bank number is no amount
        yield from _amount_queries(typed)


def _amount_queries(typed: str) -> Iterator[Select[Any]]:
    with suppress(Refused):
        amount_idr = int(read_amount(typed, "IDR", 0))
        yield _newest(Deposit, Deposit.amount_idr, amount_idr)
        yield _newest(Withdrawal, Withdrawal.amount_idr, amount_idr)
        yield _newest(Payment, Payment.amount_idr, amount_idr).where(text(IS_UNPLACED))
        yield _newest(BankTransfer, BankTransfer.amount, Decimal(amount_idr))
        yield _newest(Withdrawal, Withdrawal.amount, Decimal(amount_idr))
        yield select(BankTransfer.reference).where(BankTransfer.coded_amount_idr == amount_idr)
        for signed in (amount_idr, -amount_idr):
            lines = select(func.coalesce(StatementLine.movement, StatementLine.reference))
            yield lines.where(StatementLine.amount == signed).order_by(StatementLine.day.desc())
    with suppress(Refused):
        amount = read_amount(typed, "USD", 2)
        yield _newest(Withdrawal, Withdrawal.amount, amount)
        yield _newest(Deposit, Deposit.amount, amount).where(text(IS_CONVERTED))
        recent = select(Deposit.reference, Deposit.amount).order_by(Deposit.id.desc()).limit(RECENT_DEPOSITS).subquery()
        yield select(recent.c.reference).where(recent.c.amount == amount)
    with suppress(Refused):  # a SPOT top-up has up to eight decimals, and may be typed with its currency
        yield _newest(BankTransfer, BankTransfer.amount, read_amount(typed, "USDT", 8))


def _newest(model: Any, column: Any, amount: int | Decimal) -> Select[Any]:
    # As a range, so that only the index on (amount, id) gives this order. Equality lets the planner walk every id.
    return select(model.reference).where(column.between(amount, amount)).order_by(column.desc(), model.id.desc())
