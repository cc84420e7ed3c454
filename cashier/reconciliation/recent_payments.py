"""The payment poll. It reads a provider's recent payments, so a lost webhook or a silent reversal costs a minute."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import exists, func, select

from cashier.controls import review_items
from cashier.db.transactions import is_in, transaction
from cashier.deposits import cut_over, listed_payments
from cashier.deposits.payments import record
from cashier.gateways.provider import ListedPayment, ProviderPayment, ProviderRefused
from cashier.providers.routing import gateways, set_status
from cashier.reconciliation import runs
from models.base import db
from models.payments import Payment
from models.providers import OrderWatch, ProviderStatus
from models.reconciliation import PaymentRow, Run, RunKind
from models.reviews import ReviewItem, ReviewKind

OVERLAP = timedelta(minutes=5)  # for a list that lags, and for drift between clocks
ORDER_BATCH = 20


def start_if_idle(provider: str) -> None:
    with transaction():
        runs.start_if_idle(RunKind.PAYMENT_POLL, provider, goes_on_from(provider))


def goes_on_from(provider: str) -> datetime:
    status = db.session.get(ProviderStatus, provider)
    return (status.polled_until if status and status.polled_until else runs.first_movement_at()) - OVERLAP


def step(run: Run) -> bool:
    """Process one page of payments. The cursor is stored, so a long catch-up survives rate limits and restarts."""
    try:
        page = gateways()[run.subject].list_payments(run.since, run.until, run.progress.get("cursor"))
    except ProviderRefused:
        with transaction():
            runs.note(run, cursor=None)  # the cursor may have expired
        raise
    _record_rows(run, page.payments)
    with transaction():
        for row in page.unreadable:
            runs.open_item(
                run, ReviewKind.UNEXPLAINED_LINE, f"{run.subject}:{row}", {"provider": run.subject, "row": row}
            )
        runs.note(run, checked=len(page.payments), cursor=page.cursor)
        if page.cursor is None:
            set_status(run.subject, polled_until=run.until)
    return page.cursor is None


def _record_rows(run: Run, rows: Sequence[ListedPayment]) -> None:
    """Record the payments behind list rows. A row for which the provider has no payment opens a review item."""
    confirmed: list[ProviderPayment] = []
    unconfirmed: list[ListedPayment] = []
    try:
        for row, payment in listed_payments.identify(gateways()[run.subject], rows):
            if payment:
                confirmed.append(payment)
            else:
                unconfirmed.append(row)
    finally:  # a rate limit must not waste the calls that were made
        record_all(run, confirmed)
    if unconfirmed:
        with transaction():
            not_ours = cut_over.previous_systems([row.as_payment() for row in unconfirmed])
            for row in unconfirmed:
                if row.payment_id not in not_ours:
                    open_missing_item(run, row.payment_id, row.reference, row.amount_idr, row_id=row.row_id)


def step_through_orders(run: Run) -> bool:
    """Poll a provider that has no list, by asking about every order that could have been paid in the run's period."""
    could_be_paid = OrderWatch.reusable | OrderWatch.closes_at.is_(None) | (OrderWatch.closes_at >= run.since)
    remaining = (
        select(OrderWatch.id, OrderWatch.reference)
        .where(OrderWatch.provider == run.subject, OrderWatch.due_at.is_not(None), could_be_paid)
        .where(OrderWatch.id > run.progress.get("after", 0))
    )
    with transaction():
        orders = db.session.execute(remaining.order_by(OrderWatch.id).limit(ORDER_BATCH)).all()
    for order in orders:
        record_all(run, gateways()[run.subject].order_payments(order.reference))
        with transaction():
            runs.note(run, checked=1, after=order.id)
    return len(orders) < ORDER_BATCH


def record_all(run: Run, reported_payments: Sequence[ProviderPayment]) -> None:
    """Record the payments. A payment that cannot be recorded opens a review item, and does not block the others."""
    recorded = record(run.subject, reported_payments)
    if not recorded.news:
        return
    with transaction():
        for reported in recorded.failed:
            open_missing_item(
                run, reported.payment_id, reported.reference, reported.amount_idr, reversed=reported.reversed
            )
        are_news = is_in(Payment.payment_id, [reported.payment_id for reported in recorded.news])
        reopened = select(ReviewItem.id).filter_by(kind=ReviewKind.WRONG_REMEDY, resolved_at=None)
        item_ids = db.session.scalars(reopened.join(Payment).where(Payment.provider == run.subject, are_news)).all()
        for item_id in item_ids:
            runs.list_finding(run, item_id, is_new=True)
        runs.note(run, repaired=max(0, len(recorded.news) - len(recorded.failed) - len(item_ids)))


def open_missing_item(run: Run, payment_id: str, reference: str, amount_idr: object, **evidence: object) -> None:
    cause = f"{run.subject}:{payment_id}{'#reversed' if evidence.get('reversed') else ''}"
    evidence |= {"provider": run.subject, "payment_id": payment_id, "amount_idr": amount_idr}
    runs.open_item(run, ReviewKind.MISSING_IN_KASIR, cause, evidence, reference=reference or None)


def close_recorded() -> None:
    evidence = ReviewItem.evidence
    true_id = (
        select(PaymentRow.payment_id)
        .correlate(ReviewItem)
        .where(
            PaymentRow.provider == evidence["provider"].astext,
            PaymentRow.row_id == func.coalesce(evidence["row_id"].astext, evidence["payment_id"].astext),
        )
    )
    is_recorded = exists().where(
        Payment.provider == evidence["provider"].astext,
        Payment.payment_id == func.coalesce(true_id.scalar_subquery(), evidence["payment_id"].astext),
        (Payment.state == "reversed") | ~ReviewItem.cause.endswith("#reversed"),
    )
    review_items.close(ReviewItem.kind == ReviewKind.MISSING_IN_KASIR, is_recorded, resolution=review_items.GONE)
