"""Short statements that many rules need."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psycopg.errors import UniqueViolation
from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.exc import IntegrityError

from cashier.refusal import Refused
from models.base import db


def any_row(*where: ColumnElement[bool]) -> bool:
    return bool(db.session.scalar(select(exists().where(*where))))


def count_up_to(most: int, rows: Select[Any]) -> int:
    """It stops at `most`, so it costs no more on a large table."""
    return db.session.scalars(select(func.count()).select_from(rows.limit(most).subquery())).one()


@contextmanager
def refusing_duplicates(message: str) -> Iterator[None]:
    """Around a transaction whose checks can be overtaken, so that only a unique index catches the clash."""
    try:
        yield
    except IntegrityError as error:
        if not isinstance(error.orig, UniqueViolation):
            raise
        raise Refused(message, status=409) from None
