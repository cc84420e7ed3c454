"""Inserting many rows in one statement, through their columns' own types."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ARRAY, func, literal, select
from sqlalchemy.dialects.postgresql import Insert, insert

from models.base import Base, db


def insert_columns(model: type[Base], columns: Mapping[str, Sequence[Any]]) -> Insert:
    arrays = [literal(values, ARRAY(model.__table__.c[name].type)) for name, values in columns.items()]
    rows = select(func.unnest(*arrays).table_valued(*columns).render_derived())
    return insert(model).from_select(list(columns), rows)


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def insert_rows(model: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        db.session.execute(insert_columns(model, as_columns(rows)))
