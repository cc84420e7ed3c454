"""The transaction list and the balance."""

import heapq
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import AwareDatetime, BaseModel, Field

from sandbox.records import Payment, Payout
from sandbox.store import Movement, Store
from sandbox.timeline import EARLIEST, LATEST
from sandbox.world import World
from sandbox.xendit import bodies
from sandbox.xendit.transport import XenditError, not_found, route

KINDS = {"PAYMENT": Payment, "DISBURSEMENT": Payout}
REPEATABLE = ("types", "statuses", "channel_categories")
FEW_ENOUGH_TO_SORT = 1000


class Filters(BaseModel, extra="forbid"):
    types: list[str] = list(KINDS)
    statuses: list[Literal["PENDING", "SUCCESS", "FAILED", "VOIDED", "REVERSED"]] = []
    channel_categories: list[str] = []
    reference_id: str | None = None
    product_id: str | None = None
    account_identifier: str | None = None
    amount: int | None = None
    currency: str = "IDR"
    created_from: AwareDatetime = Field(EARLIEST, alias="created[gte]")
    created_to: AwareDatetime = Field(LATEST, alias="created[lte]")
    updated_from: AwareDatetime = Field(EARLIEST, alias="updated[gte]")
    updated_to: AwareDatetime = Field(LATEST, alias="updated[lte]")
    limit: Annotated[int, Field(ge=1, le=50)] = 10
    after_id: str | None = None
    before_id: str | None = None


class BalanceQuery(BaseModel, extra="forbid"):
    account_type: Literal["CASH", "HOLDING"] = "CASH"
    currency: Literal["IDR"] = "IDR"
    at_timestamp: AwareDatetime = LATEST


def routes() -> list[web.RouteDef]:
    return [
        route("GET", "/transactions", list_transactions),
        route("GET", "/transactions/{id}", get_transaction),
        route("GET", "/balance", get_balance),
    ]


async def list_transactions(world: World, request: web.Request) -> dict[str, Any]:
    query = request.query
    filters = Filters.model_validate(
        {name: query.getall(name) if name in REPEATABLE else query[name] for name in query}
    )
    found = list(islice(search(world.store, filters), filters.limit + 1))
    page = [bodies.transaction(world.store, movement) for movement in found[: filters.limit]]
    links = []
    if has_more := len(found) > filters.limit:
        onward = request.rel_url.update_query({"before_id" if filters.before_id else "after_id": page[-1]["id"]})
        links.append({"href": str(onward).removeprefix("/xendit"), "method": "GET", "rel": "next"})
    return {"has_more": has_more, "links": links, "data": page[::-1] if filters.before_id else page}


async def get_transaction(world: World, request: web.Request) -> dict[str, Any]:
    if (movement := _by_transaction_id(world.store, request.match_info["id"])) is None:
        raise not_found("transaction")
    return bodies.transaction(world.store, movement)


async def get_balance(world: World, request: web.Request) -> dict[str, Any]:
    query = BalanceQuery.model_validate(dict(request.query))
    later_lines = world.store.lines_by_time["xendit"].oldest_first(query.at_timestamp)
    since_idr = sum(world.records.balance_lines[position].amount_idr for position in later_lines)
    return {"balance": world.records.balances_idr["xendit"] - since_idr if query.account_type == "CASH" else 0}


def search(store: Store, filters: Filters) -> Iterable[Movement]:
    """Return the matching transactions, nearest to the cursor first: newest first unless paging backwards."""
    newest = _cursor(store, filters.after_id) if filters.after_id else (LATEST, "")
    oldest = _cursor(store, filters.before_id) if filters.before_id else (EARLIEST, "")
    start, end = max(filters.created_from, oldest[0]), min(filters.created_to, newest[0])
    kinds = tuple(kind for name, kind in KINDS.items() if name in filters.types)
    return (
        movement
        for movement in _candidates(store, filters, kinds, start, end)
        if movement.provider == "xendit"
        and isinstance(movement, kinds)
        and filters.updated_from <= movement.updated_at <= filters.updated_to
        and start <= movement.created_at <= end
        and oldest < _position(movement) < newest
        and (not filters.statuses or bodies.transaction_status(movement) in filters.statuses)
        and (not filters.channel_categories or bodies.channel_category(movement) in filters.channel_categories)
        and filters.reference_id in (None, bodies.listed_reference(store, movement))
        and (filters.product_id is None or filters.product_id in _product_ids(store, movement))
        and not (isinstance(movement, Payment) and movement.hidden)
        and filters.account_identifier in (None, bodies.account_identifier(store, movement))
        and filters.amount in (None, movement.amount_idr)
        and filters.currency == "IDR"
    )


def _candidates(
    store: Store, filters: Filters, kinds: tuple[type, ...], start: datetime, end: datetime
) -> Iterable[Movement]:
    """Read through the narrowest index that the filters allow."""
    newest_first = not filters.before_id
    updates, updated = store.movements_by_update["xendit"], (filters.updated_from, filters.updated_to)
    few: Iterable[Movement]
    if filters.product_id:
        few = filter(None, [store.movements.get(filters.product_id.removeprefix("py-"))])
    elif filters.reference_id:
        few = store.movements_by_reference.get(filters.reference_id, [])
    elif updates.count(*updated) <= FEW_ENOUGH_TO_SORT:
        few = map(store.movements.__getitem__, updates.oldest_first(*updated))
    else:
        timelines = [store.movements_by_creation["xendit", kind] for kind in kinds]
        ids = [each.newest_first(start, end) if newest_first else each.oldest_first(start, end) for each in timelines]
        return heapq.merge(
            *(map(store.movements.__getitem__, each) for each in ids), key=_position, reverse=newest_first
        )
    return sorted(few, key=_position, reverse=newest_first)


def _product_ids(store: Store, movement: Movement) -> tuple[str, ...]:
    prefixed = bodies.listed_product_id(store, movement) if isinstance(movement, Payment) else movement.id
    return prefixed, prefixed[3:]


def _position(movement: Movement) -> tuple[datetime, str]:
    return movement.created_at, movement.id


def _by_transaction_id(store: Store, transaction_id: str) -> Movement | None:
    movement = store.movements.get(transaction_id.removeprefix("txn_"))
    matches = movement and movement.provider == "xendit" and transaction_id == f"txn_{movement.transaction_id}"
    return movement if matches else None


def _cursor(store: Store, transaction_id: str) -> tuple[datetime, str]:
    if (movement := _by_transaction_id(store, transaction_id)) is None:
        raise XenditError(400, "API_VALIDATION_ERROR", f"{transaction_id} is not a transaction")
    return _position(movement)
