"""A change that one member of staff asks for and another must confirm."""

from datetime import datetime
from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Details, Row, Stateful, UserId, partial_index
from models.encrypted import EncryptedText
from models.users import User


class ProposalKind(StrEnum):
    ADJUSTMENT = auto()
    KEEPER = auto()
    FIXED_RATE = auto()
    CAPS = auto()
    LOGIN = auto()
    LOGIN_REMOVAL = auto()
    GROUP = auto()
    REMEDY = auto()
    BANK_TRANSFER = auto()
    INVESTMENT_RESULT = auto()
    OPENING_BALANCE = auto()
    DEALER_DEAL = auto()
    DEALER_RULE = auto()
    WITHDRAWAL = auto()
    PAYOUT_OUTCOME = auto()
    RESTORED_WITHDRAWAL = auto()
    SETTING = auto()
    EVENT_ENDPOINT = auto()
    RATE_OVERRIDE = auto()
    ACCESS_RESET = auto()
    IDENTITY = auto()
    VERIFICATION = auto()
    ERASURE = auto()
    STAFF_ROLE = auto()
    CLIENT_IMPORT = auto()
    DESTINATION_REOPENING = auto()
    BANK_ACCOUNT = auto()
    BANK_STATEMENT = auto()
    SETTLEMENT_REPORT = auto()
    BANK_LINE = auto()
    BANK_RULE = auto()
    API_KEY = auto()
    CREDIT_BATCH = auto()


class ProposalState(StrEnum):
    OPEN = auto()
    CONFIRMED = auto()
    DECLINED = auto()
    LAPSED = auto()  # what it would change had changed, or its proposer lost their access


class Proposal(Row, Stateful):
    __tablename__ = "proposals"
    __table_args__ = (
        partial_index("uq_proposals_open", "kind", "subject_id", where="state = 'open'", unique=True),
        Index(None, "kind", "id"),
        Index(None, "kind", "subject_id"),
        partial_index("ix_proposals_waiting", "id", where="state = 'open'"),
        CheckConstraint("state <> 'confirmed' OR decided_by_id <> proposed_by_id", name="two_people"),
    )
    MOVES: ClassVar = {ProposalState.OPEN: {ProposalState.CONFIRMED, ProposalState.DECLINED, ProposalState.LAPSED}}

    kind: Mapped[ProposalKind]
    subject_id: Mapped[int]  # the row that it is about, in the kind's table
    reference: Mapped[str] = mapped_column(unique=True)
    customer_id: Mapped[UserId | None]
    terms: Mapped[Details]
    secret: Mapped[str | None] = mapped_column(EncryptedText, deferred=True)  # a password, erased once it is decided
    reason: Mapped[str]
    state: Mapped[ProposalState]
    proposed_by_id: Mapped[UserId | None]  # None is a command on the host
    decided_by_id: Mapped[UserId | None]
    decided_at: Mapped[datetime | None]

    customer: Mapped[User | None] = relationship(foreign_keys="Proposal.customer_id")
    proposed_by: Mapped[User | None] = relationship(foreign_keys="Proposal.proposed_by_id")
    decided_by: Mapped[User | None] = relationship(foreign_keys="Proposal.decided_by_id")
