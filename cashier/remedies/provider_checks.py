"""Asking the provider before a remedy, because a report may be incomplete, edited or out of date.

Each function runs outside a transaction. Anything new in the provider's answer is recorded first.
"""

from contextlib import suppress
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.db.transactions import transaction
from cashier.deposits import payments
from cashier.gateways.provider import (
    Gateway,
    PayoutStatus,
    ProviderError,
    ProviderPayment,
    ProviderPayout,
    ProviderRefused,
)
from cashier.providers.routing import gateways
from cashier.remedies import differences
from cashier.withdrawals import payout_calls, payout_status
from models.base import db
from models.reviews import ReviewItem
from models.withdrawals import Withdrawal

Answer = ProviderPayment | ProviderPayout | None


def refresh_payment(item: ReviewItem) -> None:
    """Record any reversal or refund of a payment in suspense, before staff use it. A provider's outage is ignored."""
    if item.payment and (gateway := gateways().get(item.payment.provider)):
        with suppress(ProviderError):
            _read_payment(gateway, item.payment.payment_id)


def require_missing(item: ReviewItem) -> None:
    answer = _ask(item)
    if answer is not None and not _has_moved_money(answer):
        message = _(
            "%(provider)s has taken this transaction back, and Kasir has now booked that. Close the item as explained.",
            provider=_label(item),
        )
        raise Refused(message, status=409)
    if answer is not None:
        message = _(
            "%(provider)s confirms this transaction, so only the report lacks it. "
            "Upload a complete report, or close the item as explained.",
            provider=_label(item),
        )
        raise Refused(message, status=409)


def require_not_missing(item: ReviewItem) -> None:
    if _can_ask(item) and differences.shortfall_idr(item) and _ask(item) is None:
        message = _(
            "%(provider)s does not have this transaction, so closing the item would leave the books wrong. "
            "Choose a remedy that books the difference.",
            provider=_label(item),
        )
        raise Refused(message, status=409)


def require_reported_amount(item: ReviewItem) -> None:
    if _is_about_the_amount(item) and not _has_reported_amount(item):
        message = _(
            "%(provider)s does not confirm the report's amount. Check the file, and close the item as explained.",
            provider=_label(item),
        )
        raise Refused(message, status=409)


def require_not_reported_amount(item: ReviewItem) -> None:
    if _is_about_the_amount(item) and _can_ask(item) and differences.shortfall_idr(item) and _has_reported_amount(item):
        message = _(
            "%(provider)s confirms the amount of %(amount)s, so closing the item would leave the books wrong. "
            "Write the difference off.",
            provider=_label(item),
            amount=rupiah(Decimal(item.evidence["amount_idr"])),
        )
        raise Refused(message, status=409)


def require_not_followed(item: ReviewItem) -> None:
    """Refuse to write off a returned payout that Kasir will book by itself if the provider confirms the return."""
    withdrawal = differences.withdrawal_of(item)
    if withdrawal and withdrawal.payout_id == item.evidence.get("payout_id", "") and _ask(item) is not None:
        message = _(
            "%(provider)s knows this payout, and Kasir refunds the customer if it came back. "
            "Close the item as explained.",
            provider=_label(item),
        )
        raise Refused(message, status=409)


def require_confirmed(item: ReviewItem) -> Answer:
    answer = _ask(item)
    if not _has_moved_money(answer):
        message = _("%(provider)s no longer confirms this transaction, so nothing was undone.", provider=_label(item))
        raise Refused(message, status=409)
    return answer


def require_not_confirmed(item: ReviewItem) -> None:
    if _can_ask(item) and _has_moved_money(_ask(item)):
        message = _(
            "%(provider)s still confirms this transaction, so closing the item would leave the books wrong.",
            provider=_label(item),
        )
        raise Refused(message, status=409)


def _has_moved_money(answer: Answer) -> bool:
    if isinstance(answer, ProviderPayout):
        return answer.status not in (PayoutStatus.FAILED, PayoutStatus.UNFUNDED, PayoutStatus.RETURNED)
    return answer is not None and not answer.reversed


def _is_about_the_amount(item: ReviewItem) -> bool:
    """Return True if the item is about a transaction's amount, which the provider's API gives.

    Fees are only in reports.
    """
    return "why" not in item.evidence and "amount_idr" in item.evidence


def _has_reported_amount(item: ReviewItem) -> bool:
    answer = _ask(item)
    return answer is not None and answer.amount_idr == Decimal(item.evidence["amount_idr"])


def _provider(item: ReviewItem) -> str:
    return item.payment.provider if item.payment else str(item.evidence.get("provider"))


def _label(item: ReviewItem) -> str:
    return _provider(item).title()


def _can_ask(item: ReviewItem) -> bool:
    return _provider(item) in gateways()


def _ask(item: ReviewItem) -> Answer:
    """Return the item's payment or payout as the provider has it now, or None if the provider has none."""
    if not _can_ask(item):
        raise Refused(_("%(provider)s is not set up here, so Kasir cannot ask it.", provider=_label(item)), status=409)
    gateway = gateways()[_provider(item)]
    try:
        if payout_id := item.evidence.get("payout_id"):
            return _read_payout(gateway, payout_id)
        return _read_payment(gateway, item.payment.payment_id if item.payment else item.evidence["payment_id"])
    except ProviderError:
        message = _("%(provider)s did not answer, so nothing was changed. Try again soon.", provider=gateway.label)
        raise Refused(message, status=409) from None


def _read_payout(gateway: Gateway, payout_id: str) -> ProviderPayout | None:
    with transaction():
        withdrawal = db.session.scalar(select(Withdrawal).filter_by(provider=gateway.name, payout_id=payout_id))
        seen = withdrawal and payout_calls.snapshot(withdrawal)
    try:
        answer = gateway.get_payout(payout_id)
    except ProviderRefused:
        return None
    return payout_status.apply(seen, answer) if seen else answer


def _read_payment(gateway: Gateway, payment_id: str) -> ProviderPayment | None:
    payment = gateway.get_payment(payment_id)
    if payment:
        payments.record(gateway.name, [payment])
    return payment
