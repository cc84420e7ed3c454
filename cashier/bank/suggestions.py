"""Who a credit in suspense may belong to, and which line may pay a request. These are hints for staff, never proof."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from flask_babel import gettext as _
from sqlalchemy import func, literal_column, select
from sqlalchemy.orm import joinedload

from cashier.bank import names
from cashier.bank.counterparts import day_of
from cashier.bank.matching import Requests
from cashier.bank_transfers.booking import EARLIEST_BEFORE_REQUEST
from cashier.bank_transfers.codes import CODE_RANGES
from cashier.core.periods import end_of, start_of
from cashier.parsing.names import compare_names
from models.bank import StatementLine
from models.bank_transfers import OPEN, RECEIVED, BankTransfer
from models.base import db
from models.monitoring import NAME_WORDS
from models.payments import Payment, PaymentState
from models.policy import FIAT_IDR
from models.users import User

MOST_SHOWN = 8
MOST_NAMESAKES = 200
RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Suggestion:
    customer: User
    why: str
    is_sender: bool  # the bank's name for the sender is this customer's
    request: BankTransfer | None = None  # if it is still unpaid


def customers_for(line: StatementLine) -> list[Suggestion]:
    """Return likely customers, the likeliest first."""
    found: dict[int, Suggestion] = {}

    def suggest(customer: User, why: str, request: BankTransfer | None = None) -> None:
        is_sender = names.is_from_or_to(line, customer.legal_name, request.reference if request else None)
        unpaid = request if request and request.state not in RECEIVED else None
        found.setdefault(customer.id, Suggestion(customer, why, is_sender, unpaid))

    for request in Requests([line]).pointed_to_by(line):
        is_coded = request.coded_amount_idr == line.amount
        why = _("Their request has exactly this amount") if is_coded else _("The note has their request's reference")
        suggest(request.customer, why, request)
    for customer in _namesakes(line):
        its_open = select(BankTransfer).where(BankTransfer.customer_id == customer.id, BankTransfer.state.in_(OPEN))
        latest = db.session.scalar(its_open.filter_by(sent_as=FIAT_IDR).order_by(BankTransfer.id.desc()).limit(1))
        suggest(customer, _("Their name is like the sender's"), latest)
    for request in _with_a_near_amount(line):
        suggest(request.customer, _("Their request has nearly this amount"), request)
    return list(found.values())[:MOST_SHOWN]


def _namesakes(line: StatementLine) -> list[User]:
    words = re.findall("[A-Za-z]{3,}", line.party or "")[:6]
    if not line.party or not words:
        return []
    namesakes: dict[User, bool] = {}
    # Every word first, because any one word of a common name belongs to more customers than can be compared.
    for operator in (" & ", " | "):
        query = func.to_tsquery(literal_column("'simple'"), operator.join(f"{word}:*" for word in words))
        sharing = select(User).where(literal_column(NAME_WORDS).bool_op("@@")(query)).limit(MOST_NAMESAKES)
        for customer in db.session.scalars(sharing):
            outcome = compare_names(customer.legal_name or "", line.party, cut_at=line.party_limit).outcome
            if outcome != "mismatch":
                namesakes[customer] = outcome == "match"
        if namesakes:
            break
    return sorted(namesakes, key=lambda customer: not namesakes[customer])[:MOST_SHOWN]


def _with_a_near_amount(line: StatementLine) -> Sequence[BankTransfer]:
    """Find the requests with nearly the line's amount. Senders often leave the unique code out, or round it."""
    reach, amount = CODE_RANGES[0][-1], int(line.amount)
    near = select(BankTransfer).where(
        BankTransfer.state.in_(OPEN),
        BankTransfer.sent_as == FIAT_IDR,
        BankTransfer.amount.between(amount - reach, amount + reach),
        BankTransfer.created_at.between(start_of(line.day - RECENT), end_of(line.day + RECENT)),
    )
    newest = near.options(joinedload(BankTransfer.customer)).order_by(BankTransfer.id.desc())
    return db.session.scalars(newest.limit(MOST_SHOWN)).all()


def lines_for(request: BankTransfer) -> Sequence[StatementLine]:
    """Return the unplaced credits that staff can choose for a request, the nearest in amount first."""
    unplaced = select(StatementLine).join(Payment).where(Payment.state == PaymentState.SUSPENSE)
    since = day_of(request.created_at - EARLIEST_BEFORE_REQUEST)
    unplaced = unplaced.where(Payment.customer_id.is_(None), StatementLine.day >= since)
    nearest = unplaced.order_by(func.abs(StatementLine.amount - request.amount), StatementLine.id.desc())
    return db.session.scalars(nearest.limit(MOST_SHOWN)).all()
