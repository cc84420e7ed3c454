"""Short statements that many rules need."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg import Connection
from psycopg.errors import UniqueViolation
from sqlalchemy import ARRAY, ColumnElement, Select, exists, func, literal, select
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlalchemy.exc import IntegrityError

from cashier.core.errors import Refused
from models.base import Base, db


def any_row(*where: ColumnElement[bool]) -> bool:
    return bool(db.session.scalar(select(exists().where(*where))))


def count_up_to(most: int, rows: Select[Any]) -> int:
    """Count the rows, but stop at `most`, so that the count costs no more on a large table."""
    return db.session.scalars(select(func.count()).select_from(rows.limit(most).subquery())).one()


@contextmanager
def refusing_duplicates(message: str) -> Iterator[None]:
    """Turn a unique violation into a refusal.

    Wrap it around a transaction whose checks can lose a race, so that only a unique index catches the clash.
    """
    try:
        yield
    except IntegrityError as error:
        if not isinstance(error.orig, UniqueViolation):
            raise
        raise Refused(message, status=409) from None


def insert_columns(model: type[Base], columns: Mapping[str, Sequence[Any]]) -> Insert:
    arrays = [literal(values, ARRAY(model.__table__.c[name].type)) for name, values in columns.items()]
    rows = select(func.unnest(*arrays).table_valued(*columns).render_derived())
    return insert(model).from_select(list(columns), rows)


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def insert_rows(model: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        db.session.execute(insert_columns(model, as_columns(rows)))


def driver_connection() -> Connection[Any]:
    """Return psycopg's connection for the session's transaction, for COPY."""
    return db.session.connection().connection.driver_connection  # type: ignore[return-value]
