"""Sending a destination that the name check rejected back to review. It takes two people."""

from flask_babel import gettext as _

from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import lock, lock_customers, transaction
from cashier.withdrawals.destinations import saving
from models.base import db
from models.destinations import Destination, DestinationState
from models.proposals import Proposal, ProposalKind
from models.users import User


def propose(destination_id: int, reason: str, by: User) -> Proposal:
    """Propose to send a destination that the name check rejected back to review."""
    with transaction():
        destination = _lock(destination_id)
        if obstacle := _obstacle(destination):
            raise Refused(obstacle, status=409)
        return two_person.propose(
            ProposalKind.DESTINATION_REOPENING,
            destination.id,
            destination.customer_id,
            by,
            reason,
            destination=saving.short_name(destination),
        )


def confirm(proposal_id: int, by: User) -> None:
    """Send the destination back to review, as the second person."""
    with transaction():
        destination = _lock(db.session.get_one(Proposal, proposal_id).subject_id)
        if not two_person.accept(ProposalKind.DESTINATION_REOPENING, proposal_id, by):
            return
        if obstacle := _obstacle(destination):
            raise two_person.Lapsed(obstacle)
        name = saving.short_name(destination)
        audit.move(destination, DestinationState.PENDING, by, destination_id=destination.id, destination=name)


def describe(proposal: Proposal) -> two_person.Summary:
    """Describe the proposal for the second person."""
    destination = db.session.get_one(Destination, proposal.subject_id)
    details = {
        "destination": f"{saving.label_of(destination.bank)} {destination.number}",
        "verified_name": destination.holder_name,
        "name_at_bank": destination.bank_name,
        "name_match": destination.name_match,
    }
    return two_person.Summary(_("Reopen a rejected destination"), f"/admin/destinations/{destination.id}", details)


def _lock(destination_id: int) -> Destination:
    """Lock the customer first, as adding a destination does, so that they cannot add the same number meanwhile."""
    destination = db.session.get(Destination, destination_id)
    lock_customers([destination.customer_id if destination else None])
    return lock(Destination, destination_id)


def _obstacle(destination: Destination) -> str | None:
    if not destination.was_rejected_automatically:
        return str(_("Only a destination that the name check rejected can be reopened."))
    if destination.holder_name != destination.customer.legal_name:
        return str(_("That destination is not in the verified name. Add it again."))
    active = saving.active_destinations(destination.customer)
    if any((each.bank, each.number) == (destination.bank, destination.number) for each in active):
        return str(_("The customer has added this number again. Decide on that destination instead."))
    if len(active) >= saving.MOST_ACTIVE:
        return str(_("A customer can have at most %(most)s bank accounts.", most=saving.MOST_ACTIVE))
    return None
