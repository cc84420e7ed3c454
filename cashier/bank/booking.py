"""Booking new lines, oldest first.

Each line becomes a payment, a matched movement, an item of the broker's own, or a review item.
"""

from collections.abc import Sequence
from operator import attrgetter

from sqlalchemy import select, update

from cashier.bank import matching, postings, stray_credits
from cashier.bank.matching import Match
from cashier.bank.recording import lock_lines
from cashier.bank.stray_credits import Strays
from cashier.bank_transfers import booking as transfers
from cashier.controls import review_items
from cashier.core.times import in_seconds, now
from cashier.db.transactions import is_in, lock_customers, together_or_alone, transaction
from cashier.deposits import crediting, orders
from cashier.rates.quotes import Market
from models.bank import HouseClass, LineState, StatementLine
from models.bank_transfers import BankTransfer
from models.base import db
from models.reviews import LINE_KINDS, ReviewKind

BATCH = 500
RETRY_SECONDS = 60
OLDEST_FIRST = (StatementLine.day, StatementLine.id)


def book_due() -> bool:
    """Book one batch. Return True if more may be waiting."""
    with transaction():
        due = select(StatementLine.id).where(StatementLine.state == LineState.NEW, StatementLine.due_at <= now())
        line_ids = db.session.scalars(due.order_by(*OLDEST_FIRST).limit(BATCH)).all()
    if failed := together_or_alone(_book_all, line_ids):
        with transaction():
            still_new = (is_in(StatementLine.id, failed), StatementLine.state == LineState.NEW)
            db.session.execute(update(StatementLine).where(*still_new).values(due_at=in_seconds(RETRY_SECONDS)))
    return len(line_ids) == BATCH


def match_new(line_ids: Sequence[int]) -> list[Match]:
    # By id alone: just after a large file, the planner does not know how many lines are new.
    lines = db.session.scalars(select(StatementLine).where(is_in(StatementLine.id, line_ids)))
    return matching.match(sorted((line for line in lines if line.state is LineState.NEW), key=attrgetter("day", "id")))


def _book_all(line_ids: Sequence[int]) -> None:
    with transaction():
        lock_lines()
        # A request can be cancelled or paid until its customer is locked, so match again after taking the locks.
        lock_customers([None, *(found.request.customer_id for found in match_new(line_ids) if found.request)])
        matches = match_new(line_ids)
        lock_customers(found.request.customer_id for found in matches if found.request)
        market = Market(found.line.at or found.line.created_at for found in matches)
        strays = stray_credits.find()
        for found in matches:
            _book(found, market, strays)


def _book(found: Match, market: Market, strays: Strays) -> None:
    line = found.line
    if found.counterpart:
        postings.link(line, found.counterpart)
    elif found.house_class or 0 < line.amount < 1:
        postings.classify(line, found.house_class or HouseClass.INTEREST)
    elif found.request:
        _book_for_request(line, found.request, found.objection, market, strays)
    elif found.objection in LINE_KINDS:
        postings.leave_unexplained(line, found.objection)
    elif found.objection:
        review_items.open_for_payment(found.objection, postings.receive(line))


def _book_for_request(
    line: StatementLine, request: BankTransfer, objection: ReviewKind | None, market: Market, strays: Strays
) -> None:
    payment, expected_idr = postings.receive(line, request.reference, request.customer_id), request.amount
    if objection is ReviewKind.SECOND_PAYMENT:
        deposit = orders.by_reference(request.reference)
    else:
        deposit = transfers.deposit_for(request, payment, postings.use_of(line), None)
        is_trusted = line.statement_id is not None or line.bank_account.credits_automatically
        must_wait = not is_trusted or stray_credits.of(payment, strays)
        objection = transfers.objection_to(request) or objection or (ReviewKind.MATCHED_TRANSFER if must_wait else None)
    if objection:
        transfers.send_to_review(deposit, payment, objection, None, expected_idr=expected_idr)
    else:
        crediting.place(payment, deposit, market)
