"""Asking the provider about each difference in a settlement report. Only the provider's answer moves money."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from sqlalchemy import delete, select, text

from cashier.controls import review_items
from cashier.db.transactions import transaction
from cashier.deposits import write_offs
from cashier.gateways.provider import (
    Gateway,
    PayoutStatus,
    ProviderBusy,
    ProviderError,
    ProviderPayment,
    ProviderPayout,
    ProviderRefused,
    SettlementKind,
    SettlementLine,
)
from cashier.providers.routing import gateways
from cashier.reconciliation import charges, comparing, payouts, recent_payments, report_files, runs
from cashier.withdrawals import payout_status
from models.base import db
from models.payments import Payment
from models.reconciliation import Difference, Question, Run
from models.reviews import ReviewItem, ReviewKind
from models.withdrawals import Withdrawal

BATCH = 20
_PAYOUT_QUESTIONS = (
    Question.PAYOUT,
    Question.RETURN,
    Question.OMITTED_PAYOUT,
    Question.UNREPORTED_PAYOUT,
    Question.DISPUTED_PAYOUT,
)


def step(run: Run) -> bool:
    with transaction():
        its_own = select(Difference).filter_by(run_id=run.id).order_by(Difference.position).limit(BATCH)
        later = its_own.where(Difference.position > run.progress.get("after", 0))
        batch = db.session.scalars(later).all() or db.session.scalars(its_own).all()
        for difference in batch:
            db.session.expunge(difference)
    for difference in batch:
        try:
            _ANSWER[difference.question](run, gateways()[run.subject], difference)
        except ProviderBusy:
            raise
        except ProviderError:
            with transaction():
                runs.note(run, after=difference.position)  # it goes to the back of the queue
            raise
        with transaction():
            db.session.execute(delete(Difference).filter_by(run_id=run.id, position=difference.position))
            runs.note(run)
    return not batch


def _payment(run: Run, gateway: Gateway, line: Difference) -> None:
    if line.expected_idr is not None:
        _open_item(run, ReviewKind.AMOUNT_DIFFERS, line)
    elif not (reported := _read_payment(run, gateway, line)):
        with transaction():
            recent_payments.open_missing_item(
                run, _id_of(line), line.reference, _plain(line.amount_idr), row=line.row_number
            )
    elif reported.amount_idr != line.amount_idr:
        line.subject_id, line.expected_idr = reported.payment_id, Decimal(reported.amount_idr)
        _open_item(run, ReviewKind.AMOUNT_DIFFERS, line)


def _reversal(run: Run, gateway: Gateway, line: Difference) -> None:
    reported = _read_payment(run, gateway, line)
    # A payment that neither Kasir nor the provider knows gets its own review item.
    if not (reported.reversed or reported.refunded_idr != 0 if reported else line.expected_idr is None):
        with transaction():
            amount_idr = _plain(line.amount_idr)
            recent_payments.open_missing_item(
                run, _id_of(line), line.reference, amount_idr, row=line.row_number, reversed=True
            )


def _disputed_payment(run: Run, gateway: Gateway, line: Difference) -> None:
    """Ask about a reported payment that Kasir has as gone or missing.

    If the provider has it after all, recording that answer opens an item about the wrong remedy.
    """
    reported = _read_payment(run, gateway, line)
    with transaction():
        _update_disputing_items(run, line, is_confirmed=reported is not None)


def _disputed_payout(run: Run, gateway: Gateway, line: Difference) -> None:
    reported = _read_payout(run, gateway, line)
    with transaction():
        about = {"provider": run.subject, "payout_id": line.subject_id}
        written_off = select(ReviewItem).where(write_offs.IS_WRITTEN_OFF, ReviewItem.evidence.contains(about))
        for item in db.session.scalars(written_off).all():
            if reported and item.evidence.get("expected_idr") in (None, reported.amount_idr):
                evidence = {
                    **about,
                    "amount_idr": reported.amount_idr,
                    "why": "written_off",
                    "written_off_item": item.id,
                }
                whose = {"reference": item.reference, "customer_id": item.customer_id}
                runs.open_item(run, ReviewKind.WRONG_REMEDY, f"{item.cause}#{item.resolved_at}", evidence, **whose)
        _update_disputing_items(run, line, is_confirmed=reported is not None)


def _update_disputing_items(run: Run, line: Difference, *, is_confirmed: bool) -> None:
    """Close the item that said this row was missing, if the provider confirms it. List the items that stay open."""
    is_missing = (ReviewItem.kind == ReviewKind.MISSING_AT_PROVIDER) & (
        ReviewItem.cause == f"{run.subject}:{line.subject_id}"
    )
    if is_confirmed:
        review_items.close(is_missing, resolution=review_items.GONE)
    its_payment = select(Payment.id).filter_by(provider=run.subject, payment_id=line.subject_id)
    is_wrong = (ReviewItem.kind == ReviewKind.WRONG_REMEDY) & ReviewItem.payment_id.in_(its_payment)
    for item_id in db.session.scalars(select(ReviewItem.id).filter_by(resolved_at=None).where(is_missing | is_wrong)):
        runs.list_finding(run, item_id, is_new=False)


def _read_payment(run: Run, gateway: Gateway, line: Difference) -> ProviderPayment | None:
    """Read a line's payment from the provider, record it, and return it."""
    found: list[ProviderPayment] = []
    with suppress(ProviderRefused):
        if not line.subject_id:
            found = gateway.order_payments(line.reference)
        elif reported := gateway.get_payment(line.subject_id):
            found = [reported]
    recent_payments.record_all(run, found)
    if line.fee_idr and found and run.may_book:
        with transaction():
            payment, fee = (
                SettlementLine(0, kind, "", line.reference, amount_idr, line.at)
                for kind, amount_idr in ((SettlementKind.PAYMENT, line.amount_idr), (SettlementKind.FEE, line.fee_idr))
            )
            report_files.stage([payment, fee])
            db.session.execute(text(comparing.IDENTIFY_PAYMENTS), {"provider": run.subject})
            charges.book(run.subject)
    return min(found, key=lambda one: (one.amount_idr != line.amount_idr, abs(one.paid_at - line.at)), default=None)


def _payout(run: Run, gateway: Gateway, line: Difference) -> None:
    if line.expected_idr is None:
        with transaction():
            payouts.open_item_if_unknown(run, line.reference, line.subject_id, _plain(line.amount_idr), line.row_number)
    elif line.expected_idr != line.amount_idr:
        _open_item(run, ReviewKind.AMOUNT_DIFFERS, line)
    else:
        _read_payout(run, gateway, line)


def _return(run: Run, gateway: Gateway, line: Difference) -> None:
    if line.expected_idr is None:  # the return of a payout whose id Kasir does not have
        with transaction():
            is_unexplained = not payouts.is_followed(run, line.reference, line.subject_id)
    else:
        reported = _read_payout(run, gateway, line)
        is_unexplained = reported is None or reported.status is PayoutStatus.PAID
    if is_unexplained:
        _open_item(run, ReviewKind.UNEXPLAINED_LINE, line, "#returned")


def _read_payout(run: Run, gateway: Gateway, line: Difference) -> ProviderPayout | None:
    """Read a payout, and act on its status."""
    with transaction():
        seen = db.session.scalar(select(Withdrawal).filter_by(provider=run.subject, payout_id=line.subject_id))
        if seen is None:  # it has failed for lack of funds since the comparison, and is watched as an ended attempt
            return ProviderPayout(line.subject_id, PayoutStatus.UNFUNDED, int(line.amount_idr))
        db.session.expunge(seen)
    try:
        reported = gateway.get_payout(line.subject_id)
    except ProviderRefused:
        return None
    payout_status.apply(seen, reported)
    with transaction():
        runs.note(run, repaired=int(db.session.get_one(Withdrawal, seen.id).state is not seen.state))
    return reported


def _unreported(run: Run, gateway: Gateway, line: Difference) -> None:
    read = _read_payout if line.question in _PAYOUT_QUESTIONS else _read_payment
    if read(run, gateway, line) is None:
        _omitted(run, gateway, line)


def _omitted(run: Run, _gateway: Gateway, line: Difference) -> None:
    _open_item(run, ReviewKind.MISSING_AT_PROVIDER, line)


def _charge(run: Run, _gateway: Gateway, line: Difference) -> None:
    _open_item(run, ReviewKind.AMOUNT_DIFFERS, line, "#charge")


def _other(run: Run, _gateway: Gateway, line: Difference) -> None:
    _open_item(run, ReviewKind.UNEXPLAINED_LINE, line, "#out" if line.amount_idr < 0 else "#in")


def _open_item(run: Run, kind: ReviewKind, line: Difference, occasion: str = "") -> None:
    evidence: dict[str, Any] = {
        "provider": run.subject,
        "payout_id" if line.question in _PAYOUT_QUESTIONS else "payment_id": line.subject_id,
        "amount_idr": _plain(line.amount_idr),
        "expected_idr": None if line.expected_idr is None else _plain(line.expected_idr),
        "row": line.row_number,
        "why": occasion.removeprefix("#") or None,
    }
    with transaction():
        its_payment = select(Payment).filter_by(provider=run.subject, payment_id=line.subject_id)
        its_withdrawal = select(Withdrawal).filter_by(provider=run.subject, payout_id=line.subject_id)
        ours = db.session.scalar(its_payment) or db.session.scalar(its_withdrawal)
        runs.open_item(
            run,
            kind,
            f"{run.subject}:{line.subject_id}{occasion}",
            {name: value for name, value in evidence.items() if value is not None},
            reference=ours.reference if ours else line.reference or None,
            customer_id=ours.customer_id if ours else None,
            payment_id=ours.id if isinstance(ours, Payment) else None,
        )


def _id_of(line: Difference) -> str:
    return line.subject_id or f"{line.reference} {line.at:%Y-%m-%d %H:%M}"


def _plain(amount_idr: Decimal) -> int | Decimal:
    return int(amount_idr) if amount_idr == int(amount_idr) else amount_idr.normalize()


_ANSWER: dict[Question, Callable[[Run, Gateway, Difference], None]] = {
    Question.PAYMENT: _payment,
    Question.REVERSAL: _reversal,
    Question.DISPUTED_PAYMENT: _disputed_payment,
    Question.DISPUTED_PAYOUT: _disputed_payout,
    Question.PAYOUT: _payout,
    Question.RETURN: _return,
    Question.OMITTED_PAYMENT: _omitted,
    Question.OMITTED_PAYOUT: _omitted,
    Question.UNREPORTED_PAYMENT: _unreported,
    Question.UNREPORTED_PAYOUT: _unreported,
    Question.CHARGE: _charge,
    Question.OTHER: _other,
}
