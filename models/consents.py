"""The broker's terms and privacy notice, and who accepted which version."""

from enum import StrEnum, auto

from sqlalchemy import ForeignKeyConstraint, UniqueConstraint
from sqlalchemy.orm import Mapped

from models.base import Row, UserId


class DocumentKind(StrEnum):
    TERMS = auto()
    PRIVACY = auto()


class LegalDocument(Row):
    """One published version. The database refuses to change it."""

    __tablename__ = "legal_documents"
    __table_args__ = (UniqueConstraint("kind", "version"),)

    kind: Mapped[DocumentKind]
    version: Mapped[int]
    text: Mapped[str]


class Consent(Row):
    __tablename__ = "consents"
    __table_args__ = (
        UniqueConstraint("customer_id", "kind", "version"),
        ForeignKeyConstraint(["kind", "version"], ["legal_documents.kind", "legal_documents.version"]),
    )

    customer_id: Mapped[UserId]
    kind: Mapped[DocumentKind]
    version: Mapped[int]
