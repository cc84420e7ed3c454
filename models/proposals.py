"""A change that one member of staff asks for and another must confirm."""

from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Details, Row, Stateful, UserId, partial_index
from models.users import User


class ProposalKind(StrEnum):
    ADJUSTMENT = auto()
    KEEPER = auto()
    REMEDY = auto()
    BANK_TRANSFER = auto()
    INVESTMENT_RESULT = auto()


class ProposalState(StrEnum):
    OPEN = auto()
    CONFIRMED = auto()
    DECLINED = auto()


class Proposal(Row, Stateful):
    __tablename__ = "proposals"
    __table_args__ = (
        partial_index("uq_proposals_open", "kind", "subject_id", where="state = 'open'", unique=True),
        Index(None, "kind", "id"),
        CheckConstraint("state <> 'confirmed' OR decided_by_id <> proposed_by_id", name="two_people"),
    )
    MOVES: ClassVar = {ProposalState.OPEN: {ProposalState.CONFIRMED, ProposalState.DECLINED}}

    kind: Mapped[ProposalKind]
    subject_id: Mapped[int]  # the row that it is about, in the kind's table
    reference: Mapped[str] = mapped_column(unique=True)
    customer_id: Mapped[UserId | None]
    terms: Mapped[Details]
    reason: Mapped[str]
    state: Mapped[ProposalState]
    proposed_by_id: Mapped[UserId]
    decided_by_id: Mapped[UserId | None]

    customer: Mapped[User | None] = relationship(foreign_keys="Proposal.customer_id")
    proposed_by: Mapped[User] = relationship(foreign_keys="Proposal.proposed_by_id")
    decided_by: Mapped[User | None] = relationship(foreign_keys="Proposal.decided_by_id")
