"""What the outside world and Kasir's database each say happened."""

from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

from sandbox.control import SandboxControl
from sandbox.records import Account, Deal, Payment, Payout

QUERIES = {
    "entries": "SELECT cause, debit, credit, amount, currency, account_id, provider FROM entries",
    "accounts": "SELECT id, balance FROM accounts",
    "recorded_payments": """
        SELECT p.provider, p.payment_id, p.amount_idr, p.state, array_remove(array_agg(d.reference), NULL) AS deposits
        FROM payments p LEFT JOIN deposits d ON d.payment_id = p.id GROUP BY p.id""",
    "requests": """
        SELECT reference, state, NULL AS result FROM withdrawals
        UNION ALL SELECT reference, state, NULL FROM transfers
        UNION ALL SELECT reference, state, result::text FROM investments""",
    "unfinished": """
        SELECT reference, flow || ' operation ' || state AS what FROM operations WHERE state NOT IN ('done', 'voided')
        UNION ALL SELECT reference, 'deposit ' || state FROM deposits WHERE state = 'paid'
        UNION ALL SELECT reference, 'debt ' || state FROM debts WHERE state = 'open'
        UNION ALL SELECT reference, 'withdrawal ' || state FROM withdrawals
                  WHERE state NOT IN ('paid', 'cancelled', 'rejected', 'failed', 'returned')
        UNION ALL SELECT reference, 'transfer ' || state FROM transfers WHERE state NOT IN ('completed', 'failed')
        UNION ALL SELECT reference, 'investment ' || state FROM investments
                  WHERE state IN ('requested', 'paying', 'refunding')""",
    "review_items": """
        SELECT i.kind, i.reference, i.evidence, p.payment_id
        FROM review_items i LEFT JOIN payments p ON p.id = i.payment_id""",
    "pauses": "SELECT scope, reason FROM pauses",
}


@dataclass(frozen=True)
class Evidence:
    payments: list[Payment]
    payouts: list[Payout]
    deals: list[Deal]
    logins: list[Account]

    entries: list[Any]
    accounts: list[Any]
    recorded_payments: list[Any]
    requests: list[Any]
    unfinished: list[Any]
    review_items: list[Any]
    pauses: list[Any]


def gather(database_url: str, sandbox: SandboxControl) -> Evidence:
    """Collect Kasir's rows and the sandbox's records.

    Kasir's rows are one snapshot, taken first, so whatever it has booked has reached the sandbox's records.
    """
    with psycopg.connect(database_url, row_factory=namedtuple_row) as connection:
        connection.isolation_level, connection.read_only = psycopg.IsolationLevel.REPEATABLE_READ, True
        rows = {name: connection.execute(query).fetchall() for name, query in QUERIES.items()}
    return Evidence(sandbox.payments(), sandbox.payouts(), sandbox.deals(), sandbox.accounts(), **rows)
