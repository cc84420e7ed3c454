"""The two-person rule. A use case proposes; another, in its own transaction, accepts and carries the proposal out."""

from typing import Any

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.core.errors import Refused
from cashier.core.references import new_token, reference_for
from cashier.db import audit
from cashier.db.transactions import as_json, lock_customers, lock_where, transaction
from models.base import db
from models.proposals import Proposal, ProposalKind, ProposalState
from models.users import User


def require_not_own(customer_id: int | None, by: User) -> None:
    if customer_id == by.id:
        raise Refused(_("You cannot decide on your own money or details. Ask a colleague."), status=403)


def open_proposal(kind: ProposalKind, subject_id: int) -> Proposal | None:
    is_open = Proposal.state == ProposalState.OPEN
    return db.session.scalar(select(Proposal).where(Proposal.kind == kind, Proposal.subject_id == subject_id, is_open))


def propose(
    kind: ProposalKind, subject_id: int, customer_id: int | None, by: User, reason: str, **terms: Any
) -> Proposal:
    lock_customers([customer_id])
    require_not_own(customer_id, by)
    if waiting := open_proposal(kind, subject_id):
        if (waiting.proposed_by_id, waiting.terms) == (by.id, as_json(terms)):
            return waiting  # a double click
        raise Refused(_("Another proposal about this is waiting. Confirm or decline it first."), status=409)
    proposal = Proposal(
        kind=kind,
        subject_id=subject_id,
        reference=reference_for(new_token()),
        customer_id=customer_id,
        terms=as_json(terms),
        reason=reason,
        state=ProposalState.OPEN,
        proposed_by_id=by.id,
    )
    db.session.add(proposal)
    audit.entered(proposal, by, kind=kind, reason=reason, terms=terms)
    return proposal


def awaits(proposal: Proposal, by: User) -> bool:
    """Whether this person can confirm it now. False when that has been done."""
    if proposal.state is ProposalState.CONFIRMED:
        return False
    if proposal.state is ProposalState.DECLINED:
        raise Refused(_("This proposal has been declined."), status=409)
    if proposal.proposed_by_id == by.id:
        raise Refused(_("A second, different person must confirm this."), status=403)
    require_not_own(proposal.customer_id, by)
    return True


def accept(kind: ProposalKind, proposal_id: int, by: User) -> Proposal | None:
    """The proposal to carry out now, or None when that has been done."""
    proposal = lock_where(Proposal, Proposal.id == proposal_id, Proposal.kind == kind)
    if not awaits(proposal, by):
        return None
    _decide(proposal, ProposalState.CONFIRMED, by)
    return proposal


def agree(kind: ProposalKind, subject_id: int, customer_id: int | None, by: User, reason: str, **terms: Any) -> bool:
    """For a choice that two people make on one form. True for the second; another choice replaces the first."""
    lock_customers([customer_id])
    waiting = open_proposal(kind, subject_id)
    if waiting and waiting.terms != as_json(terms):
        _decide(waiting, ProposalState.DECLINED, by)
    elif waiting and waiting.proposed_by_id != by.id:
        return accept(kind, waiting.id, by) is not None
    propose(kind, subject_id, customer_id, by, reason, **terms)
    return False


def decline(kind: ProposalKind, proposal_id: int, by: User) -> None:
    with transaction():
        turn_down(kind, proposal_id, by)


def turn_down(kind: ProposalKind, proposal_id: int, by: User) -> bool:
    """Decline it inside the caller's transaction. False when that has been done."""
    proposal = lock_where(Proposal, Proposal.id == proposal_id, Proposal.kind == kind)
    if proposal.state is ProposalState.CONFIRMED:
        raise Refused(_("This proposal has been confirmed already."), status=409)
    if proposal.state is ProposalState.DECLINED:
        return False
    require_not_own(proposal.customer_id, by)
    _decide(proposal, ProposalState.DECLINED, by)
    return True


def drop(kind: ProposalKind, subject_id: int) -> None:
    """Decline whatever waits on a subject that has been settled in another way."""
    if proposal := open_proposal(kind, subject_id):
        _decide(proposal, ProposalState.DECLINED, None)


def _decide(proposal: Proposal, state: ProposalState, by: User | None) -> None:
    proposal.decided_by_id = by.id if by else None
    audit.move(proposal, state, by, kind=proposal.kind)
