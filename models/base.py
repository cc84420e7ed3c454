"""The declarative base and the column types that tables share."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, ClassVar

from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import BigInteger, DateTime, Enum, ForeignKey, Identity, Index, MetaData, Numeric, Text, func, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


def _values(enum: type[StrEnum]) -> list[str]:
    return [member.value for member in enum]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger,
        str: Text,
        Decimal: Numeric(28, 8),
        datetime: DateTime(timezone=True),
        dict[str, Any]: JSONB,
        list[str]: JSONB,
        StrEnum: Enum(StrEnum, native_enum=False, length=40, values_callable=_values),
    }


class Row(Base):
    __abstract__ = True

    id: Mapped[int] = mapped_column(Identity(), primary_key=True, sort_order=-2)
    created_at: Mapped[datetime] = mapped_column(server_default=func.now(), sort_order=-1)


class Work(Row):
    """A row that a job must process once `due_at` has passed."""

    __abstract__ = True

    due_at: Mapped[datetime | None]


class Stamped:
    """A row that the history or the API lists. A trigger stamps it when a column that they show changes."""

    updated_at: Mapped[datetime] = mapped_column(server_default=func.clock_timestamp())


class IllegalMove(Exception):
    """A bug: some rule asked for a state move that its table does not allow."""


class Stateful:
    MOVES: ClassVar[Mapping[Any, set[Any]]]
    state: Any

    def move_to(self, state: StrEnum) -> None:
        if state not in self.MOVES.get(self.state, ()):
            raise IllegalMove(f"{type(self).__name__}: {self.state} to {state}")
        self.state = state


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, postgresql_where=text(where))


def customer_index(table: str, *more_columns: str) -> Index:
    """Return the index from which a customer's history is searched and added up, without touching the table."""
    included = ["id", "state", "amount_idr", "amount", "reference", *more_columns]
    return Index(f"ix_{table}_of_customer", "customer_id", "created_at", postgresql_include=included)


def updated_index(table: str, where: str | None = None) -> Index:
    return Index(f"ix_{table}_updated", "updated_at", postgresql_where=text(where) if where else None)


EXPIRY_UNSTAMPED = "state = 'waiting' AND updated_at < expires_at"


def expiry_index(table: str) -> Index:
    return partial_index(f"ix_{table}_expiry", "expires_at", where=EXPIRY_UNSTAMPED)


def due_index(table: str, *columns: str) -> Index:
    return partial_index(f"ix_{table}_due", *columns, "due_at", where="due_at IS NOT NULL")


UserId = Annotated[int, mapped_column(BigInteger, ForeignKey("users.id"))]
AccountId = Annotated[int, mapped_column(BigInteger, ForeignKey("accounts.id"))]
DenominationCode = Annotated[str, mapped_column(Text, ForeignKey("denominations.code"))]
Flag = Annotated[bool, mapped_column(server_default="false")]
Counter = Annotated[int, mapped_column(BigInteger, server_default="0")]
Details = Annotated[dict[str, Any], mapped_column(JSONB, server_default="{}")]

# Rows stay readable after commit; cashier.db expires them whenever a transaction or a lock begins.
db = SQLAlchemy(metadata=Base.metadata, session_options={"expire_on_commit": False})
