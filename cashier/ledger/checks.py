"""Checking the ledger against the rows that explain it. Each check is one statement, so it sees one moment."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import text

from models.bank import UNBOOKED
from models.base import db
from models.operations import OFF_LEDGER

MOST_BREAKS_PER_CHECK = 1000


@dataclass(frozen=True)
class Break:
    check: str
    subject: str
    found: Decimal
    expected: Decimal


def _net(book: str) -> str:
    """Return the SQL for what an entry adds to a liability book."""
    return f"CASE '{book}' WHEN credit THEN amount WHEN debit THEN -amount ELSE 0 END"


def _compare(found: str, expected: str) -> str:
    """Return SQL that lists the subjects whose totals differ between two queries.

    Both queries give rows of (subject, amount). A subject that one side lacks counts as zero there.
    """
    return f"""
        SELECT subject, sum(found), sum(expected) FROM (
            SELECT subject::text, amount AS found, 0 AS expected FROM ({found}) AS side (subject, amount)
            UNION ALL SELECT subject::text, 0, amount FROM ({expected}) AS side (subject, amount)
        ) AS sides GROUP BY subject HAVING sum(found) <> sum(expected) ORDER BY subject LIMIT {MOST_BREAKS_PER_CHECK}"""


def _book_by_cause(book: str) -> str:
    return f"SELECT cause, {_net(book)} FROM entries WHERE '{book}' IN (debit, credit)"


_BANK_BOOK = "concat_ws('-', 'bank', bank, number)"
_ON_LEDGER = f"flow NOT IN {tuple(flow.value for flow in OFF_LEDGER)}"
_OPEN_OPERATIONS = f"operations WHERE state NOT IN ('done', 'voided') AND {_ON_LEDGER}"

CHECKS = {
    "an account's balance equals its entries": _compare(
        "SELECT id, balance FROM accounts WHERE type <> 'DEMO' AND balance <> 0",
        f"SELECT account_id, {_net('customer')} FROM entries WHERE account_id IS NOT NULL",
    ),
    "each done operation has its entry": _compare(
        f"SELECT step || ':' || cause || ' on ' || account_id, {_net('customer')} FROM entries"
        " WHERE account_id IS NOT NULL AND step <> 'written_off'",
        "SELECT flow || ':' || reference || ' on ' || account_id, amount FROM operations"
        f" WHERE state = 'done' AND {_ON_LEDGER}",
    ),
    "each done MT5 operation has a ticket": _compare(
        "SELECT '', 0",
        "SELECT comment, 1 FROM operations WHERE state = 'done' AND server_id IS NOT NULL AND ticket IS NULL",
    ),
    "each payment is booked at its provider": _compare(
        f"SELECT cause, -{_net('provider')} FROM entries"
        " WHERE split_part(step, '#', 1) IN ('received', 'reversed', 'partly_reversed', 'reinstated')"
        " AND 'provider' IN (debit, credit) AND cause LIKE provider || ':%'",
        "SELECT provider || ':' || payment_id, amount_idr - refunded_idr FROM payments WHERE state <> 'reversed'",
    ),
    "each placed payment has its deposit": _compare(
        "SELECT payment_id, amount_idr - refunded_idr FROM deposits WHERE state IN ('paid', 'credited')",
        "SELECT id, amount_idr - refunded_idr FROM payments WHERE state = 'placed'",
    ),
    "each credited deposit has its operation": _compare(
        "SELECT reference, o.amount FROM operations o JOIN deposits d USING (reference)"
        " WHERE flow = 'DEP' AND o.state = 'done' AND d.state <> 'reversed'",
        "SELECT reference, amount FROM deposits WHERE state = 'credited'",
    ),
    "each paid withdrawal is booked at its provider": _compare(
        f"SELECT cause, {_net('provider')} FROM entries WHERE step IN ('paid', 'paid_undone')"
        " AND 'provider' IN (debit, credit)",
        "SELECT reference, coalesce(amount_idr, amount) FROM withdrawals WHERE state = 'paid' AND wallet_id IS NULL",
    ),
    "suspense holds exactly the payments that wait": _compare(
        f"SELECT 'IDR', {_net('suspense')} FROM entries WHERE 'suspense' IN (debit, credit)",
        "SELECT 'IDR', amount_idr - refunded_idr FROM payments WHERE state = 'suspense'"
        " UNION ALL SELECT 'IDR', amount_idr FROM deposits WHERE state = 'paid' AND amount IS NULL",
    ),
    "each bank account's book equals its opening balance and booked lines": _compare(
        f"SELECT provider, -{_net('provider')} FROM entries WHERE provider LIKE 'bank-%'",
        f"SELECT {_BANK_BOOK}, coalesce(opening_balance, 0) FROM bank_accounts UNION ALL"
        f" SELECT {_BANK_BOOK}, amount FROM statement_lines JOIN bank_accounts a ON a.id = bank_account_id"
        f" WHERE state NOT IN {tuple(state.value for state in UNBOOKED)}",
    ),
    "the unexplained book holds exactly the unexplained lines": _compare(
        _book_by_cause("bank_unexplained"), "SELECT reference, amount FROM statement_lines WHERE state = 'unexplained'"
    ),
    "the debt book holds exactly the open debts": _compare(
        _book_by_cause("debt"), "SELECT reference, -amount FROM debts WHERE state = 'open'"
    ),
    "the invested book holds exactly the active investments": _compare(
        _book_by_cause("invested"), "SELECT reference, principal FROM investments WHERE state = 'active'"
    ),
    "a finished movement leaves nothing in transit": _compare(
        f"""{_book_by_cause("transit")}
            AND NOT EXISTS (SELECT FROM {_OPEN_OPERATIONS} AND reference = cause AND (state <> 'refused' OR amount > 0))
            AND NOT EXISTS (SELECT FROM withdrawals WHERE reference = cause
                            AND state IN ('held', 'approved', 'sending', 'unknown'))""",
        "SELECT '', 0",
    ),
}


def breaks() -> Iterator[Break]:
    """Yield every failed check. Call it outside a transaction; none stays open while the caller handles a break."""
    for check, statement in CHECKS.items():
        rows = db.session.execute(text(statement.replace(":", r"\:"))).all()
        db.session.rollback()
        yield from (Break(check, *row) for row in rows)
