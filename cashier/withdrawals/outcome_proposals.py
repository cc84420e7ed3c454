"""The second person's side of marking a payout as paid or not paid."""

from flask_babel import gettext as _

from cashier.controls import two_person
from cashier.withdrawals import approval, manual_payouts, payout_in_doubt
from models.base import db
from models.proposals import Proposal
from models.providers import BANK
from models.users import User
from models.withdrawals import Withdrawal


def describe(proposal: Proposal) -> two_person.Summary:
    """Describe the first person's decision for the second person."""
    withdrawal, terms = db.session.get_one(Withdrawal, proposal.subject_id), proposal.terms
    title = _("Mark a payout as paid") if terms["remedy"] == "paid" else _("Refund a payout that was not paid")
    return approval.summary(title, withdrawal, bank_reference=terms["bank_reference"])


def confirm(proposal_id: int, by: User) -> None:
    """Repeat the first person's decision, with all of its checks."""
    proposal = db.session.get_one(Proposal, proposal_id)
    if not two_person.awaits(proposal, by):
        return
    withdrawal, terms = db.session.get_one(Withdrawal, proposal.subject_id), proposal.terms
    was_paid = terms["remedy"] == "paid"
    if withdrawal.provider != BANK:
        is_done = payout_in_doubt.resolve(withdrawal.reference, was_paid=was_paid, by=by, reason=proposal.reason)
    elif was_paid:
        is_done = manual_payouts.mark_paid(withdrawal.id, terms["bank_reference"], by)
    else:
        is_done = manual_payouts.mark_failed(withdrawal.id, proposal.reason, by)
    if not is_done:  # a colleague decided otherwise a moment ago
        raise two_person.Lapsed
