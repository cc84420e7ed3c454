"""Differences between a provider's records and the ledger."""

from decimal import Decimal

from sqlalchemy import func, select

from cashier.core.money import rupiah
from cashier.db.queries import any_row
from cashier.ledger import entries
from models.base import db
from models.ledger import Book, Entry
from models.payments import Payment, PaymentState
from models.reviews import ReviewItem
from models.reviews import ReviewKind as Kind
from models.withdrawals import Withdrawal, WithdrawalState


def payment_of(item: ReviewItem) -> Payment | None:
    its_key = {"provider": item.evidence.get("provider"), "payment_id": item.evidence.get("payment_id")}
    return item.payment or db.session.scalar(select(Payment).filter_by(**its_key))


def withdrawal_of(item: ReviewItem) -> Withdrawal | None:
    return db.session.scalar(select(Withdrawal).filter_by(reference=item.reference))


def _is_booked_since(item: ReviewItem) -> bool:
    """Return True if the difference was booked in another way while the item waited."""
    if item.kind in (Kind.UNKNOWN_PAYOUT, Kind.PAID_AFTER_REFUND):
        same_payout = ReviewItem.evidence.contains({"payout_id": item.evidence.get("payout_id")})
        others = (
            ReviewItem.reference == item.reference,
            ReviewItem.kind.in_((Kind.UNKNOWN_PAYOUT, Kind.PAID_AFTER_REFUND)),
        )
        return any_row(*others, same_payout, ReviewItem.resolution == "written_off")
    if "payout_id" in item.evidence:
        withdrawal = withdrawal_of(item)
        is_its_payout = withdrawal is not None and withdrawal.payout_id == item.evidence["payout_id"]
        return bool(
            withdrawal and is_its_payout and withdrawal.state in (WithdrawalState.FAILED, WithdrawalState.RETURNED)
        )
    # an item about a fee or an unexplained line still applies after its payment is reversed
    payment = None if "why" in item.evidence else payment_of(item)
    return payment is not None and payment.state is PaymentState.REVERSED


def shortfall_idr(item: ReviewItem) -> Decimal:
    """Return how much less the provider holds than the ledger says, or zero if the item has no such figure."""
    if _is_booked_since(item):
        return Decimal(0)
    reported, expected = (Decimal(item.evidence.get(key) or 0) for key in ("amount_idr", "expected_idr"))
    inward = -1 if "payout_id" in item.evidence else 1
    match item.kind:
        case Kind.AMOUNT_DIFFERS:
            return inward * (expected - reported)
        case Kind.MISSING_AT_PROVIDER:
            return Decimal(item.payment.remaining_idr) if item.payment else inward * (expected or reported)
        case Kind.UNKNOWN_PAYOUT:
            return reported
        case Kind.PAID_AFTER_REFUND if withdrawal := withdrawal_of(item):
            return reported or Decimal(withdrawal.amount_idr or 0)
        case Kind.UNEXPLAINED_LINE:
            return -reported
    return Decimal(0)


def charges_booked_idr(item: ReviewItem) -> Decimal:
    """Return the fee and VAT that a report's row brought, though the provider did not confirm its payment."""
    if item.kind is not Kind.MISSING_IN_KASIR or item.evidence.get("reversed"):
        return Decimal(0)
    its_own = Entry.cause == f"{item.evidence.get('provider')}:{item.evidence.get('payment_id')}"
    charged = select(func.sum(Entry.amount)).where(its_own, Entry.debit.in_((Book.PROVIDER_FEES, Book.VAT)))
    return db.session.scalar(charged) or Decimal(0)


def write_off(item: ReviewItem, reference: str) -> None:
    withdrawal = withdrawal_of(item)
    provider = item.evidence.get("provider") or (withdrawal.provider if withdrawal else None)
    entries.post(
        reference, "written_off", rupiah(shortfall_idr(item)), Book.WRITE_OFFS, Book.PROVIDER, provider=provider
    )
