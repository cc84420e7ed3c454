"""Finding movements: a customer's history, and what has changed since a time.

A query here gives (table, row id) pairs and two keys to page by. `describe` turns a page of those into movements.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Numeric,
    Select,
    Subquery,
    any_,
    cast,
    func,
    literal,
    literal_column,
    or_,
    select,
    text,
    union_all,
)
from sqlalchemy.dialects.postgresql import array

from cashier.core.errors import Refused
from cashier.db.changes import committed_before
from cashier.db.transactions import cached_statement
from cashier.history import movement_sources
from cashier.history.by_reference import IS_PLACED
from cashier.history.movement_sources import SOURCES, constant
from cashier.history.movement_types import Kind, Movement
from cashier.parsing.amounts import read_amount
from models.base import db
from models.deposits import Debt, Deposit
from models.payments import Payment
from models.withdrawals import Withdrawal

Listing = tuple[Select[Any, Any], Any, Any]  # the query, and the time and the number that order it

POSITIONS = 16  # a row's position is its id times this, plus the place of its table
MOVEMENT_ID = re.compile(r"([a-z_]+)-([1-9][0-9]{0,17})")
SHORTEST_NUMERIC_PART = 6
RELATED = 10
NEWEST_PAYMENTS = 3 * RELATED  # some may have been reversed, or given to another customer
MISREAD = str.maketrans("OIL", "011")


@cached_statement
def _index(tables: tuple[str, ...]) -> Subquery:
    """Unite these sources. No part has a WHERE of its own, so PostgreSQL merges their indexes and stops at a page."""
    parts = [
        select(
            constant(table).label("source"),
            source.model.id.label("row_id"),
            source.kind.label("kind"),
            getattr(source.model, source.owner).label("customer_id"),
            source.model.reference,
            source.model.created_at,
            source.model.updated_at,
            (source.model.id * literal_column(str(POSITIONS)) + literal_column(str(place))).label("position"),
            array([cast(amount, Numeric) for amount in source.amounts]).label("amounts"),
            source.is_movement.label("is_movement"),
            source.is_listed.label("is_listed"),
        )
        for place, (table, source) in enumerate(SOURCES.items())
        if table in tables
    ]
    return union_all(*parts).subquery()


def _of_kinds(kinds: Collection[Kind]) -> tuple[Select[Any, Any], Any]:
    index = _index(tuple(table for table, source in SOURCES.items() if not kinds or source.kinds.keys() & kinds)).c
    query = select(index.source, index.row_id).where(index.is_movement)
    return query.where(index.kind.in_(kinds)) if kinds else query, index


def listing(
    customer_id: int,
    kinds: Collection[Kind] = (),
    search: str = "",
    since: datetime | None = None,
    before: datetime | None = None,
) -> Listing:
    """Select a customer's history, by when each movement began. `search` is an amount, or a part of a reference."""
    query, index = _of_kinds(kinds)
    query = query.where(index.customer_id == customer_id, index.is_listed)
    if search:
        query = query.where(_matches(index, search))
    if since:
        query = query.where(index.created_at >= since)
    if before:
        query = query.where(index.created_at < before)
    return query, index.created_at, index.position


def _matches(index: Any, typed: str) -> ColumnElement[bool]:
    plain = re.sub(r"[\W_]", "", typed).upper()
    spellings = {typed.upper(), plain, plain.translate(MISREAD)} - {""}
    amounts: set[Decimal] = set()
    for currency, places in (("IDR", 0), ("USD", 2), ("USDT", 6), ("BTC", 8)):
        with suppress(Refused):
            amounts.add(read_amount(typed.lstrip("+-−"), currency, places))
    # A short number is an amount, and would be found inside many references.
    parts = [] if amounts and len(plain) < SHORTEST_NUMERIC_PART else sorted(spellings)
    return or_(
        *(func.upper(index.reference).contains(part, autoescape=True) for part in parts),
        *(literal(amount, Numeric) == any_(index.amounts) for amount in sorted(amounts)),
    )


def changed_since(since: datetime | None, customer_id: int | None = None, kinds: Collection[Kind] = ()) -> Listing:
    """Select movements by when they last changed, with those that another has replaced.

    It stops before the oldest transaction that is still writing, so a reader that goes forward misses nothing.
    """
    query, index = _of_kinds(kinds)
    query = query.where(index.updated_at < committed_before())
    if since:
        query = query.where(index.updated_at >= since)
    if customer_id is not None:
        query = query.where(index.customer_id == customer_id)
    return query, index.updated_at, index.position


def describe(index_rows: Sequence[Any]) -> list[Movement]:
    return movement_sources.read([(row.source, row.row_id) for row in index_rows])


def recent(customer_id: int, limit: int, kinds: Collection[Kind] = ()) -> list[Movement]:
    query, *keys = listing(customer_id, kinds)
    return _newest(query, keys, limit)


def _newest(query: Select[Any, Any], keys: Sequence[Any], limit: int) -> list[Movement]:
    return describe(db.session.execute(query.order_by(*(key.desc() for key in keys)).limit(limit)).all())


def find(movement_id: str, customer_id: int | None = None) -> Movement | None:
    """Return the movement with this id, provided that it is this customer's if one is given."""
    named = MOVEMENT_ID.fullmatch(movement_id)
    found = movement_sources.read([(named[1], int(named[2]))]) if named and named[1] in SOURCES else []
    return next((movement for movement in found if customer_id in (None, movement.customer_id)), None)


def under_reference(customer_id: int, reference: str) -> list[Movement]:
    """Return the newest movements of a deposit or fixed VA: its payments, and the credits and refunds made of them."""
    paid_to_it = select(Payment.id).where(Payment.reference == reference)
    # An older payment leads to a new movement only after it has waited in suspense, which gave it a payer.
    newest = paid_to_it.order_by(Payment.id.desc()).limit(NEWEST_PAYMENTS)
    payment_ids = union_all(newest, paid_to_it.where(Payment.payer_id == customer_id))
    references = union_all(
        select(Deposit.reference).where(Deposit.payment_id.in_(payment_ids), text(IS_PLACED)),
        select(Withdrawal.reference).where(
            Withdrawal.customer_id == customer_id, Withdrawal.payment_id.in_(payment_ids)
        ),
        select(Debt.reference).where(Debt.deposit_reference == reference),
    )
    query, *keys = listing(customer_id)
    query = query.where(_index(tuple(SOURCES)).c.reference.in_([reference, *db.session.scalars(references)]))
    return _newest(query, keys, RELATED)
