"""Times every endpoint of the API over HTTP, one request at a time."""

import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from flask import Flask
from psycopg.rows import DictRow

from bench.speed.failures import reported
from bench.speed.large import pages
from bench.speed.large.visitors import browser
from cashier.api import cursors
from cashier.users import api_keys
from cashier.web.access import access_of
from cashier.web.problems import API_PREFIX
from models.api import Scope
from sandbox.demo.stack import Stack

BATCH_CREDITS = 100
IDENTITY = {"legal_name": "Contoh Satu", "nik": "3171011708900001", "birth_date": "1990-08-17"}

# Each gives a `customer_id`, and whatever the calls below name.
SOURCES = {
    "customers": "SELECT id AS customer_id, email, external_id, partner_code, updated_at FROM users"
    " WHERE legal_name IS NOT NULL AND external_id IS NOT NULL",
    "accounts": "SELECT id, customer_id, updated_at FROM accounts WHERE updated_at IS NOT NULL",
    "deposits": "SELECT id, customer_id, reference, updated_at FROM deposits WHERE state = 'credited'",
    "events": "SELECT customer_id, position, mark FROM events TABLESAMPLE SYSTEM (20) WHERE position IS NOT NULL",
}


@dataclass(frozen=True)
class Call:
    source: str
    method: str
    path: str
    body: Callable[[DictRow], object] | None = None
    makes: str | None = None  # its answers become the rows of this source

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def _deposit(method: str) -> Callable[[DictRow], object]:
    amount = {"amount": "500000", "currency": "IDR"}
    return lambda row: {"customer_id": row["customer_id"], "method": method, "amount": amount}


def _batch(row: DictRow) -> object:
    amount = {"amount": "12.50", "currency": "USD"}
    credits = [{"external_id": f"CRM-{number}", "amount": amount} for number in range(1, BATCH_CREDITS + 1)]
    return {"name": uuid.uuid4().hex, "credits": credits}


def _new_customer(row: DictRow) -> object:
    return {"email": f"moved-{uuid.uuid4().hex}@example.com", "external_id": uuid.uuid4().hex}


def _lists(source: str, path: str, *filters: str) -> Iterator[Call]:
    for query in ("", "updated_since={since}", *filters):
        yield Call(source, "GET", f"{path}?limit={cursors.MOST_ROWS}&{query}".removesuffix("&"))


CALLS = (
    *_lists("customers", "/customers", "email={email}", "external_id={external_id}", "partner_code={partner_code}"),
    *_lists("accounts", "/accounts", "customer_id={customer_id}"),
    *_lists(
        "deposits",
        "/movements",
        "cursor={cursor}",
        "customer_id={customer_id}",
        "customer_id={customer_id}&updated_since={since}",
    ),
    Call("customers", "GET", "/customers/{customer_id}"),
    Call("customers", "PATCH", "/customers/{customer_id}", lambda row: {"partner_code": uuid.uuid4().hex}),
    Call("customers", "POST", "/customers", _new_customer, makes="new_customers"),
    Call("new_customers", "POST", "/customers/{id}/verification", lambda row: IDENTITY),
    Call("accounts", "GET", "/accounts/{id}"),
    Call("deposits", "GET", "/movements/deposits-{id}"),
    Call("customers", "GET", "/rates"),
    Call("customers", "GET", "/methods"),
    Call("customers", "GET", "/deposits/quote?customer_id={customer_id}&method=qris&amount=500000"),
    Call("customers", "POST", "/deposits", _deposit("qris")),
    Call("deposits", "GET", "/deposits/{reference}"),
    Call("customers", "POST", "/credits", _batch, makes="batches"),
    Call("batches", "GET", "/credits/{reference}"),
    Call("customers", "POST", "/sign-in-links", lambda row: {"customer_id": row["customer_id"]}),
    Call("events", "GET", f"/events?limit={cursors.MOST_ROWS}&cursor={{cursor}}"),
)


def _path_of(call: Call, row: DictRow) -> str:
    if "updated_at" in row and call.source in SOURCES:
        row = row | {"since": row["updated_at"].isoformat(), "cursor": cursors.encode(row["updated_at"], 0)}
    elif "mark" in row:
        row = row | {"cursor": cursors.encode(row["position"], row["mark"])}
    return API_PREFIX + pages.fill(call.path, row)


def p95_ms(app: Flask, stack: Stack) -> dict[Call, float]:
    """Return the median of the rounds' p95 for each call, with rows drawn as for the pages."""
    drawn, routes, called = pages.draw(stack, SOURCES), app.url_map.bind(""), set[str]()

    def one_round(number: int) -> Iterator[tuple[Call, float]]:
        rows: dict[str, list[Any]] = {source: rounds[number] for source, rounds in drawn.items()}
        key = api_keys.add(uuid.uuid4().hex, list(Scope))  # a new one, to stay within the rate limit
        session.headers["Authorization"] = f"Bearer {key}"
        for call in CALLS:
            with reported(call):
                waits, answers = [], []
                for row in rows[call.source]:
                    path, body = _path_of(call, row), call.body and call.body(row)
                    called.add(routes.match(urlsplit(path).path, call.method)[0])
                    headers = {"Idempotency-Key": str(uuid.uuid4())}
                    began_at = time.perf_counter()
                    response = session.request(call.method, stack.url + path, json=body, headers=headers, timeout=60)
                    waits.append(1000 * (time.perf_counter() - began_at))
                    if not response.ok or response.json().get("state") in ("failed", "issuing"):
                        raise RuntimeError(f"{call.method} {path} answered {response.text}")
                    answers.append(response.json())
                if call.makes:
                    rows[call.makes] = answers
                yield call, pages.p95(waits)

    timed: dict[Call, list[float]] = {call: [] for call in CALLS}
    with browser(app, None) as session:
        for call, wait_ms in chain.from_iterable(map(one_round, range(pages.ROUNDS + 1))):
            timed[call].append(wait_ms)
    with reported("the list of calls"):
        if missing := {name for name in app.view_functions if isinstance(access_of(name), Scope)} - called:
            raise RuntimeError(f"add a call for {', '.join(missing)} to {__name__}")
    return pages.medians(timed)
