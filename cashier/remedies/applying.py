"""The use cases of the review queue. Each is safe to repeat: a settled item stays as it is."""

from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import operations
from cashier.accounts.binding import rupiah_denomination
from cashier.controls import pauses, review_items, two_person
from cashier.core.errors import Refused
from cashier.db.transactions import NoSuchRow, lock, lock_customers, lock_where, transaction
from cashier.deposits import debts, suspense
from cashier.gateways.mt5 import Deal
from cashier.remedies import deals, differences, lost_logins, missing_deals, placing, returns
from cashier.remedies.offers import DEAL_KINDS, VERDICTS, Remedy, offered, takes_two
from cashier.withdrawals import payment_refunds, payout_in_doubt
from models.accounts import Account
from models.base import db
from models.deposits import Deposit, DepositState
from models.destinations import Destination
from models.operations import Operation
from models.payments import Payment
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewItem, ReviewKind
from models.users import User


@dataclass(frozen=True)
class Terms:
    rate: Decimal | None = None
    account_id: int | None = None
    destination_id: int | None = None
    ticket: int | None = None


class Outcome(Enum):
    DONE = auto()
    PROPOSED = auto()
    SETTLED_BEFORE = auto()  # by an earlier click, a colleague or Kasir, and perhaps in another way


def apply(item_id: int, remedy: Remedy, terms: Terms, reason: str, by: User) -> Outcome:
    """Carry a remedy out, or propose it if it needs a second person."""
    deal = _deal_behind(item_id, remedy, terms.ticket)
    with transaction():
        item = _lock_item(item_id, terms, by)
        if item.resolved_at:
            return Outcome.SETTLED_BEFORE
        _require_offered(item, remedy)
        if remedy not in VERDICTS:
            if takes_two(item, remedy, by):
                _propose(item, remedy, terms, deal, reason, by)
                return Outcome.PROPOSED
            _carry_out_alone(item, remedy, terms, deal, reason, by)
            return Outcome.DONE
    return _give_verdict(item_id, remedy, reason, by)


def _give_verdict(item_id: int, verdict: Remedy, reason: str, by: User) -> Outcome:
    """Outside a transaction, because each person's word is checked with the provider."""
    reference = str(db.session.get_one(ReviewItem, item_id).reference)
    is_settled = payout_in_doubt.resolve(reference, was_paid=verdict is Remedy.PAID, by=by, reason=reason)
    return Outcome.DONE if is_settled else Outcome.PROPOSED


def confirm(proposal_id: int, by: User) -> None:
    seen = db.session.scalar(select(Proposal).filter_by(id=proposal_id, kind=ProposalKind.REMEDY))
    if seen is None:
        raise NoSuchRow("Proposal")
    item_id, remedy, rate = seen.subject_id, Remedy(seen.terms["remedy"]), seen.terms.get("rate")
    if remedy in VERDICTS:
        if two_person.awaits(seen, by):
            _give_verdict(item_id, remedy, seen.reason, by)
        return
    terms = Terms(rate=Decimal(rate) if rate else None, account_id=seen.terms.get("account_id"))
    deal = _deal_behind(item_id, remedy, None)
    with transaction():
        item = _lock_item(item_id, terms, by)
        if proposal := two_person.accept(ProposalKind.REMEDY, proposal_id, by):
            _require_offered(item, remedy)
            if proposal.terms["effect"] != _effect(item, remedy, terms, deal):
                raise Refused(_("Things have changed since this was proposed. Decline it, and look again."), status=409)
            _carry_out_confirmed(item, remedy, terms, deal, proposal, by)


def reverse_deposit(reference: str, reason: str, by: User) -> None:
    with transaction():
        deposit = lock_where(Deposit, Deposit.reference == reference)
        two_person.require_not_own(deposit.customer_id, by)
        pauses.require_not_restoring()
        if deposit.state is not DepositState.REVERSED:
            suspense.reverse_by_staff(deposit, by, reason)


def _deal_behind(item_id: int, remedy: Remedy, ticket: int | None) -> Deal | None:
    """MT5 is asked before any lock is taken."""
    item = db.session.get(ReviewItem, item_id)
    if item is None:
        raise NoSuchRow("ReviewItem")
    if item.resolved_at:
        return None
    if remedy is Remedy.GIVE_UP_LOGIN and (lost := lost_logins.account_of(item)):
        lost_logins.require_gone(lost)
    if remedy is Remedy.ATTACH and ticket and item.operation and item.operation.server_id:
        return deals.read_deal(item.operation.server_id, ticket)
    if remedy in (Remedy.CORRECT, Remedy.WRITE_OFF) and item.kind in DEAL_KINDS and (account := deals.account_of(item)):
        deal = deals.read_deal(account.server_id or 0, int(item.evidence["ticket"]))
        if item.kind is ReviewKind.MISSING_DEAL and item.operation:
            missing_deals.require_money_gone(item.operation, deal, moves_money=remedy is Remedy.CORRECT)
        elif deal is None:
            missing_deals.require_balance_mended(account.server_id or 0, str(account.login))
        return deal
    return None


def _lock_item(item_id: int, terms: Terms, by: User) -> ReviewItem:
    item = db.session.get_one(ReviewItem, item_id)
    named = (
        db.session.get(Account, terms.account_id or 0),
        db.session.get(Destination, terms.destination_id or 0),
        deals.account_of(item) if item.kind in DEAL_KINDS else differences.payment_of(item),
    )
    customer_ids = [item.customer_id, *(row.customer_id for row in named if row)]
    lock_customers(customer_ids)
    for customer_id in customer_ids:
        two_person.require_not_own(customer_id, by)
    pauses.require_not_restoring()
    return lock(ReviewItem, item_id)


def _require_offered(item: ReviewItem, remedy: Remedy) -> None:
    if remedy not in offered(item):
        raise Refused(_("That remedy does not apply to this item now."), status=409)


def _carry_out_alone(item: ReviewItem, remedy: Remedy, terms: Terms, deal: Deal | None, reason: str, by: User) -> None:
    if remedy is Remedy.RETRY:
        operations.retry(lock(Operation, item.operation_id or 0), by, reason)
    elif remedy is Remedy.ATTACH:
        deals.attach(item.operation_id or 0, deal, by, reason)
        review_items.close(ReviewItem.id == item.id, resolution="attached", by=by, reason=reason)
    elif remedy is Remedy.REFUND:
        payment_refunds.request(_lock_payment(item), terms.destination_id or 0, by, reason)
    elif account := placing.own_account(payment := _lock_payment(item)):
        suspense.credit(
            payment, account.id, placing.stated_quote(payment, account, terms.rate, is_alone=True), by, reason
        )


def _propose(item: ReviewItem, remedy: Remedy, terms: Terms, deal: Deal | None, reason: str, by: User) -> None:
    stated = {"remedy": remedy, "rate": terms.rate, "account_id": terms.account_id}
    effect = _effect(item, remedy, terms, deal)
    two_person.propose(ProposalKind.REMEDY, item.id, item.customer_id, by, reason, effect=effect, **stated)


def _effect(item: ReviewItem, remedy: Remedy, terms: Terms, deal: Deal | None) -> dict[str, str]:
    """What the second person is shown. It must still be true when they confirm."""
    if remedy is Remedy.PLACE and item.payment:
        account = lock(Account, terms.account_id or 0)
        placing.stated_quote(item.payment, account, terms.rate, is_alone=False)
        owner = account.customer.email if account.customer else ""
        return {"customer": owner, "denomination": rupiah_denomination(account)}
    if remedy in (Remedy.CORRECT, Remedy.WRITE_OFF) and item.kind in DEAL_KINDS and (on := deals.account_of(item)):
        too_much = deals.excess(item, on, deal)
        return {"amount": f"{too_much.amount.normalize():f}", "currency": too_much.currency}
    if remedy is Remedy.GIVE_UP_LOGIN and (lost := lost_logins.account_of(item)):
        return lost_logins.effect(lost)
    if remedy is Remedy.REDIRECT:
        return {"account_id": str(returns.present_account(item).id)}
    return {}


def _carry_out_confirmed(
    item: ReviewItem, remedy: Remedy, terms: Terms, deal: Deal | None, proposal: Proposal, by: User
) -> None:
    reason = proposal.reason
    if remedy is Remedy.PLACE:
        payment, account = _lock_payment(item), lock(Account, terms.account_id or 0)
        suspense.credit(
            payment, account.id, placing.stated_quote(payment, account, terms.rate, is_alone=False), by, reason
        )
    elif remedy is Remedy.GIVE_UP_LOGIN and (lost := lost_logins.account_of(item)):
        lost_logins.give_up(lost.id, by, reason)
    elif remedy is Remedy.REDIRECT:
        returns.redirect(item)
    elif remedy is Remedy.DISMISS:
        review_items.close(ReviewItem.id == item.id, resolution="explained", by=by, reason=reason)
    elif remedy is Remedy.NEVER_RECEIVED:
        suspense.reverse_by_provider(_lock_payment(item))
        review_items.close(ReviewItem.id == item.id, resolution="reversed", by=by, reason=reason)
    elif item.kind in DEAL_KINDS and (on := deals.account_of(item)):
        if remedy is Remedy.CORRECT:
            deals.correct(item, on, deals.excess(item, on, deal), proposal.reference)
        else:
            deals.write_off(item, on, deals.excess(item, on, deal), by, reason, proposal.reference)
    elif item.kind in suspense.SUSPENSE_KINDS:
        suspense.write_off(_lock_payment(item), by, reason)
    elif item.kind is ReviewKind.DEBT_UNCOLLECTED:
        debts.write_off(str(item.reference), by, reason)
    else:
        differences.write_off(item, proposal.reference)
        review_items.close(ReviewItem.id == item.id, resolution="written_off", by=by, reason=reason)


def _lock_payment(item: ReviewItem) -> Payment:
    payment = differences.payment_of(item)
    return lock(Payment, payment.id if payment else 0)
