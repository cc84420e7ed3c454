"""The one way in for payments that have been read from a provider: webhooks, polls and reports all end here."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, select, union_all
from sqlalchemy.orm import joinedload

from cashier.accounts.binding import takes
from cashier.accounts.reviews import holds_back_payments
from cashier.controls import review_items
from cashier.db import audit
from cashier.db.transactions import is_among, lock, lock_customers, run, together_or_alone, transaction
from cashier.deposits import crediting, cut_over, suspense
from cashier.gateways.provider import ProviderPayment
from cashier.mail import outbox
from cashier.rates.quotes import Market
from models.accounts import Account
from models.base import db
from models.deposits import Deposit, DepositState, FixedVa
from models.payments import Payment, PaymentState
from models.reviews import ReviewKind

SMALLEST_CREDIT_IDR = 1_000
_UNPAID = (DepositState.ISSUING, DepositState.FAILED, DepositState.WAITING)
_STATES = select(Payment.payment_id, Payment.state).where(
    Payment.provider == bindparam("provider"), is_among(Payment.payment_id, "payment_ids")
)
_OWNERS = union_all(
    *(select(m.reference, m.customer_id).where(is_among(m.reference, "references")) for m in (Deposit, FixedVa))
)
_ORDERS: list[Executable] = [
    select(model)
    .where(is_among(model.reference, "references"))
    .options(joinedload(model.account, innerjoin=True).joinedload(Account.group))
    for model in (Deposit, FixedVa)
]


class Recorded(NamedTuple):
    news: list[ProviderPayment]
    failed: list[ProviderPayment]  # among the news


def recorded_states(provider: str, payment_ids: Iterable[str]) -> dict[str, PaymentState]:
    return {row.payment_id: row.state for row in run(_STATES, provider=provider, payment_ids=list(payment_ids))}


def _news_among(provider: str, reports: Iterable[ProviderPayment]) -> list[ProviderPayment]:
    """Those that Kasir has not recorded, or not as reversed. The previous system's are no news."""
    by_id = {report.payment_id: report for report in sorted(reports, key=lambda r: (r.reversed, r.paid_at))}
    states = recorded_states(provider, by_id)
    for payment_id in cut_over.previous_systems([each for each in by_id.values() if each.payment_id not in states]):
        del by_id[payment_id]
    return [
        report
        for payment_id, report in by_id.items()
        if payment_id not in states or (report.reversed and states[payment_id] is not PaymentState.REVERSED)
    ]


def record(provider: str, reports: Iterable[ProviderPayment]) -> Recorded:
    """Safe to repeat and to race. Call it outside a transaction."""
    with transaction():
        news = _news_among(provider, reports)
    return Recorded(news, together_or_alone(partial(_record, provider), news))


def _record(provider: str, reports: Sequence[ProviderPayment]) -> None:
    references = {report.reference for report in reports}
    with transaction():
        _lock_owners(references)
        known = recorded_states(provider, [report.payment_id for report in reports])
        orders = _orders(references)
        market = Market(report.paid_at for report in reports)
        for report in reports:
            order = orders.get(report.reference)
            if report.payment_id in known:
                if report.reversed:
                    its_id = select(Payment.id).filter_by(provider=provider, payment_id=report.payment_id)
                    _reverse(lock(Payment, db.session.scalars(its_id).one()), report)
            elif not (isinstance(order, FixedVa) and order.counts_from and report.paid_at < order.counts_from):
                payment = suspense.receive(provider, report, order.customer_id if order else None)
                if report.reversed:
                    _reverse(payment, report)
                else:
                    place_or_review(payment, order, market)


def _reverse(payment: Payment, report: ProviderPayment) -> None:
    """The whole payment is taken back. If the provider took only a part, a person must return the rest."""
    suspense.reverse_by_provider(payment)
    if report.partial_status:
        review_items.open_for_payment(ReviewKind.AMOUNT_DIFFERS, payment, error=report.partial_status)


def _lock_owners(references: set[str]) -> None:
    owner_of = {row.reference: row.customer_id for row in run(_OWNERS, references=list(references))}
    lock_customers(owner_of.get(reference) for reference in references)


def _orders(references: set[str]) -> dict[str, Deposit | FixedVa]:
    orders: dict[str, Deposit | FixedVa] = {}
    for query in _ORDERS:
        if missing := list(references - orders.keys()):
            orders |= {order.reference: order for order in db.session.scalars(query, {"references": missing})}
    return orders


def place_or_review(payment: Payment, order: Deposit | FixedVa | None, market: Market) -> None:
    if order is None:
        review_items.open_for_payment(ReviewKind.UNKNOWN_REFERENCE, payment)
    elif objection := _objection(payment, order):
        _send_to_review(objection, payment, order)
    elif isinstance(order, FixedVa):
        crediting.place(
            payment, crediting.new_deposit(payment, order.account, order.denomination, order.method), market
        )
    else:
        crediting.place(payment, order, market)


def _objection(payment: Payment, order: Deposit | FixedVa) -> ReviewKind | None:
    if isinstance(order, Deposit) and order.state not in _UNPAID:
        return ReviewKind.SECOND_PAYMENT
    if order.provider != payment.provider:
        return ReviewKind.ABANDONED_ORDER
    if isinstance(order, Deposit):
        if order.expires_at and payment.paid_at > order.expires_at:
            return ReviewKind.LATE_PAYMENT
        if payment.amount_idr != order.amount_idr:
            return ReviewKind.SHORT_PAYMENT if payment.amount_idr < order.amount_idr else ReviewKind.OVER_PAYMENT
    is_retired = isinstance(order, FixedVa) and order.retired_at is not None
    if is_retired or order.account.customer_id != order.customer_id:
        return ReviewKind.OTHER_BINDING
    if not takes(order.account, order.denomination, order.fixed_rate):
        return ReviewKind.OTHER_BINDING
    if holds_back_payments(order.account):
        return ReviewKind.ACCOUNT_STOPPED
    return ReviewKind.TOO_SMALL if payment.amount_idr < SMALLEST_CREDIT_IDR else None


def _send_to_review(kind: ReviewKind, payment: Payment, order: Deposit | FixedVa) -> None:
    evidence: dict[str, object] = {"account_id": order.account_id, "denomination": order.denomination}
    if isinstance(order, Deposit):
        evidence |= {"expected_idr": order.amount_idr, "expires_at": order.expires_at}
        if order.state in _UNPAID:
            order.payment, order.paid_at = payment, payment.paid_at
            audit.move(order, DepositState.REVIEW, kind=kind)
    review_items.open_for_payment(kind, payment, **evidence)
    outbox.queue(order.customer_id, "payment_in_review", reference=order.reference, amount_idr=payment.amount_idr)
