"""Deciding which payment a row of a provider's transaction list is.

A row's id and reference can differ from its payment's. So a row is believed only where it agrees with a webhook, or
with a payment that Kasir has. For any other row, the payment itself is read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import exists, func, select
from sqlalchemy.dialects.postgresql import insert

from cashier.db.transactions import is_in, transaction
from cashier.deposits.payments import recorded_states
from cashier.gateways.provider import Gateway, ListedPayment, ProviderPayment
from models.base import db
from models.payments import Payment
from models.providers import ProviderEvent
from models.reconciliation import PaymentRow

NEARBY = timedelta(minutes=10)  # how far a row's time may be from its payment's
MOST_CANDIDATES = 10  # each costs a call


def agrees_with(row: ListedPayment, event: ProviderEvent) -> bool:
    """Return True if the webhook says "paid" for the same payment id and reference as the row."""
    return event.says_paid and (event.subject_id, event.reference) == (row.payment_id, row.reference)


def identify(gateway: Gateway, rows: Sequence[ListedPayment]) -> Iterator[tuple[ListedPayment, ProviderPayment | None]]:
    """Yield each row with its payment, or with None if the provider shows no such payment. Not in a transaction."""
    with transaction():
        stored = select(PaymentRow.row_id, PaymentRow.payment_id).filter_by(provider=gateway.name)
        true_ids = dict(db.session.execute(stored.where(is_in(PaymentRow.row_id, [row.row_id for row in rows]))).all())
        rows = [replace(row, payment_id=true_ids.get(row.row_id, row.payment_id)) for row in rows]
        known = recorded_states(gateway.name, [row.payment_id for row in rows])
        events = _webhooks_about(gateway.name, [row for row in rows if row.payment_id not in known])
        is_believed = [
            known[row.payment_id].amount_idr == row.amount_idr
            if row.payment_id in known
            else any(agrees_with(row, event) for event in events)
            for row in rows
        ]
    for row, believed in zip(rows, is_believed, strict=True):
        yield row, row.as_payment() if believed else _read(gateway, row)


def _webhooks_about(provider: str, rows: Sequence[ListedPayment]) -> Sequence[ProviderEvent]:
    about_them = (
        is_in(ProviderEvent.reference, [row.reference for row in rows]),
        is_in(ProviderEvent.subject_id, [row.payment_id for row in rows]),
    )
    return (
        db.session.scalars(select(ProviderEvent).filter_by(provider=provider).where(*about_them)).all() if rows else ()
    )


def _read(gateway: Gateway, row: ListedPayment) -> ProviderPayment | None:
    """Read the row's payment. If it has another id, remember that, so that no other row can stand for it."""
    for payment in gateway.payments_behind(row, _candidates(gateway.name, row)):
        if payment.payment_id == row.payment_id:
            return payment
        with transaction():
            link = {"provider": gateway.name, "row_id": row.row_id, "payment_id": payment.payment_id}
            db.session.execute(insert(PaymentRow).values(**link).on_conflict_do_nothing())
            if db.session.scalar(select(PaymentRow.row_id).filter_by(**link)):
                return payment
    return None


def _candidates(provider: str, row: ListedPayment) -> Iterator[str]:
    """Yield the ids of recorded payments that could be this row, the likeliest first."""
    has_its_row = exists().where(PaymentRow.provider == provider, PaymentRow.payment_id == Payment.payment_id)
    alike = select(Payment.payment_id).filter_by(provider=provider, amount_idr=row.amount_idr)
    alike = alike.where(Payment.paid_at.between(row.paid_at - NEARBY, row.paid_at + NEARBY), ~has_its_row)
    distance = func.abs(func.extract("epoch", Payment.paid_at - row.paid_at))
    with transaction():
        ids = db.session.scalars(
            alike.order_by(Payment.reference != row.reference, distance).limit(MOST_CANDIDATES)
        ).all()
    yield from ids
