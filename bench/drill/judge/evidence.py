"""What the outside world and Kasir's database each say happened."""

from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row

from sandbox.control import SandboxControl
from sandbox.records import Account, BankLine, Deal, Payment, Payout, Provider, ReceivedEvent

QUERIES = {
    "entries": "SELECT cause, debit, credit, amount, currency, account_id, provider FROM entries",
    "accounts": "SELECT id, balance FROM accounts",
    "recorded_payments": "SELECT id, provider, payment_id, amount_idr, state, created_at FROM payments",
    "deposits": """
        SELECT reference, payment_id, state, amount, rate FROM deposits
        WHERE state IN ('paid', 'credited', 'reversed') ORDER BY id""",
    "debts": "SELECT reference, deposit_reference FROM debts",
    "requests": """
        SELECT reference, state, NULL AS result FROM withdrawals
        UNION ALL SELECT reference, state, NULL FROM transfers
        UNION ALL SELECT reference, state, NULL FROM bank_transfers WHERE sent_as LIKE 'SPOT%'
        UNION ALL SELECT reference, state, result::text FROM investments""",
    "approvals": """
        SELECT w.reference, w.approved_at, w.amount_idr, p.proposed_by_id AS first_id,
            (array_agg(a.actor_id ORDER BY a.id) FILTER (WHERE a.event = 'withdrawals.approved'))[1] AS last_id,
            min(a.created_at) FILTER (WHERE a.event <> 'withdrawals.approved') AS undone_at
        FROM withdrawals w
        LEFT JOIN proposals p ON (p.kind, p.subject_id, p.state) = ('withdrawal', w.id, 'confirmed')
        LEFT JOIN audit_entries a ON a.reference = w.reference
            AND a.event ~ '^withdrawals.(approved|cancelled|rejected|failed|returned)$'
        WHERE w.approved_at IS NOT NULL GROUP BY w.id, p.id ORDER BY w.approved_at""",
    "confirmations": """
        WITH confirmed AS (SELECT * FROM proposals WHERE state = 'confirmed')
        SELECT 'payment ' || i.payment_id AS subject, p.proposed_by_id AS first_id, p.decided_by_id AS last_id
            FROM confirmed p JOIN review_items i ON p.kind = 'remedy' AND i.id = p.subject_id
        UNION ALL SELECT t.reference, p.proposed_by_id, p.decided_by_id
            FROM confirmed p JOIN bank_transfers t ON p.kind = 'bank_transfer' AND t.id = p.subject_id
        UNION ALL SELECT w.reference, p.proposed_by_id, p.decided_by_id
            FROM confirmed p JOIN withdrawals w ON p.kind = 'payout_outcome' AND w.id = p.subject_id
        UNION ALL SELECT i.reference, p.proposed_by_id, p.decided_by_id
            FROM confirmed p JOIN investments i ON i.proposal_id = p.id
        UNION ALL SELECT 'file ' || id, uploaded_by_id, decided_by_id FROM bank_statements WHERE state = 'confirmed'""",
    "rates": "SELECT rate, published_at, valid_from FROM rates WHERE source = 'mt5' ORDER BY valid_from",
    "lines": """
        SELECT a.bank, l.day, l.amount, l.party, l.payment_id, l.statement_id
        FROM statement_lines l JOIN bank_accounts a ON a.id = l.bank_account_id ORDER BY l.place""",
    "unfinished": """
        SELECT reference, flow || ' operation ' || state AS what FROM operations WHERE state NOT IN ('done', 'voided')
        UNION ALL SELECT reference, 'deposit ' || state FROM deposits WHERE state = 'paid'
        UNION ALL SELECT reference, 'debt ' || state FROM debts WHERE state = 'open'
        UNION ALL SELECT reference, 'withdrawal ' || state FROM withdrawals
                  WHERE state NOT IN ('paid', 'cancelled', 'rejected', 'failed', 'returned')
        UNION ALL SELECT reference, 'transfer ' || state FROM transfers WHERE state NOT IN ('completed', 'failed')
        UNION ALL SELECT reference, 'investment ' || state FROM investments
                  WHERE state IN ('requested', 'paying', 'refunding')""",
    "undelivered": """
        SELECT DISTINCT e.reference FROM events e LEFT JOIN event_deliveries d ON d.event_id = e.id
        WHERE e.position IS NULL OR d.state = 'waiting'""",
    "review_items": "SELECT kind, reference, evidence, payment_id, customer_id, resolved_at FROM review_items",
    "pauses": "SELECT scope, reason FROM pauses",
    "dealer_deals": "SELECT ticket, account_id, amount FROM dealer_deals",
    "closes": """
        SELECT id, is_complete, logins, unexplained_logins, owed_idr, held_idr FROM closes
        WHERE is_interim ORDER BY id""",
    "close_lines": "SELECT close_id, part, source, currency, amount, unexplained FROM close_lines",
}


@dataclass(frozen=True)
class Evidence:
    payments: list[Payment]
    payouts: list[Payout]
    deals: list[Deal]
    logins: list[Account]
    bank_lines: list[BankLine]
    events: list[ReceivedEvent]
    balances_idr: dict[Provider, int]

    entries: list[Any]
    accounts: list[Any]
    recorded_payments: list[Any]
    deposits: list[Any]
    debts: list[Any]
    requests: list[Any]
    approvals: list[Any]
    confirmations: list[Any]
    rates: list[Any]
    lines: list[Any]
    unfinished: list[Any]
    undelivered: list[Any]
    review_items: list[Any]
    pauses: list[Any]
    dealer_deals: list[Any]
    closes: list[Any]
    close_lines: list[Any]


def gather(database_url: str, sandbox: SandboxControl) -> Evidence:
    """Collect Kasir's rows and the sandbox's records.

    Kasir's rows are one snapshot, taken first, so whatever it has booked has reached the sandbox's records.
    """
    with psycopg.connect(database_url, row_factory=namedtuple_row) as connection:
        connection.isolation_level, connection.read_only = psycopg.IsolationLevel.REPEATABLE_READ, True
        rows: dict[str, Any] = {name: connection.execute(query).fetchall() for name, query in QUERIES.items()}
    money = (sandbox.payments(), sandbox.payouts(), sandbox.deals(), sandbox.accounts(), sandbox.bank_lines())
    return Evidence(*money, sandbox.events(), sandbox.counts().balances_idr, **rows)
