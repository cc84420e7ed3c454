"""What customers submit to prove who they are, and what staff decided."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from sqlalchemy import CheckConstraint, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Base, Row, Stateful, UserId, partial_index
from models.encrypted import EncryptedBytes, EncryptedText
from models.users import Level, User


class VerificationState(StrEnum):
    DRAFT = "draft"  # keeps the images of a form that had a mistake in it
    PROVISIONAL = "provisional"  # a CRM has checked it, which allows deposits only
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"


class Verification(Row, Stateful):
    __tablename__ = "verifications"
    __table_args__ = (
        Index(None, "customer_id", "id"),
        Index(None, "state", "submitted_at", "id"),
        Index(None, "nik_digest"),
        partial_index("uq_verifications_open", "customer_id", where="state IN ('draft', 'pending')", unique=True),
        CheckConstraint("state = 'draft' OR num_nulls(legal_name, submitted_at) = 0", name="named"),
    )
    MOVES: ClassVar = {
        VerificationState.DRAFT: {VerificationState.PENDING},
        VerificationState.PROVISIONAL: {
            VerificationState.PENDING,
            VerificationState.APPROVED,
            VerificationState.REJECTED,
        },
        VerificationState.PENDING: {VerificationState.APPROVED, VerificationState.REJECTED},
    }

    customer_id: Mapped[UserId]
    state: Mapped[VerificationState]
    submitted_at: Mapped[datetime | None]

    legal_name: Mapped[str | None]
    phone: Mapped[str | None]
    nik: Mapped[str | None] = mapped_column(EncryptedText)
    nik_digest: Mapped[str | None]  # keyed with the LookupKey
    birth_date: Mapped[str | None] = mapped_column(EncryptedText)  # ISO 8601
    ktp_image: Mapped[bytes | None] = mapped_column(EncryptedBytes, deferred=True)
    selfie_image: Mapped[bytes | None] = mapped_column(EncryptedBytes, deferred=True)

    decided_at: Mapped[datetime | None]
    decided_by_id: Mapped[UserId | None]
    level_id: Mapped[int | None] = mapped_column(ForeignKey("levels.id"))
    rejection_reason: Mapped[str | None]

    customer: Mapped[User] = relationship(foreign_keys="Verification.customer_id")
    decided_by: Mapped[User | None] = relationship(foreign_keys="Verification.decided_by_id")
    level: Mapped[Level | None] = relationship()


class LookupKey(Base):
    """A random key for digests of encrypted values. Rotation re-encrypts the key, so the digests stay valid."""

    __tablename__ = "lookup_keys"

    name: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[bytes] = mapped_column(EncryptedBytes)
