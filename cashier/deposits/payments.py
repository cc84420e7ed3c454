"""Recording the payments read from a provider. Webhooks, polls and settlement reports all end here."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, func, select, union_all
from sqlalchemy.orm import joinedload

from cashier.accounts.binding import takes
from cashier.accounts.reviews import holds_back_payments
from cashier.controls import review_items
from cashier.core.references import LENGTH as REFERENCE_LENGTH
from cashier.db import audit
from cashier.db.transactions import is_among, lock_customers, lock_where, run, together_or_alone, transaction
from cashier.deposits import crediting, cut_over, partial_refunds, suspense, write_offs
from cashier.events import recording as events
from cashier.gateways.provider import ProviderPayment
from cashier.mail import outbox
from cashier.rates.quotes import Market
from models.accounts import Account
from models.base import db
from models.deposits import Deposit, DepositState, FixedVa
from models.payments import Payment, PaymentState
from models.reviews import ReviewItem, ReviewKind

SMALLEST_CREDIT_IDR = 1_000
_UNPAID = (DepositState.ISSUING, DepositState.FAILED, DepositState.WAITING)
_ITS_ITEMS = select(ReviewItem.id).where(ReviewItem.payment_id == Payment.id)
_IS_WRONG_REMEDY = (ReviewItem.kind == ReviewKind.WRONG_REMEDY) & ReviewItem.resolved_at.is_(None)
_STATES = select(
    Payment.payment_id,
    Payment.state,
    Payment.amount_idr,
    Payment.refunded_idr,
    _ITS_ITEMS.where(write_offs.IS_WRITTEN_OFF, ReviewItem.kind == ReviewKind.MISSING_AT_PROVIDER).exists(),
    _ITS_ITEMS.where(write_offs.IS_WRITTEN_OFF, ReviewItem.kind == ReviewKind.AMOUNT_DIFFERS).exists(),
    _ITS_ITEMS.where(_IS_WRONG_REMEDY).exists(),
).where(Payment.provider == bindparam("provider"), is_among(Payment.payment_id, "payment_ids"))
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


class Known(NamedTuple):
    """What Kasir has recorded about a payment."""

    state: PaymentState
    amount_idr: int
    refunded_idr: int
    is_written_off: bool  # as missing at the provider
    is_written_down: bool  # to another amount that the provider gave
    awaits_undoing: bool

    @property
    def is_gone(self) -> bool:
        """Return True if the books say that the provider does not have the payment."""
        return self.state is PaymentState.REVERSED or self.is_written_off

    def is_contradicted_by(self, reported: ProviderPayment) -> bool:
        """Return True if the provider shows money that Kasir has reversed or written off."""
        return not reported.reversed and (
            self.is_gone or (self.is_written_down and reported.amount_idr == self.amount_idr)
        )

    def is_behind(self, reported: ProviderPayment) -> bool:
        """Return True if the provider shows a reversal, refund or contradiction that Kasir has not recorded."""
        is_reversed = self.state is PaymentState.REVERSED
        if reported.reversed:
            return not is_reversed or self.awaits_undoing
        has_new_refund = not is_reversed and (
            reported.refunded_idr is None or reported.refunded_idr > self.refunded_idr
        )
        return has_new_refund or (self.is_contradicted_by(reported) and not self.awaits_undoing)


def recorded_states(provider: str, payment_ids: Iterable[str]) -> dict[str, Known]:
    """Return what Kasir has recorded about these payments, by payment id. Unknown ids are left out."""
    return {row[0]: Known(*row[1:]) for row in run(_STATES, provider=provider, payment_ids=list(payment_ids))}


def _news_among(provider: str, reported_payments: Iterable[ProviderPayment]) -> list[ProviderPayment]:
    """Return the payments that are new, or that differ from Kasir's record. Skip those made before the cut-over."""
    by_id = {
        reported.payment_id: reported for reported in sorted(reported_payments, key=lambda r: (r.reversed, r.paid_at))
    }
    known = recorded_states(provider, by_id)
    unknown = [
        _under_our_reference(provider, reported) for reported in by_id.values() if reported.payment_id not in known
    ]
    by_id |= {reported.payment_id: reported for reported in unknown}
    for payment_id in cut_over.previous_systems(unknown):
        del by_id[payment_id]
    return [reported for key, reported in by_id.items() if key not in known or known[key].is_behind(reported)]


def _under_our_reference(provider: str, reported: ProviderPayment) -> ProviderPayment:
    """Midtrans may give its own id of the order where Kasir's reference should be."""
    if len(reported.reference) != REFERENCE_LENGTH:
        for model in (Deposit, FixedVa):
            its_order = select(model.reference).filter_by(provider=provider, order_id=reported.reference)
            if reference := db.session.scalar(its_order):
                return replace(reported, reference=reference)
    return reported


def record(provider: str, reported_payments: Iterable[ProviderPayment]) -> Recorded:
    """Book what is new in these payments. Safe to repeat and to race. Call it outside a transaction."""
    with transaction():
        news = _news_among(provider, reported_payments)
    return Recorded(news, together_or_alone(partial(_record, provider), news))


def _record(provider: str, reported_payments: Sequence[ProviderPayment]) -> None:
    paid_to = {reported.reference for reported in reported_payments}
    with transaction():
        _lock_owners(paid_to)
        known = recorded_states(provider, [reported.payment_id for reported in reported_payments])
        orders = _orders(paid_to)
        market = Market(reported.paid_at for reported in reported_payments)
        for reported in reported_payments:
            order = orders.get(reported.reference)
            if reported.payment_id in known:
                _update(provider, reported)
            elif not (isinstance(order, FixedVa) and order.counts_from and reported.paid_at < order.counts_from):
                payment = suspense.receive(provider, reported, order.customer_id if order else None)
                if reported.reversed:
                    suspense.reverse_by_provider(payment)
                    continue
                place_or_review(payment, order, market)
                if reported.refunded_idr != 0:
                    partial_refunds.catch_up(payment, reported.refunded_idr)


def _update(provider: str, reported: ProviderPayment) -> None:
    """Bring a recorded payment to the provider's state. Only staff can undo a reversal or a write-off."""
    payment = lock_where(Payment, Payment.provider == provider, Payment.payment_id == reported.payment_id)
    known = recorded_states(provider, [reported.payment_id])[reported.payment_id]
    its_items = ReviewItem.payment_id == payment.id
    if reported.reversed:
        suspense.reverse_by_provider(payment)
        review_items.close(its_items, _IS_WRONG_REMEDY, resolution="gone")
        return
    if known.is_contradicted_by(reported) and not known.awaits_undoing:
        earlier = db.session.scalar(select(func.count()).where(its_items))
        review_items.open_item(
            ReviewKind.WRONG_REMEDY,
            f"{payment.key}#{earlier}",
            customer_id=payment.customer_id,
            reference=payment.reference,
            payment_id=payment.id,
            amount_idr=reported.amount_idr - (reported.refunded_idr or 0),
            why="reversed" if payment.state is PaymentState.REVERSED else "written_off",
            is_partly_refunded=reported.refunded_idr != payment.refunded_idr,
        )
    if payment.state is not PaymentState.REVERSED:
        partial_refunds.catch_up(payment, reported.refunded_idr)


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
    """Credit a payment in suspense to its order, or open a review item that says why it cannot be credited."""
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
    if isinstance(order, Deposit) and order.state in _UNPAID:
        order.payment, order.paid_at = payment, payment.paid_at
        audit.move(order, DepositState.REVIEW, kind=kind)
    else:
        events.payment_held(payment, order)
    review_items.open_for_payment(kind, payment, **evidence)
    outbox.queue(order.customer_id, "payment_in_review", reference=order.reference, amount_idr=payment.amount_idr)
