"""The two-person rule. One use case proposes a change, and another accepts the proposal and carries it out.

Every function here runs inside its caller's transaction, except `decline`.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls.permissions import Permission, can
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.references import new_token, reference_for
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import as_json, lock_all, lock_customers, lock_where, transaction
from models.base import db
from models.proposals import Proposal, ProposalKind, ProposalState
from models.users import User

IS_OPEN = Proposal.state == ProposalState.OPEN


@dataclass(frozen=True)
class Summary:
    """What the second person reads in the list of proposals."""

    title: str
    link: str  # the staff page of what would change
    # Named as the details of an audit entry are. Changed values go in {"old": {...}, "new": {...}}.
    details: Mapping[str, Any] = field(default_factory=dict)
    worth: Money | None = None  # the list converts it to rupiah at the market rate
    is_confirmed_at_link: bool = False  # the second person has more to do than press Confirm


class Lapsed(Refused):
    """Raised while confirming. The confirmation is rolled back, and `proposals.deciding` then closes the proposal."""

    def __init__(self, message: str | None = None) -> None:
        changed = _("This proposal has lapsed, because what it would change has changed. Propose it again.")
        super().__init__(message or changed, status=409)


def require_unchanged(proposed: object, current: object) -> None:
    """Compare a value in a proposal's terms with what it is now."""
    if proposed != as_json(current):
        raise Lapsed


def require_not_own(customer_id: int | None, by: User) -> None:
    if customer_id == by.id:
        raise Refused(_("You cannot decide on your own money or details. Ask a colleague."), status=403)


def subject_id_for(name: str) -> int:
    """Return a `subject_id` for something that has a name and no row, such as a currency."""
    return zlib.crc32(name.encode())


def open_proposal(kind: ProposalKind, subject_id: int) -> Proposal | None:
    return db.session.scalar(select(Proposal).where(Proposal.kind == kind, Proposal.subject_id == subject_id, IS_OPEN))


def propose(
    kind: ProposalKind,
    subject_id: int,
    customer_id: int | None,
    by: User | None,
    reason: str,
    *,
    secret: Any = None,
    **terms: Any,
) -> Proposal:
    """Store the exact change. `terms` go into the audit trail, so a password goes in `secret`."""
    lock_customers([customer_id])
    by_id = by.id if by else None
    if by:
        require_not_own(customer_id, by)
    if waiting := open_proposal(kind, subject_id):
        if (waiting.proposed_by_id, waiting.terms, waiting.secret) == (by_id, as_json(terms), secret):
            return waiting  # a double click
        raise Refused(_("Another proposal about this is waiting. Confirm or decline it first."), status=409)
    proposal = Proposal(
        kind=kind,
        subject_id=subject_id,
        reference=reference_for(new_token()),
        customer_id=customer_id,
        terms=as_json(terms),
        secret=secret,
        reason=reason,
        state=ProposalState.OPEN,
        proposed_by_id=by_id,
    )
    db.session.add(proposal)
    audit.entered(proposal, by, kind=kind, reason=reason, terms=terms)
    return proposal


def objection_to(proposal: Proposal, by: User) -> str | None:
    """Say why this user cannot be the proposal's second person, or return None if they can."""
    if proposal.proposed_by_id == by.id:
        return str(_("A second, different person must confirm this."))
    if proposal.customer_id == by.id:
        return str(_("You cannot decide on your own money or details. Ask a colleague."))
    if not can(by, Permission.MOVE_MONEY):
        return str(_("Only Finance staff or an administrator can confirm this."))
    if by.sponsor_id:
        return _not_confirmed(by)
    proposer = proposal.proposed_by
    return _not_confirmed(proposer) if proposer and proposer.sponsor_id == by.id else None


def require_second_person(proposal: Proposal, by: User) -> None:
    if objection := objection_to(proposal, by):
        raise Refused(objection, status=403)


def _not_confirmed(member: User) -> str:
    message = _(
        "One administrator alone gave %(email)s their access, so they do not count as a separate person yet. "
        "Have “kasir staff confirm %(email)s” run on the host.",
        email=member.email,
    )
    return str(message)


def _has_lost_its_proposer(proposal: Proposal) -> bool:
    return proposal.proposed_by is not None and not proposal.proposed_by.active


def awaits(proposal: Proposal, by: User) -> bool:
    """Check that this user can confirm the proposal now. Return False if it has been confirmed already."""
    if proposal.state is ProposalState.CONFIRMED:
        return False
    if proposal.state is ProposalState.DECLINED:
        raise Refused(_("This proposal has been declined."), status=409)
    if proposal.state is ProposalState.LAPSED:
        raise Refused(_("This proposal has lapsed."), status=409)
    require_second_person(proposal, by)
    if _has_lost_its_proposer(proposal):
        raise Lapsed(_("This proposal has lapsed, because its proposer has been deactivated."))
    return True


def accept(kind: ProposalKind, proposal_id: int, by: User) -> Proposal | None:
    """Confirm the proposal and return it, for the caller to carry out. Return None if that has been done."""
    proposal = lock_where(Proposal, Proposal.id == proposal_id, Proposal.kind == kind)
    if not awaits(proposal, by):
        return None
    _decide(proposal, ProposalState.CONFIRMED, by)
    return proposal


def agree(kind: ProposalKind, subject_id: int, customer_id: int | None, by: User, reason: str, **terms: Any) -> bool:
    """Record a choice that two people make on the same form. Return True for the second person.

    The first choice is stored as a proposal, and a different choice replaces it.
    """
    lock_customers([customer_id])
    waiting = open_proposal(kind, subject_id)
    if waiting and _has_lost_its_proposer(waiting):
        _decide(waiting, ProposalState.LAPSED, None)
    elif waiting and waiting.terms != as_json(terms):
        _decide(waiting, ProposalState.DECLINED, by)
    elif waiting and waiting.proposed_by_id != by.id:
        return accept(kind, waiting.id, by) is not None
    propose(kind, subject_id, customer_id, by, reason, **terms)
    return False


def decline(kind: ProposalKind, proposal_id: int, by: User) -> None:
    with transaction():
        turn_down(kind, proposal_id, by)


def turn_down(kind: ProposalKind, proposal_id: int, by: User) -> bool:
    """Decline the proposal. Return False if it had been declined or had lapsed already."""
    proposal = lock_where(Proposal, Proposal.id == proposal_id, Proposal.kind == kind)
    if proposal.state is ProposalState.CONFIRMED:
        raise Refused(_("This proposal has been confirmed already."), status=409)
    if proposal.state is not ProposalState.OPEN:
        return False
    _decide(proposal, ProposalState.DECLINED, by)
    return True


def drop(kind: ProposalKind, subject_id: int) -> None:
    """Let the proposal about this subject lapse, if there is one. The caller has locked the subject's customer."""
    if proposal := open_proposal(kind, subject_id):
        _decide(proposal, ProposalState.LAPSED, None)


def lapse_where(*where: Any) -> None:
    for proposal in lock_all(Proposal, IS_OPEN, *where):
        _decide(proposal, ProposalState.LAPSED, None)


def _decide(proposal: Proposal, state: ProposalState, by: User | None) -> None:
    proposal.decided_by_id, proposal.decided_at = by.id if by else None, now()
    if state is not ProposalState.CONFIRMED:
        proposal.secret = None
    audit.move(proposal, state, by, kind=proposal.kind)


def take_secret(proposal: Proposal) -> str | None:
    """Return a confirmed proposal's password, and erase it from the proposal."""
    secret, proposal.secret = proposal.secret, None
    return secret
