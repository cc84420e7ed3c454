"""Searching accounts for staff. Every search uses an index, however many accounts there are."""

from typing import Any

from sqlalchemy import ColumnElement, Select, select, text
from sqlalchemy.orm import QueryableAttribute, selectinload

from cashier.accounts.pool_stock import predicate
from cashier.db.transactions import is_in
from models.accounts import IN_POOL, LISTED, TRADING_TYPES, UNFIT, WAITING, Account
from models.base import db
from models.users import User

MOST_MATCHES = 200
LAST_CHARACTER = "\U0010ffff"
HOLDERS: dict[str, ColumnElement[Any]] = {
    "owned": Account.customer_id.is_not(None),
    "pool": predicate(IN_POOL),
    "waiting": predicate(WAITING),
    "unfit": predicate(UNFIT),
}


def _starting_with(query: Select[int], column: QueryableAttribute[Any], prefix: str) -> list[int]:
    """Return the first ids whose column starts with the prefix.

    It reads a range in the order of the column's text_pattern_ops index, so a short prefix costs no more.
    """
    starts = column.bool_op("~>=~")(prefix) & column.bool_op("~<~")(prefix + LAST_CHARACTER)
    in_index_order = text(f"{column.expression} USING ~<~")
    return list(db.session.scalars(query.where(starts).order_by(in_index_order).limit(MOST_MATCHES)))


def matching(prefix: str, *where: ColumnElement[bool]) -> tuple[Select[Account], bool]:
    """Return a query for the accounts whose login or owner's email has this prefix, and whether the list was cut."""
    query = select(Account).where(
        predicate(LISTED), Account.type.in_(TRADING_TYPES), *where
    )  # the index starts with the type
    query = query.options(*map(selectinload, (Account.customer, Account.server, Account.group)))
    if not prefix:
        return query, False
    by_login = _starting_with(select(Account.id), Account.login, prefix)
    owners = _starting_with(select(User.id), User.email, prefix.lower())
    is_cut = MOST_MATCHES in (len(by_login), len(owners))
    owned = db.session.scalars(select(Account.id).where(is_in(Account.customer_id, owners)))
    return query.where(is_in(Account.id, [*by_login, *owned])), is_cut
