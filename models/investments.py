"""Investment plans, each version of their terms, and customers' investments. No column stores an expected return."""

from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import ARRAY, CheckConstraint, ForeignKey, Index, Integer, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.base import (
    AccountId,
    DenominationCode,
    Flag,
    Row,
    Stamped,
    Stateful,
    UserId,
    Work,
    due_index,
    partial_index,
    updated_index,
)
from models.policy import currency_of
from models.proposals import Proposal, ProposalState
from models.users import User


class Plan(Row):
    __tablename__ = "plans"
    __table_args__ = (CheckConstraint("0 < minimum AND minimum <= maximum", name="limits"),)

    name: Mapped[str] = mapped_column(unique=True)
    denomination: Mapped[DenominationCode]
    minimum: Mapped[Decimal]
    maximum: Mapped[Decimal]
    durations_days: Mapped[list[int]] = mapped_column(ARRAY(Integer))
    enabled: Mapped[Flag]

    versions: Mapped[list["Terms"]] = relationship(order_by="Terms.version", back_populates="plan")

    @property
    def terms(self) -> "Terms":
        return self.versions[-1]

    @property
    def currency(self) -> str:
        return currency_of(self.denomination)


class Terms(Row):
    """What a customer accepts. A trigger refuses any change, so an edit is a new version."""

    __tablename__ = "plan_terms"
    __table_args__ = (UniqueConstraint("plan_id", "version"),)

    plan_id: Mapped[int] = mapped_column(ForeignKey("plans.id"))
    version: Mapped[int]
    text: Mapped[str]
    cancel_days: Mapped[int]  # from the start, for the customer to change their mind
    grace_days: Mapped[int]  # from maturity, for staff to record the result

    plan: Mapped[Plan] = relationship(back_populates="versions")


class InvestmentState(StrEnum):
    REQUESTED = auto()
    FAILED = auto()  # the debit was refused
    ACTIVE = auto()
    PAYING = auto()
    COMPLETED = auto()
    REFUNDING = auto()
    CANCELLED = auto()


class Cancellation(StrEnum):
    BY_CUSTOMER = auto()
    BY_STAFF = auto()
    NO_RESULT = auto()


S = InvestmentState
UNFINISHED = (S.REQUESTED, S.ACTIVE, S.PAYING, S.REFUNDING)
AFTER_A_DECLINE = timedelta(days=3)  # time to record another result, even over a weekend


class Investment(Work, Stateful, Stamped):
    """A customer's investment in a plan. It is due when it matures, and again when its grace period ends."""

    __tablename__ = "investments"
    __table_args__ = (
        Index(None, "reference", unique=True),
        Index(None, "customer_id", "created_at"),
        Index(None, "state", "id"),
        Index(None, "plan_id", "id"),
        partial_index("ix_investments_proposal", "proposal_id", "id", where="proposal_id IS NOT NULL"),
        partial_index("ix_investments_no_result", "matures_at", "id", where="state = 'active' AND result IS NULL"),
        due_index("investments"),
        updated_index("investments"),
        CheckConstraint("principal > 0", name="positive"),
        CheckConstraint("result >= -principal", name="loss_within_principal"),
        CheckConstraint("(result IS NULL) = (evidence IS NULL)", name="result_has_evidence"),
        CheckConstraint("state NOT IN ('paying', 'completed') OR result IS NOT NULL", name="paid_on_a_result"),
        CheckConstraint("cancellation IS NULL OR result IS NULL", name="result_stands"),
    )
    MOVES: ClassVar = {
        S.REQUESTED: {S.ACTIVE, S.FAILED, S.CANCELLED},
        S.ACTIVE: {S.PAYING, S.REFUNDING},
        S.PAYING: {S.COMPLETED},
        S.REFUNDING: {S.CANCELLED},
    }

    reference: Mapped[str]
    customer_id: Mapped[UserId]
    account_id: Mapped[AccountId]
    plan_id: Mapped[int] = mapped_column(ForeignKey("plans.id"))
    terms_id: Mapped[int] = mapped_column(ForeignKey("plan_terms.id"))
    denomination: Mapped[DenominationCode]
    principal: Mapped[Decimal]
    duration_days: Mapped[int]
    state: Mapped[InvestmentState]
    started_at: Mapped[datetime | None]
    matures_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    proposal_id: Mapped[int | None] = mapped_column(ForeignKey("proposals.id"))  # the latest, decided or not
    proposed_result: Mapped[Decimal | None]
    declined_at: Mapped[datetime | None]  # when a result was last declined
    result: Mapped[Decimal | None]  # confirmed: a gain, or below zero a loss
    evidence: Mapped[str | None]

    cancellation: Mapped[Cancellation | None]
    reason: Mapped[str | None]  # of a cancellation by staff

    customer: Mapped[User] = relationship()
    account: Mapped[Account] = relationship()
    plan: Mapped[Plan] = relationship()
    terms: Mapped[Terms] = relationship()
    proposal: Mapped[Proposal | None] = relationship()

    @property
    def currency(self) -> str:
        return currency_of(self.denomination)

    @property
    def terms_version(self) -> int:
        return self.terms.version

    @property
    def payout(self) -> Decimal:
        """Return what goes back to the account: the principal plus the result, if there is one."""
        return self.principal + (self.result or 0)

    @property
    def has_waiting_result(self) -> bool:
        return self.proposal is not None and self.proposal.state is ProposalState.OPEN

    @property
    def cancel_until(self) -> datetime | None:
        return self.started_at and self.started_at + timedelta(days=min(self.terms.cancel_days, self.duration_days))

    @property
    def grace_ends_at(self) -> datetime | None:
        if self.matures_at is None:
            return None
        by_the_terms = self.matures_at + timedelta(days=self.terms.grace_days)
        has_lapsed = self.proposal is not None and self.proposal.state is ProposalState.LAPSED
        dropped_at = self.proposal.decided_at if self.proposal and has_lapsed else self.declined_at
        return max(by_the_terms, dropped_at + AFTER_A_DECLINE) if dropped_at else by_the_terms
