"""Differences between a provider's records and the ledger."""

from decimal import Decimal

from sqlalchemy import select

from cashier import ledger
from cashier.money import rupiah
from models.base import db
from models.ledger import Book
from models.payments import Payment
from models.reviews import ReviewItem
from models.reviews import ReviewKind as Kind
from models.withdrawals import Withdrawal


def payment_of(item: ReviewItem) -> Payment | None:
    its_key = {"provider": item.evidence.get("provider"), "payment_id": item.evidence.get("payment_id")}
    return item.payment or db.session.scalar(select(Payment).filter_by(**its_key))


def _withdrawal_of(item: ReviewItem) -> Withdrawal | None:
    return db.session.scalar(select(Withdrawal).filter_by(reference=item.reference))


def shortfall_idr(item: ReviewItem) -> Decimal:
    """How much less the provider holds than the ledger says. Zero when the item puts no figure on it."""
    reported, expected = (Decimal(item.evidence.get(key) or 0) for key in ("amount_idr", "expected_idr"))
    inward = -1 if "payout_id" in item.evidence else 1
    match item.kind:
        case Kind.AMOUNT_DIFFERS:
            return inward * (expected - reported)
        case Kind.MISSING_AT_PROVIDER:
            return inward * (expected or reported)
        case Kind.UNKNOWN_PAYOUT:
            return reported
        case Kind.PAID_AFTER_REFUND if withdrawal := _withdrawal_of(item):
            return Decimal(withdrawal.amount_idr or 0)
        case Kind.UNEXPLAINED_LINE:
            return -reported
    return Decimal(0)


def write_off(item: ReviewItem, reference: str) -> None:
    withdrawal = _withdrawal_of(item)
    provider = item.evidence.get("provider") or (withdrawal.provider if withdrawal else None)
    ledger.post(
        reference, "written_off", rupiah(shortfall_idr(item)), Book.WRITE_OFFS, Book.PROVIDER, provider=provider
    )
