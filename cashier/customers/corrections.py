"""Correcting a verified name or phone number.

Both take two people. The name decides where money may go, and staff call the number back before they reset access.
"""

from flask_babel import gettext as _

from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.customers.closing import lock_customer
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.mail import outbox
from cashier.users import verification
from cashier.withdrawals.destinations import saving
from models.audit import Event
from models.proposals import Proposal, ProposalKind
from models.users import User
from models.verifications import VerificationState


def propose(customer_id: int, legal_name: str, phone: str | None, reason: str, by: User) -> Proposal:
    """Propose whichever of the two differs from what is stored. An empty phone number keeps the stored one."""
    with transaction():
        customer = lock_customer(customer_id)
        if objection := objection_to(customer):
            raise Refused(objection, status=409)
        typed = {"legal_name": legal_name, "phone": phone or customer.phone}
        new = {name: value for name, value in typed.items() if value != getattr(customer, name)}
        if not new:
            raise Refused(_("The name and phone number are like this already."))
        old = {name: getattr(customer, name) for name in new}
        return two_person.propose(ProposalKind.IDENTITY, customer.id, customer.id, by, reason, old=old, new=new)


def objection_to(customer: User) -> str | None:
    if not customer.legal_name:
        return str(_("This customer's identity has not been verified."))
    if customer.is_provisional:  # approving it would bring the CRM's name and number back
        return str(_("Only the CRM has checked this identity. Approve or reject that first."))
    last = verification.latest(customer.id)
    if last and last.state is VerificationState.PENDING:  # approving it would bring the old name back
        return str(_("This customer's own submission is waiting. Decide that first."))
    return None


def describe(proposal: Proposal) -> two_person.Summary:
    link = f"/admin/customers/{proposal.customer_id}"
    return two_person.Summary(_("Correct a name or phone number"), link, proposal.terms)


def confirm(proposal_id: int, by: User) -> None:
    """Carry the correction out. A trigger on `users` then has MT5's record of each login updated."""
    with transaction():
        proposal = two_person.accept(ProposalKind.IDENTITY, proposal_id, by)
        if proposal is None:
            return
        customer, old, new = lock_customer(proposal.subject_id), proposal.terms["old"], proposal.terms["new"]
        two_person.require_unchanged(old, {name: getattr(customer, name) for name in old})
        if objection := objection_to(customer):
            raise two_person.Lapsed(objection)
        for name, value in new.items():
            setattr(customer, name, value)
        customer.identity_changed_at = now()
        if "legal_name" in new:
            saving.send_back_to_review(customer, by)
        audit.record(Event.IDENTITY_CORRECTED, by, customer_id=customer.id, old=old, new=new, reason=proposal.reason)
        outbox.queue(customer.id, "identity_corrected", has_new_name="legal_name" in new)
