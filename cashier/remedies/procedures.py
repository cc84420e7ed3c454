"""What each remedy does. To add one, name it in `offers.Remedy`, offer it there, and give it a row here."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from cashier.accounts import operations
from cashier.accounts.binding import rupiah_denomination
from cashier.controls import review_items
from cashier.db.transactions import lock
from cashier.deposits import debts, suspense
from cashier.gateways.mt5 import Deal
from cashier.remedies import deals, differences, lost_logins, missing_deals, placing, provider_checks, returns, undoing
from cashier.remedies.offers import DEAL_KINDS, Remedy
from cashier.withdrawals import payment_refunds
from models.accounts import Account
from models.operations import Operation
from models.payments import Payment
from models.reviews import ReviewItem, ReviewKind
from models.users import User


@dataclass(frozen=True)
class Terms:
    """What staff entered on the remedy's form, besides their reason."""

    rate: Decimal | None = None
    account_id: int | None = None
    destination_id: int | None = None
    ticket: int | None = None


@dataclass(frozen=True)
class Decision:
    """A remedy as staff chose it, for an item that is locked."""

    item: ReviewItem
    terms: Terms
    by: User
    reason: str
    answer: Any = None  # what the procedure's `ask_first` returned
    reference: str = ""  # the confirmed proposal's, which names the ledger entries


@dataclass(frozen=True)
class Procedure:
    """The steps of one remedy.

    `ask_first` reads an outside system before any lock is taken, and may refuse. `effect` describes the change to the
    second person, and must be the same when they confirm. `carry_out` runs in the transaction that locked the item.
    """

    carry_out: Callable[[Decision], None]
    takes_two: bool = True
    ask_first: Callable[[ReviewItem, Terms], Any] = lambda _item, _terms: None
    effect: Callable[[Decision], dict[str, str]] = lambda _decision: {}


def procedure_for(item: ReviewItem, remedy: Remedy) -> Procedure:
    return _FOR_ONE_KIND.get((item.kind, remedy)) or _FOR_ANY_KIND[remedy]


def close_item(decision: Decision, resolution: str) -> None:
    review_items.close(ReviewItem.id == decision.item.id, resolution=resolution, by=decision.by, reason=decision.reason)


def _lock_payment(item: ReviewItem) -> Payment:
    payment = differences.payment_of(item)
    return lock(Payment, payment.id if payment else 0)


def _credit(decision: Decision) -> None:
    payment = _lock_payment(decision.item)
    if account := placing.own_account(payment):
        quote = placing.stated_quote(payment, account, decision.terms.rate, is_alone=True)
        suspense.credit(payment, account.id, quote, decision.by, decision.reason)


def _place(decision: Decision) -> None:
    payment, account = _lock_payment(decision.item), lock(Account, decision.terms.account_id or 0)
    quote = placing.stated_quote(payment, account, decision.terms.rate, is_alone=False)
    suspense.credit(payment, account.id, quote, decision.by, decision.reason)


def _effect_of_placing(decision: Decision) -> dict[str, str]:
    account = lock(Account, decision.terms.account_id or 0)
    placing.stated_quote(_lock_payment(decision.item), account, decision.terms.rate, is_alone=False)
    owner = account.customer.email if account.customer else ""
    return {"customer": owner, "denomination": rupiah_denomination(account)}


def _refund(decision: Decision) -> None:
    payment = _lock_payment(decision.item)
    payment_refunds.request(payment, decision.terms.destination_id or 0, decision.by, decision.reason)


def _write_off_payment(decision: Decision) -> None:
    suspense.write_off(_lock_payment(decision.item), decision.by, decision.reason)


def _write_off_debt(decision: Decision) -> None:
    debts.write_off(str(decision.item.reference), decision.by, decision.reason)


def _retry(decision: Decision) -> None:
    operations.retry(lock(Operation, decision.item.operation_id or 0), decision.by, decision.reason)


def _read_typed_ticket(item: ReviewItem, terms: Terms) -> Deal | None:
    server_id = item.operation.server_id if item.operation else None
    return deals.read_deal(server_id, terms.ticket) if server_id and terms.ticket else None


def _attach(decision: Decision) -> None:
    deals.attach(decision.item.operation_id or 0, decision.answer, decision.by, decision.reason)
    close_item(decision, "attached")


def _require_login_gone(item: ReviewItem, _terms: Terms) -> None:
    if account := lost_logins.account_of(item):
        lost_logins.require_gone(account)


def _give_up_login(decision: Decision) -> None:
    if account := lost_logins.account_of(decision.item):
        lost_logins.give_up(account.id, decision.by, decision.reason)


def _effect_of_giving_up(decision: Decision) -> dict[str, str]:
    account = lost_logins.account_of(decision.item)
    return lost_logins.effect(account) if account else {}


def _read_items_deal(item: ReviewItem, *, moves_money: bool) -> Deal | None:
    account = deals.account_of(item)
    if account is None:
        return None
    deal = deals.read_deal(account.server_id or 0, int(item.evidence["ticket"]))
    if item.kind is ReviewKind.MISSING_DEAL and item.operation:
        missing_deals.require_money_gone(item.operation, deal, moves_money=moves_money)
    elif deal is None:
        missing_deals.require_balance_fixed(account.server_id or 0, str(account.login))
    return deal


def _effect_on_deal(decision: Decision) -> dict[str, str]:
    account = deals.account_of(decision.item)
    if account is None:
        return {}
    too_much = deals.excess(decision.item, account, decision.answer)
    return {"amount": f"{too_much.amount.normalize():f}", "currency": too_much.currency}


def _correct_deal(decision: Decision) -> None:
    if account := deals.account_of(decision.item):
        too_much = deals.excess(decision.item, account, decision.answer)
        deals.correct(decision.item, account, too_much, decision.reference)


def _write_off_deal(decision: Decision) -> None:
    if account := deals.account_of(decision.item):
        too_much = deals.excess(decision.item, account, decision.answer)
        deals.write_off(decision.item, account, too_much, decision.by, decision.reason, decision.reference)


def _reverse_payment(decision: Decision) -> None:
    suspense.reverse_by_provider(_lock_payment(decision.item), decision.by, decision.reason)
    close_item(decision, "reversed")


def _write_off_difference(decision: Decision) -> None:
    differences.write_off(decision.item, decision.reference)
    close_item(decision, "written_off")


def _dismiss(decision: Decision) -> None:
    close_item(decision, "explained")


def _undo(decision: Decision) -> None:
    undoing.undo(decision.item, decision.answer, decision.by, decision.reason)


def _about_item(check: Callable[[ReviewItem], Any]) -> Callable[[ReviewItem, Terms], Any]:
    return lambda item, _terms: check(item)


_REFRESH_PAYMENT = _about_item(provider_checks.refresh_payment)
_FOR_ANY_KIND = {
    Remedy.CREDIT: Procedure(_credit, takes_two=False, ask_first=_REFRESH_PAYMENT),
    Remedy.PLACE: Procedure(_place, ask_first=_REFRESH_PAYMENT, effect=_effect_of_placing),
    Remedy.REFUND: Procedure(_refund, takes_two=False, ask_first=_REFRESH_PAYMENT),  # it then waits for approval
    Remedy.RETRY: Procedure(_retry, takes_two=False),
    Remedy.ATTACH: Procedure(_attach, takes_two=False, ask_first=_read_typed_ticket),
    Remedy.GIVE_UP_LOGIN: Procedure(_give_up_login, ask_first=_require_login_gone, effect=_effect_of_giving_up),
    Remedy.CORRECT: Procedure(
        _correct_deal, ask_first=lambda item, _terms: _read_items_deal(item, moves_money=True), effect=_effect_on_deal
    ),
    Remedy.REDIRECT: Procedure(
        lambda decision: returns.redirect(decision.item),
        effect=lambda decision: {"account_id": str(returns.present_account(decision.item).id)},
    ),
    Remedy.NEVER_RECEIVED: Procedure(_reverse_payment, ask_first=_about_item(provider_checks.require_missing)),
    Remedy.UNDO: Procedure(_undo, ask_first=_about_item(provider_checks.require_confirmed)),
    Remedy.WRITE_OFF: Procedure(_write_off_difference),
    Remedy.DISMISS: Procedure(_dismiss),
}
_WRITE_OFF_DEAL = Procedure(
    _write_off_deal, ask_first=lambda item, _terms: _read_items_deal(item, moves_money=False), effect=_effect_on_deal
)
_FOR_ONE_KIND = {
    **{(kind, Remedy.WRITE_OFF): _WRITE_OFF_DEAL for kind in DEAL_KINDS},
    **{
        (kind, Remedy.WRITE_OFF): Procedure(_write_off_payment, ask_first=_REFRESH_PAYMENT)
        for kind in suspense.SUSPENSE_KINDS
    },
    (ReviewKind.DEBT_UNCOLLECTED, Remedy.WRITE_OFF): Procedure(_write_off_debt),
    **{
        (kind, Remedy.WRITE_OFF): Procedure(_write_off_difference, ask_first=_about_item(check))
        for kind, check in (
            (ReviewKind.MISSING_AT_PROVIDER, provider_checks.require_missing),
            (ReviewKind.AMOUNT_DIFFERS, provider_checks.require_reported_amount),
            (ReviewKind.UNEXPLAINED_LINE, provider_checks.require_not_followed),
        )
    },
    **{
        (kind, Remedy.DISMISS): Procedure(_dismiss, ask_first=_about_item(check))
        for kind, check in (
            (ReviewKind.MISSING_AT_PROVIDER, provider_checks.require_not_missing),
            (ReviewKind.AMOUNT_DIFFERS, provider_checks.require_not_reported_amount),
            (ReviewKind.WRONG_REMEDY, provider_checks.require_not_confirmed),
        )
    },
}
