"""Which remedies each kind of review item offers. A kind with no row in the table can be closed as explained."""

from collections.abc import Callable
from enum import StrEnum, auto

from cashier.accounts.reviews import KINDS as ACCOUNT_KINDS
from cashier.deposits import debts
from cashier.deposits.suspense import SUSPENSE_KINDS
from cashier.remedies import deals, differences, lost_logins, placing, returns
from models.operations import OperationState
from models.payments import PaymentState
from models.reviews import LINE_KINDS, ReviewItem
from models.reviews import ReviewKind as Kind


class Remedy(StrEnum):
    CREDIT = auto()
    PLACE = auto()
    REFUND = auto()
    RETRY = auto()
    ATTACH = auto()
    GIVE_UP_LOGIN = auto()
    CORRECT = auto()
    REDIRECT = auto()
    PAID = auto()
    NOT_PAID = auto()
    NEVER_RECEIVED = auto()
    WRITE_OFF = auto()
    UNDO = auto()
    DISMISS = auto()


PAYOUT_DECISIONS = (Remedy.PAID, Remedy.NOT_PAID)
DEAL_KINDS = (Kind.DUPLICATE_DEAL, Kind.MISSING_DEAL, Kind.STRAY_DEAL)


def offered(item: ReviewItem) -> list[Remedy]:
    """Return the remedies that apply to the item now, the most usual first."""
    return [] if item.resolved_at else _OFFERS.get(item.kind, _for_difference)(item)


def _for_suspense(item: ReviewItem) -> list[Remedy]:
    if item.payment and placing.has_left_its_statement(item.payment):
        return []  # until its line reappears, or two people reverse the line
    was_credited_before_a_restore = "ticket" in item.evidence
    if was_credited_before_a_restore or (item.payment_id and debts.is_unrecovered(item.payment_id)):
        # any use would pay the money out a second time, so only two-person remedies are offered
        return [Remedy.PLACE, Remedy.WRITE_OFF]
    others = [Remedy.PLACE, Remedy.REFUND, Remedy.WRITE_OFF]
    return [Remedy.CREDIT, *others] if item.payment and placing.own_account(item.payment) else others


def _for_deal(item: ReviewItem) -> list[Remedy]:
    if deals.is_being_corrected(item):
        return []
    if item.operation and deals.awaits_a_deal(item.operation):
        return [Remedy.ATTACH, Remedy.DISMISS]
    if deals.may_yet_be_claimed(item):
        return [Remedy.DISMISS]
    return [Remedy.CORRECT, Remedy.WRITE_OFF, Remedy.DISMISS] if deals.account_of(item) else [Remedy.DISMISS]


def _for_payout_in_doubt(item: ReviewItem) -> list[Remedy]:
    return [Remedy.REDIRECT, Remedy.PAID] if returns.has_lost_its_source(item) else [Remedy.PAID, Remedy.NOT_PAID]


def _for_difference(item: ReviewItem) -> list[Remedy]:
    remedies = [Remedy.WRITE_OFF, Remedy.DISMISS] if differences.shortfall_idr(item) else [Remedy.DISMISS]
    payment = differences.payment_of(item) if item.kind is Kind.MISSING_AT_PROVIDER else None
    return [Remedy.NEVER_RECEIVED, *remedies] if payment and payment.state is not PaymentState.REVERSED else remedies


def _for_operation(item: ReviewItem) -> list[Remedy]:
    remedies = []
    if item.operation and item.operation.state is OperationState.REFUSED:
        remedies.append(Remedy.RETRY)
    if item.operation and item.operation.server_id:
        remedies.append(Remedy.ATTACH)
    if lost_logins.account_of(item):
        remedies.append(Remedy.GIVE_UP_LOGIN)
    elif item.kind is Kind.OPERATION_REFUSED and not item.operation:
        remedies.append(Remedy.DISMISS)  # the account has been deleted, or has another login
    return [*remedies, Remedy.WRITE_OFF] if item.kind is Kind.DEBT_UNCOLLECTED else remedies


_OFFERS: dict[Kind, Callable[[ReviewItem], list[Remedy]]] = {
    **dict.fromkeys(SUSPENSE_KINDS, _for_suspense),
    **dict.fromkeys(LINE_KINDS, lambda _item: []),
    **dict.fromkeys(DEAL_KINDS, _for_deal),
    **dict.fromkeys(ACCOUNT_KINDS, lambda item: []),  # admin/account_reviews.py offers their remedies
    Kind.WRONG_REMEDY: lambda _item: [Remedy.UNDO, Remedy.DISMISS],
    Kind.OPERATION_REFUSED: _for_operation,
    Kind.OPERATION_AMBIGUOUS: _for_operation,
    Kind.DEBT_UNCOLLECTED: _for_operation,
    Kind.PAYOUT_IN_DOUBT: _for_payout_in_doubt,
    Kind.MAYBE_PAID_BY_HAND: lambda item: [],  # admin/restored_withdrawals.py offers its remedies
}
