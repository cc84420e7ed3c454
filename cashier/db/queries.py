"""Short statements that many rules need."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from psycopg import Connection
from psycopg.errors import UniqueViolation
from sqlalchemy import ARRAY, ColumnElement, Select, exists, func, literal, select
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import QueryableAttribute

from cashier.core.errors import Refused
from models.base import Base, db

T = TypeVar("T")


def keep(row: T) -> T:
    """Keep the row in the session, which refers to rows weakly and would otherwise fetch it again."""
    db.session.info.setdefault("kept", set()).add(row)
    return row


def any_row(*where: ColumnElement[bool]) -> bool:
    return bool(db.session.scalar(select(exists().where(*where))))


def count_up_to(most: int, rows: Select[Any]) -> int:
    """Count the rows, but stop at `most`, so that the count costs no more on a large table."""
    return db.session.scalars(select(func.count()).select_from(rows.limit(most).subquery())).one()


def within_its_ids(column: QueryableAttribute[Any], value: object) -> list[ColumnElement[bool]]:
    """Return the conditions for the rows with this value, and for the range of their ids. Index the column with the id.

    For a common value the planner scans down all the ids, which takes long if the value has not been used lately.
    """
    row_id = column.class_.id
    its_ids = select(row_id).where(column.between(value, value)).limit(1).correlate(None)
    first, last = its_ids.order_by(column, row_id), its_ids.order_by(column.desc(), row_id.desc())
    return [column == value, row_id.between(first.scalar_subquery(), last.scalar_subquery())]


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
