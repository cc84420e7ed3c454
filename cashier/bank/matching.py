"""Deciding what each new line is. Nothing here writes, and a batch of any size takes the same few queries."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import joinedload

from cashier.bank import counterparts, names, rules
from cashier.bank.counterparts import Counterpart, Kind, day_of
from cashier.bank_transfers.codes import CODE_RESTS
from cashier.core.references import PATTERN
from cashier.db.transactions import is_in
from models.bank import BankRule, HouseClass, StatementLine
from models.bank_transfers import OPEN, RECEIVED, BankTransfer
from models.base import db
from models.policy import FIAT_IDR
from models.reviews import ReviewKind

# In one of BCA's layouts the note touches the amount before it.
REFERENCE = re.compile(rf"(?:\b|(?<=\.[0-9][0-9]))({PATTERN})\b")
CLOCKS_MAY_DIFFER = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Match:
    """A sure match has a request and no objection."""

    line: StatementLine
    counterpart: Counterpart | None = None
    house_class: HouseClass | None = None
    request: BankTransfer | None = None  # only if its own customer sent the money
    objection: ReviewKind | None = None  # why the line waits for staff


class Requests:
    """The transfer requests that some lines point to, by a coded amount or by a reference in the note."""

    def __init__(self, lines: Sequence[StatementLine]) -> None:
        credits = [line for line in lines if line.amount > 0]
        self._references = {line.id: REFERENCE.findall(line.description.upper()) for line in credits}
        self._by_amount: defaultdict[int | None, list[BankTransfer]] = defaultdict(list)
        self._by_reference: dict[str, BankTransfer] = {}
        if not credits:
            return
        earliest = min(line.day for line in credits) - CODE_RESTS - timedelta(days=1)
        is_coded = is_in(BankTransfer.coded_amount_idr, {int(line.amount) for line in credits})
        is_named = is_in(BankTransfer.reference, {each for found in self._references.values() for each in found})
        wanted = select(BankTransfer).where((is_coded & (BankTransfer.expires_at >= earliest)) | is_named)
        wanted = wanted.where(BankTransfer.sent_as == FIAT_IDR).options(joinedload(BankTransfer.customer))
        for request in db.session.scalars(wanted.order_by(BankTransfer.id.desc())):
            self._by_amount[request.coded_amount_idr].append(request)
            self._by_reference[request.reference] = request

    def pointed_to_by(self, line: StatementLine) -> list[BankTransfer]:
        coded = [each for each in self._by_amount.get(int(line.amount), ()) if _has_code_of(line, each)]
        named = (self._by_reference.get(reference) for reference in self._references.get(line.id, ()))
        return coded + [each for each in named if each and each not in coded]


def _has_code_of(line: StatementLine, request: BankTransfer) -> bool:
    if request.expires_at is None or line.amount != request.coded_amount_idr:
        return False
    is_after = line.at >= request.created_at - CLOCKS_MAY_DIFFER if line.at else line.day >= day_of(request.created_at)
    return is_after and line.day <= day_of(request.expires_at + CODE_RESTS)


def match(lines: Sequence[StatementLine]) -> list[Match]:
    """Match lines that come oldest first. A request or counterpart goes to the first line that fits it."""
    requests, known_rules = Requests(lines), rules.all_rules()
    candidates = counterparts.unmatched({line.amount for line in lines})
    paid: set[int] = set()
    matches = []
    for line in lines:
        found = _match(line, candidates.get(line.amount, []), requests, paid, known_rules)
        if found.counterpart:
            candidates[line.amount].remove(found.counterpart)
        if found.request:
            paid.add(found.request.id)
        matches.append(found)
    return matches


def _match(
    line: StatementLine, candidates: list[Counterpart], requests: Requests, paid: set[int], known: Sequence[BankRule]
) -> Match:
    counterpart = counterparts.sure_among(line, candidates)
    if counterpart and counterpart.kind is Kind.TRANSFER:
        return Match(line, counterpart)
    if any(each.kind is Kind.TRANSFER and (each.is_near(line) or each.is_marked_in(line)) for each in candidates):
        return Match(line, objection=ReviewKind.MAYBE_RECORDED_BY_HAND)
    pointed_to = requests.pointed_to_by(line)
    own = next((r for r in pointed_to if names.is_from_or_to(line, r.customer.legal_name, r.reference)), None)
    if own:
        return Match(line, request=own, objection=_objection(line, own, paid))
    if counterpart and not pointed_to:
        return Match(line, counterpart)
    if not pointed_to and (house_class := rules.class_for(line, known)):
        return Match(line, house_class=house_class)
    if line.amount < 0:
        return Match(line, objection=ReviewKind.UNEXPLAINED_DEBIT)
    if not line.party:
        return Match(line, objection=ReviewKind.UNNAMED_SENDER)
    return Match(line, objection=ReviewKind.THIRD_PARTY if pointed_to else ReviewKind.UNREQUESTED_TRANSFER)


def _objection(line: StatementLine, request: BankTransfer, paid: set[int]) -> ReviewKind | None:
    if request.state in RECEIVED or request.id in paid:
        return ReviewKind.SECOND_PAYMENT
    if line.amount != request.amount:
        return ReviewKind.SHORT_PAYMENT if line.amount < request.amount else ReviewKind.OVER_PAYMENT
    expires_at = request.expires_at
    is_late = expires_at is not None and (line.at > expires_at if line.at else line.day > day_of(expires_at))
    if request.state not in OPEN or is_late:
        return ReviewKind.CLOSED_REQUEST
    return None if _has_code_of(line, request) else ReviewKind.MATCHED_TRANSFER
