"""Times every page over HTTP, one request at a time."""

import itertools
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from typing import TypeVar
from urllib.parse import quote, urlsplit

from flask import Flask
from psycopg.rows import DictRow

from bench.speed.failures import reported
from bench.speed.large import addresses
from bench.speed.large.addresses import Page
from bench.speed.large.data import rows_of
from bench.speed.large.visitors import ask, browser, staff_browser
from sandbox.demo.stack import Stack

T = TypeVar("T")

ROUNDS = 3
REQUESTS = 10  # in a round, so its p95 by nearest rank is its slowest, and the busiest customer always counts
UNVARYING_REQUESTS = 4  # for a page that is the same request every time
WARM_UPS = 2  # each web process compiles a template and a query when it first needs them

_DRAW = """
SELECT drawn.*, fs_uniquifier FROM (
    (SELECT *, true AS is_busiest FROM ({source}) rows
        WHERE customer_id = (SELECT min(customer_id) FROM ({source}) rows) ORDER BY random() LIMIT {rounds})
    UNION ALL (SELECT *, false FROM ({source}) rows ORDER BY random() LIMIT {others})
) drawn LEFT JOIN users ON users.id = customer_id
"""


def draw(stack: Stack, sources: Mapping[str, str] = addresses.SOURCES) -> dict[str, list[list[DictRow]]]:
    """Return each source's rows for the warm-up and for each round.

    One row in each round is the busiest customer's, and the rest are random.
    """
    drawn = {}
    for name, source in sources.items():
        with reported(f"drawing {name}"):
            rows = rows_of(stack, _DRAW.format(source=source, rounds=ROUNDS + 1, others=(ROUNDS + 1) * REQUESTS))
            if not rows:
                raise RuntimeError(f"there are no {name} at so small a scale")
            busiest = itertools.cycle(row for row in rows if row["is_busiest"])
            others = itertools.cycle(row for row in rows if not row["is_busiest"])
            sizes = (WARM_UPS, *[REQUESTS] * ROUNDS)
            drawn[name] = [[next(busiest), *itertools.islice(others, size - 1)] for size in sizes]
    return drawn


def path_of(page: Page, row: DictRow) -> str:
    return fill(page.address, row)


def fill(address: str, row: DictRow) -> str:
    return address.format_map({name: quote(str(value)) for name, value in row.items()})


def p95_ms(app: Flask, stack: Stack) -> dict[Page, float]:
    """Return the median of the rounds' p95 for each page.

    A round visits every page, so that a slow moment spoils at most one round of a page.
    """
    drawn, pages = draw(stack), addresses.pages(app)
    pages = [page for page in pages if page.source in drawn]
    with reported("the list of addresses"):
        paths = {urlsplit(path_of(page, drawn[page.source][0][0])).path for page in pages}
        addresses.require_all_routes(app, paths)
    staff, customer = staff_browser(app, stack), browser(app, None)

    def wait_ms(page: Page, row: DictRow) -> float:
        path = path_of(page, row)
        customer.cookies = browser(app, None if page.is_signed_out else row["fs_uniquifier"]).cookies
        began_at = time.perf_counter()
        response = ask(staff if path.startswith("/admin") else customer, "GET", stack.url + path)
        waited_ms = 1000 * (time.perf_counter() - began_at)
        if response.history and not path.startswith("/admin/search"):
            raise RuntimeError(f"{path} led to {response.url}")
        return waited_ms

    rounds: dict[Page, list[float]] = {page: [] for page in pages}
    with staff, customer:
        for number, page in itertools.product(range(ROUNDS + 1), pages):
            with reported(page):
                rounds[page].append(p95([wait_ms(page, row) for row in _needed(page, drawn[page.source][number])]))
    return medians(rounds)


def medians(rounds: Mapping[T, list[float]]) -> dict[T, float]:
    """Return each item's median without its warm-up. An item that failed in any round is left out."""
    return {item: statistics.median(each[1:]) for item, each in rounds.items() if len(each) == ROUNDS + 1}


def _needed(page: Page, rows: list[DictRow]) -> list[DictRow]:
    is_unvarying = page.is_signed_out or (page.source == "staff" and "{" not in page.address)
    return rows[:UNVARYING_REQUESTS] if is_unvarying else rows


def p95(waits: Sequence[float]) -> float:
    return sorted(waits)[math.ceil(0.95 * len(waits)) - 1]
