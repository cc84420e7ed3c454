"""The second person's decision. Every page that confirms or declines a proposal comes through here."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select

from cashier.controls import two_person
from cashier.controls.two_person import Lapsed, Summary
from cashier.db.queries import keep
from cashier.db.transactions import NoSuchRow, is_in, transaction
from cashier.proposals.kinds import KINDS
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import User


def describe(proposal: Proposal) -> Summary:
    return KINDS[proposal.kind].describe(proposal)


def describe_all(proposals: Sequence[Proposal]) -> dict[int, Summary]:
    """Return the summaries by proposal id. Their subjects are read first, with one query for each table."""
    subject_ids = defaultdict(list)
    for proposal in proposals:
        if model := KINDS[proposal.kind].subject:
            subject_ids[model].append(proposal.subject_id)
    for model, ids in subject_ids.items():
        for subject in db.session.scalars(select(model).where(is_in(model.id, ids))):
            keep(subject)
    return {proposal.id: describe(proposal) for proposal in proposals}


def confirm(proposal_id: int, by: User, only: ProposalKind | None = None) -> None:
    """Carry the proposal out. If it turns out to have lapsed, close it and raise `Lapsed`."""
    kind = _kind_of(proposal_id, only)
    try:
        KINDS[kind].confirm(proposal_id, by)
    except Lapsed:
        with transaction():
            two_person.lapse_where(Proposal.id == proposal_id)
        raise


def decline(proposal_id: int, by: User, only: ProposalKind | None = None) -> None:
    kind = _kind_of(proposal_id, only)
    if its_own_decline := KINDS[kind].decline:
        its_own_decline(proposal_id, by)
    else:
        two_person.decline(kind, proposal_id, by)


def _kind_of(proposal_id: int, only: ProposalKind | None) -> ProposalKind:
    proposal = db.session.get(Proposal, proposal_id)
    if proposal is None or only not in (None, proposal.kind):
        raise NoSuchRow("Proposal")
    return proposal.kind
