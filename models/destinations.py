"""Where a customer may be paid."""

from enum import StrEnum
from typing import ClassVar

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Flag, Stateful, UserId, Work, due_index, partial_index
from models.encrypted import EncryptedBytes
from models.users import User


class DestinationKind(StrEnum):
    BANK = "bank"
    EWALLET = "ewallet"
    ADDRESS = "address"  # for a SPOT denomination


class DestinationState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    REMOVED = "removed"


class NameCheck(StrEnum):
    """What the provider's name inquiry showed."""

    MATCH = "match"
    REVIEW = "review"
    MASKED = "masked"
    MISMATCH = "mismatch"
    NO_ACCOUNT = "no_account"


S = DestinationState
ACTIVE_STATES = (S.PENDING, S.APPROVED)


class Destination(Work, Stateful):
    """A bank account, e-wallet or address that receives payouts. It is due until the name inquiry is answered."""

    __tablename__ = "destinations"
    __table_args__ = (
        partial_index(
            "uq_destinations_number",
            *("customer_id", "bank", "number"),
            where="state IN ('pending', 'approved')",
            unique=True,
        ),
        Index(None, "customer_id"),
        Index(None, "number"),
        Index(None, "kind"),
        Index(None, "state", "id"),
        due_index("destinations"),
    )
    MOVES: ClassVar = {
        S.PENDING: {S.APPROVED, S.REJECTED, S.REMOVED},
        S.APPROVED: {S.REJECTED, S.REMOVED, S.PENDING},  # pending: the verified name has changed
        S.REJECTED: {S.PENDING},
    }

    customer_id: Mapped[UserId]
    kind: Mapped[DestinationKind]
    bank: Mapped[str]  # a bank's or e-wallet's key, or an address's denomination
    number: Mapped[str]
    holder_name: Mapped[str]  # the customer's verified name
    bank_name: Mapped[str | None]  # the holder as the bank writes it
    name_match: Mapped[str | None]  # a NameCheck, or None without an inquiry
    name_reason: Mapped[str | None]  # why the name is only similar: a names.Reason
    proof: Mapped[bytes | None] = mapped_column(EncryptedBytes, deferred=True)
    has_proof: Mapped[Flag]
    state: Mapped[DestinationState]
    reason: Mapped[str | None]  # as a member of staff typed it
    approved_by_id: Mapped[UserId | None]  # who approved it alone; None when two people or the host did

    customer: Mapped[User] = relationship(foreign_keys="Destination.customer_id")

    @property
    def was_rejected_automatically(self) -> bool:
        has_failed_check = self.name_match in (NameCheck.MISMATCH, NameCheck.NO_ACCOUNT)
        return self.state is S.REJECTED and has_failed_check and self.reason is None

    @property
    def needs_proof(self) -> bool:
        is_unconfirmed = self.due_at is None and self.name_match in (None, NameCheck.MASKED)
        return self.state is S.PENDING and is_unconfirmed and not self.has_proof
