"""The keys with which a broker's own systems call the API, and the answers kept for repeated requests."""

from datetime import datetime
from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Row, Stateful, UserId, partial_index
from models.encrypted import EncryptedText
from models.users import User


class Scope(StrEnum):
    """What a key may do. Each endpoint needs exactly one."""

    READ_CUSTOMERS = "customers:read"
    WRITE_CUSTOMERS = "customers:write"
    VERIFY_CUSTOMERS = "customers:verify"
    READ_ACCOUNTS = "accounts:read"
    READ_MOVEMENTS = "movements:read"
    READ_RATES = "rates:read"
    READ_METHODS = "methods:read"
    WRITE_DEPOSITS = "deposits:write"
    WRITE_CREDITS = "credits:write"
    WRITE_SIGN_IN_LINKS = "sign-in-links:write"
    READ_EVENTS = "events:read"


class KeyState(StrEnum):
    PROPOSED = auto()  # it works once a second person has confirmed it
    ACTIVE = auto()
    REVOKED = auto()


class ApiKey(Row, Stateful):
    __tablename__ = "api_keys"
    __table_args__ = (partial_index("uq_api_keys_name", "name", where="state <> 'revoked'", unique=True),)
    MOVES: ClassVar = {KeyState.PROPOSED: {KeyState.ACTIVE, KeyState.REVOKED}, KeyState.ACTIVE: {KeyState.REVOKED}}

    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)  # SHA-256 of the key, which is never stored
    ending: Mapped[str]  # the key's last characters, by which people recognise it
    scopes: Mapped[list[str]]
    state: Mapped[KeyState]
    created_by_id: Mapped[UserId | None]  # None is a command on the host
    last_used_at: Mapped[datetime | None]

    created_by: Mapped[User | None] = relationship()


class ApiRequest(Row):
    """A POST that one API key has sent under one Idempotency-Key."""

    __tablename__ = "api_requests"
    __table_args__ = (UniqueConstraint("api_key_id", "idempotency_key"), Index(None, "created_at"))

    api_key_id: Mapped[int] = mapped_column(ForeignKey("api_keys.id"))
    idempotency_key: Mapped[str]
    fingerprint: Mapped[str]  # of the path and the body
    running_until: Mapped[datetime | None]  # for work that takes more than one transaction
    answer: Mapped[str | None] = mapped_column(EncryptedText)  # JSON
