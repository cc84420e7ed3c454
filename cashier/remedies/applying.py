"""The use cases of the review queue. Each is safe to repeat: a settled item stays as it is."""

from dataclasses import asdict, fields
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls import pauses, two_person
from cashier.core.errors import Refused
from cashier.db.transactions import NoSuchRow, lock, lock_customers, lock_where, transaction
from cashier.deposits import suspense
from cashier.remedies import deals, differences
from cashier.remedies.offers import DEAL_KINDS, PAYOUT_DECISIONS, Remedy, offered
from cashier.remedies.procedures import Decision, Procedure, procedure_for
from cashier.remedies.procedures import Terms as Terms
from cashier.withdrawals import payout_in_doubt
from models.accounts import Account
from models.base import db
from models.deposits import Deposit, DepositState
from models.destinations import Destination
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewItem, ReviewKind
from models.users import User


class Outcome(Enum):
    DONE = auto()
    PROPOSED = auto()
    RESOLVED_BEFORE = auto()  # by an earlier click, a colleague or Kasir, and perhaps in another way


def takes_two(item: ReviewItem, remedy: Remedy) -> bool:
    if remedy not in PAYOUT_DECISIONS:
        return procedure_for(item, remedy).takes_two
    withdrawal = differences.withdrawal_of(item)
    return withdrawal is not None and payout_in_doubt.takes_two(withdrawal, was_paid=remedy is Remedy.PAID)


def waiting_proposal(item: ReviewItem) -> Proposal | None:
    """Return the proposed remedy of an open item. For a payout in doubt it may be about the withdrawal."""
    withdrawal = differences.withdrawal_of(item) if item.kind is ReviewKind.PAYOUT_IN_DOUBT else None
    outcome = (
        withdrawal and not item.resolved_at and two_person.open_proposal(ProposalKind.PAYOUT_OUTCOME, withdrawal.id)
    )
    return outcome or two_person.open_proposal(ProposalKind.REMEDY, item.id)


def apply(item_id: int, remedy: Remedy, terms: Terms, reason: str, by: User) -> Outcome:
    """Carry a remedy out, or propose it if it needs a second person."""
    answer = _ask_first(item_id, remedy, terms)
    with transaction():
        item = _lock_item(item_id, terms, by)
        if item.resolved_at:
            return Outcome.RESOLVED_BEFORE
        _require_offered(item, remedy)
        if remedy not in PAYOUT_DECISIONS:
            procedure, decision = procedure_for(item, remedy), Decision(item, terms, by, reason, answer)
            if procedure.takes_two:
                _propose(remedy, procedure, decision)
                return Outcome.PROPOSED
            procedure.carry_out(decision)
            return Outcome.DONE
    return _decide_payout(item_id, remedy, reason, by)


def confirm(proposal_id: int, by: User) -> None:
    """Carry out a proposed remedy, as its second person."""
    seen = db.session.scalar(select(Proposal).filter_by(id=proposal_id, kind=ProposalKind.REMEDY))
    if seen is None:
        raise NoSuchRow("Proposal")
    item_id, remedy = seen.subject_id, Remedy(seen.terms["remedy"])
    terms = _stored_terms(seen)
    answer = _ask_first(item_id, remedy, terms)
    with transaction():
        item = _lock_item(item_id, terms, by)
        if proposal := two_person.accept(ProposalKind.REMEDY, proposal_id, by):
            _require_offered(item, remedy)
            procedure = procedure_for(item, remedy)
            decision = Decision(item, terms, by, proposal.reason, answer, proposal.reference)
            if proposal.terms["effect"] != procedure.effect(decision):
                raise two_person.Lapsed
            procedure.carry_out(decision)


def reverse_deposit(reference: str, reason: str, by: User) -> None:
    with transaction():
        deposit = lock_where(Deposit, Deposit.reference == reference)
        two_person.require_not_own(deposit.customer_id, by)
        pauses.require_not_restoring()
        if deposit.state is not DepositState.REVERSED:
            suspense.reverse_by_staff(deposit, by, reason)


def _decide_payout(item_id: int, remedy: Remedy, reason: str, by: User) -> Outcome:
    """Mark a payout as paid or not paid. Call it outside a transaction, because it asks the provider."""
    reference = str(db.session.get_one(ReviewItem, item_id).reference)
    is_resolved = payout_in_doubt.resolve(reference, was_paid=remedy is Remedy.PAID, by=by, reason=reason)
    return Outcome.DONE if is_resolved else Outcome.PROPOSED


def _ask_first(item_id: int, remedy: Remedy, terms: Terms) -> Any:
    """Read what the remedy needs from MT5 or a provider, before any lock is taken."""
    item = db.session.get(ReviewItem, item_id)
    if item is None:
        raise NoSuchRow("ReviewItem")
    if item.resolved_at or remedy in PAYOUT_DECISIONS:
        return None
    return procedure_for(item, remedy).ask_first(item, terms)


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


def _propose(remedy: Remedy, procedure: Procedure, decision: Decision) -> None:
    item = decision.item
    stated = {"remedy": remedy, "effect": procedure.effect(decision), **asdict(decision.terms)}
    two_person.propose(ProposalKind.REMEDY, item.id, item.customer_id, decision.by, decision.reason, **stated)


def _stored_terms(proposal: Proposal) -> Terms:
    stored: dict[str, Any] = {field.name: proposal.terms.get(field.name) for field in fields(Terms)}
    stored["rate"] = Decimal(stored["rate"]) if stored["rate"] else None
    return Terms(**stored)
