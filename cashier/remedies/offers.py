"""Which remedies an item offers, and which of them need a second person."""

from enum import StrEnum, auto

from cashier.deposits import debts
from cashier.deposits.suspense import SUSPENSE_KINDS
from cashier.remedies import deals, differences, lost_logins, placing, returns
from cashier.withdrawals import payout_in_doubt
from models.operations import OperationState
from models.payments import PaymentState
from models.reviews import ReviewItem
from models.reviews import ReviewKind as Kind
from models.users import User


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
    DISMISS = auto()


_ALWAYS_TWO = frozenset(
    {
        Remedy.PLACE,
        Remedy.GIVE_UP_LOGIN,
        Remedy.REDIRECT,
        Remedy.CORRECT,
        Remedy.NEVER_RECEIVED,
        Remedy.WRITE_OFF,
        Remedy.DISMISS,
    }
)
VERDICTS = (Remedy.PAID, Remedy.NOT_PAID)
DEAL_KINDS = (Kind.DUPLICATE_DEAL, Kind.MISSING_DEAL, Kind.STRAY_DEAL)


def takes_two(item: ReviewItem, remedy: Remedy, by: User) -> bool:
    if remedy in VERDICTS and (withdrawal := differences.withdrawal_of(item)):
        return payout_in_doubt.takes_two(withdrawal, by, was_paid=remedy is Remedy.PAID)
    return remedy in _ALWAYS_TWO


def offered(item: ReviewItem) -> list[Remedy]:
    if item.resolved_at:
        return []
    if item.kind in SUSPENSE_KINDS:
        was_credited_before_a_restore = "ticket" in item.evidence
        if was_credited_before_a_restore or (item.payment_id and debts.is_unrecovered(item.payment_id)):
            return [Remedy.PLACE, Remedy.WRITE_OFF]  # any use gives it out a second time, so each takes two
        others = [Remedy.PLACE, Remedy.REFUND, Remedy.WRITE_OFF]
        return [Remedy.CREDIT, *others] if item.payment and placing.own_account(item.payment) else others
    if item.kind in DEAL_KINDS:
        if deals.is_being_corrected(item):
            return []
        if item.operation and deals.awaits_a_deal(item.operation):
            return [Remedy.ATTACH, Remedy.DISMISS]
        if deals.may_yet_be_claimed(item):
            return [Remedy.DISMISS]
        return [Remedy.CORRECT, Remedy.WRITE_OFF, Remedy.DISMISS] if deals.account_of(item) else [Remedy.DISMISS]
    match item.kind:
        case Kind.OPERATION_REFUSED | Kind.DEBT_UNCOLLECTED | Kind.OPERATION_AMBIGUOUS:
            return _for_operation(item)
        case Kind.PAYOUT_IN_DOUBT:
            return (
                [Remedy.REDIRECT, Remedy.PAID] if returns.has_lost_its_source(item) else [Remedy.PAID, Remedy.NOT_PAID]
            )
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
