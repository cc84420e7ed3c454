"""Matching waiting lines to movements that were booked after them, and noticing movements that get no line."""

from datetime import date, datetime, timedelta

from sqlalchemy import ColumnElement, Exists, exists, func, literal, select
from sqlalchemy.orm import QueryableAttribute, aliased

from cashier.bank import accounts, confirming, counterparts, postings
from cashier.bank.counterparts import BY_HAND, CAME_BACK, Kind
from cashier.bank.recording import lock_lines
from cashier.controls import review_items
from cashier.core.periods import start_of, today
from cashier.core.times import WATCH_PERIOD, now
from cashier.db.transactions import lock_customers, transaction
from cashier.withdrawals import outcomes
from models.bank import BankAccount, LineState, StatementLine
from models.base import db
from models.payments import Payment, PaymentState
from models.reviews import ReviewItem, ReviewKind
from models.withdrawals import Withdrawal, WithdrawalState

WORKING_DAYS = 2
SATURDAY = 5
MOST_LINES = 2_000


def check() -> None:
    with transaction():
        start_day = db.session.scalar(select(func.min(BankAccount.start_day)))
        lock_lines()
        for account in accounts.all_accounts():
            confirming.close_lapsed(account)
        if start_day:
            lock_customers([None])
            _match_waiting_lines()
            since, until = max(start_of(start_day), now() - 2 * WATCH_PERIOD), start_of(overdue_before(today()))
            _check_payouts(since, until)
            _check_returns(until)


def overdue_before(day: date) -> date:
    """Return the day before which a movement has had two whole weekdays to show on a statement.

    Holidays are not known.
    """
    for _ in range(WORKING_DAYS):
        day -= timedelta(days=1)
        while day.weekday() >= SATURDAY:
            day -= timedelta(days=1)
    return day


def _match_waiting_lines() -> None:
    """Match waiting lines to movements booked since: a provider's report can come a day after its sweep.

    Lines that staff have reopened are left to staff.
    """
    is_nobodys = (Payment.state == PaymentState.SUSPENSE, Payment.customer_id.is_(None), Payment.releases == 0)
    recent = select(StatementLine).where(
        StatementLine.day >= today() - WATCH_PERIOD, StatementLine.vanished_at.is_(None)
    )
    recent = recent.order_by(StatementLine.day, StatementLine.id).limit(MOST_LINES)
    debits = recent.where(StatementLine.state == LineState.UNEXPLAINED, StatementLine.postings == 1)
    credits = recent.join(StatementLine.payment).where(*is_nobodys)
    lines = [*db.session.scalars(debits), *db.session.scalars(credits)]
    candidates = counterparts.unmatched({line.amount for line in lines})
    for line in lines:
        if counterpart := counterparts.sure_among(line, candidates[line.amount]):
            candidates[line.amount].remove(counterpart)
            postings.link(line, counterpart)


def _key(kind: Kind, reference: QueryableAttribute[str]) -> ColumnElement[str]:
    return literal(f"{kind}:") + reference


def _has_line(kind: Kind, reference: QueryableAttribute[str]) -> Exists:
    return exists().where(aliased(StatementLine).counterpart == _key(kind, reference))


def _check_payouts(since: datetime, until: datetime) -> None:
    by_hand = select(Withdrawal).where(
        Withdrawal.provider == BY_HAND,
        Withdrawal.amount_idr.is_not(None),
        Withdrawal.sent_at >= since,
        Withdrawal.finished_at < until,
    )
    is_debited = _has_line(Kind.PAYOUT, Withdrawal.reference)
    for payout in db.session.scalars(by_hand.where(Withdrawal.state == WithdrawalState.PAID, ~is_debited)).all():
        review_items.open_item(
            ReviewKind.NOT_ON_STATEMENT,
            f"{Kind.PAYOUT}:{payout.reference}",
            customer_id=payout.customer_id,
            reference=payout.reference,
            expected_idr=payout.amount_idr,
        )
    is_back = _has_line(Kind.PAYOUT_RETURN, Withdrawal.reference)
    for payout in db.session.scalars(by_hand.where(Withdrawal.state.in_(CAME_BACK), is_debited, ~is_back)).all():
        outcomes.open_item(ReviewKind.PAID_AFTER_REFUND, payout, "on_statement")
    answered = select(Withdrawal.reference).where(Withdrawal.provider == BY_HAND, Withdrawal.state.in_(CAME_BACK))
    review_items.close(
        ((ReviewItem.kind == ReviewKind.NOT_ON_STATEMENT) & ReviewItem.reference.in_(answered))
        | (ReviewItem.cause.endswith("#on_statement") & ReviewItem.reference.in_(answered.where(is_back))),
        resolution="explained",
    )


def _check_returns(until: datetime) -> None:
    decided = exists().where(ReviewItem.payment_id == StatementLine.payment_id, ReviewItem.resolved_at >= until)
    unsent = (StatementLine.state == LineState.RETURNED, ~_has_line(Kind.RETURN, StatementLine.reference), ~decided)
    for line in db.session.scalars(select(StatementLine).where(*unsent)).all():
        cause = f"{Kind.RETURN}:{line.reference}"
        review_items.open_item(
            ReviewKind.NOT_ON_STATEMENT, cause, reference=line.reference, line_id=line.id, expected_idr=line.amount
        )
