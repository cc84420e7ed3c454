"""Times what many customers do at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from flask import Flask

from bench.inside import without_logs
from bench.speed.large.bulk import Cost, since
from bench.speed.large.data import rows_of
from bench.speed.large.visitors import ask, browser
from bench.speed.pipeline import wait_for
from cashier.controls.policy import denomination
from cashier.core.references import new_token
from cashier.db.transactions import transaction
from cashier.withdrawals import requests
from models.base import db
from models.policy import FIAT_USD
from models.users import User
from sandbox.control import SandboxControl
from sandbox.demo.stack import Stack

AT_ONCE = 8
AMOUNT = Decimal(10)
NEWCOMERS = """
INSERT INTO users (email, fs_uniquifier, confirmed_at)
SELECT 'newcomer' || n || '@example.com', md5('newcomer' || n), now() FROM generate_series(1, {count}) n
RETURNING fs_uniquifier
"""
LOGINS_GIVEN = "SELECT count(login) FROM accounts JOIN users u ON u.id = customer_id WHERE email LIKE 'newcomer%'"
WITHDRAWERS = """
SELECT id, login FROM accounts WHERE type = 'LIVE' AND denomination IS NOT NULL AND id = customer_id
    AND id NOT IN (SELECT account_id FROM operations WHERE state = 'queued') ORDER BY random() LIMIT {count}
"""


def first_visits(app: Flask, stack: Stack, count: int) -> Cost:
    """Time customers' first visits, each of which takes a DEMO and a LIVE login from the pool."""
    visitors = [browser(app, row["fs_uniquifier"]) for row in rows_of(stack, NEWCOMERS.format(count=count))]
    began_at = time.perf_counter()
    with ThreadPoolExecutor(AT_ONCE) as crowd:
        list(crowd.map(lambda visitor: ask(visitor, "GET", f"{stack.url}/forex/dashboard").close(), visitors))
    cost = since(began_at, stack, count)
    for visitor in visitors:
        visitor.close()
    if rows_of(stack, LOGINS_GIVEN) != [{"count": 2 * count}]:
        raise RuntimeError("a first visit went without its logins")
    return cost


def withdrawals(stack: Stack, count: int) -> Cost:
    """Time withdrawals from the first request to the last payout, with automatic approval and an instant bank."""
    accounts, sandbox = rows_of(stack, WITHDRAWERS.format(count=count + 1)), SandboxControl(stack.sandbox_url)
    sandbox.add_logins([int(account["login"]) for account in accounts], balance=1000)
    sandbox.set_payouts(delay_seconds=0)
    rows_of(stack, "UPDATE accounts SET due_at = NULL WHERE due_at IS NOT NULL")  # left by the visits to dashboards
    theirs = ", ".join(str(account["id"]) for account in accounts)  # a recent deposit with no trade would go to staff
    rows_of(
        stack, f"UPDATE deposits SET credited_at = credited_at - interval '31 days' WHERE customer_id IN ({theirs})"
    )
    with transaction():
        denomination(FIAT_USD).automatic_approval_up_to = AMOUNT
    stack.start("worker")
    stack.start("clock")

    def withdraw(account_ids: list[int]) -> None:
        ids = []
        for each in account_ids:  # a customer, their LIVE account and their bank account share an id
            customer = db.session.get_one(User, each)
            with without_logs():
                ids.append(requests.request(customer, requests.Ask(each, AMOUNT, each), new_token()).id)
        unpaid = f"SELECT FROM withdrawals WHERE id >= {min(ids)} AND state <> 'paid' LIMIT 1"
        wait_for(lambda: not rows_of(stack, unpaid))

    warm_up, *others = (account["id"] for account in accounts)
    withdraw([warm_up])
    began_at = time.perf_counter()
    withdraw(others)
    cost = since(began_at, stack, count)
    stack.supervisor.stop("worker", "clock")
    return cost
