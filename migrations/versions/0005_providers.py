"""Partial refunds, providers' list rows, QRIS images, fees billed monthly, and fees that were booked twice."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Charges in an uploaded Xendit balance history used to be booked under the transaction's id, not the payment's. Only
# Xendit knows which belong together, so a worker fetches its reports for those periods, 90 days at a time.
CHECK_UPLOADED_FEES = """
INSERT INTO reconciliation_runs (kind, subject, state, since, until, due_at)
SELECT 'double_fees', 'xendit', 'running', since, least(since + interval '90 days', last_at), now()
FROM (
    SELECT min(since) - interval '14 days' AS first_at, least(max(until) + interval '1 day', now()) AS last_at
    FROM reconciliation_runs
    WHERE kind = 'upload' AND subject = 'xendit' AND progress -> 'lines' ?| ARRAY['fee', 'vat']
) uploaded, generate_series(first_at, last_at, interval '90 days') AS since
WHERE since < last_at
"""
# A payment or payout that was written off as missing, and then undone by its provider, was taken off the books twice.
UNDO_WRITE_OFFS_OF_REVERSALS = """
WITH undone AS (
    UPDATE review_items SET resolution = 'undone'
    WHERE kind IN ('missing_at_provider', 'amount_differs') AND resolution = 'written_off' AND NOT evidence ? 'why'
        AND (payment_id IN (SELECT id FROM payments WHERE state = 'reversed')
            OR (reference, evidence ->> 'payout_id') IN (
                SELECT reference, payout_id FROM withdrawals WHERE state = 'returned'))
    RETURNING id
)
INSERT INTO entries (cause, step, debit, credit, amount, currency, provider)
SELECT cause, 'write_off_undone', credit, debit, amount, currency, provider
FROM undone
JOIN proposals p ON p.kind = 'remedy' AND p.subject_id = undone.id AND p.state = 'confirmed'
JOIN entries ON cause = p.reference AND step = 'written_off'
"""
# A partial refund used to reverse its whole payment. Reading the order again opens the item that can undo that.
POLL_PARTLY_REFUNDED_ORDERS = """
UPDATE order_watches SET due_at = now() WHERE provider = 'midtrans' AND reference IN (
    SELECT reference FROM review_items
    WHERE kind = 'amount_differs' AND evidence ->> 'error' IN ('partial_refund', 'partial_chargeback'))
"""


def upgrade() -> None:
    _allow_partial_refunds()
    _identify_payments()
    _count_open_findings()
    op.add_column("deposits", sa.Column("qr_image", sa.LargeBinary()))
    op.add_column("settlement_subjects", sa.Column("is_billed", sa.Boolean()))
    op.execute(CHECK_UPLOADED_FEES)
    op.execute(UNDO_WRITE_OFFS_OF_REVERSALS)
    op.execute(POLL_PARTLY_REFUNDED_ORDERS)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), server_default="0", nullable=False)


def _allow_partial_refunds() -> None:
    op.add_column("payments", _counter("refunded_idr"))
    op.add_column("payments", _counter("changes"))
    op.create_check_constraint(op.f("ck_payments_refunded_in_part"), "payments", "refunded_idr < amount_idr")
    op.add_column("deposits", _counter("refunded_idr"))
    op.add_column("debts", sa.Column("deposit_reference", sa.Text()))
    op.execute("UPDATE debts SET deposit_reference = reference")
    op.alter_column("debts", "deposit_reference", nullable=False)
    op.drop_constraint("fk_debts_reference", "debts")
    op.create_foreign_key("fk_debts_deposit_reference", "debts", "deposits", ["deposit_reference"], ["reference"])
    op.create_index("ix_debts_deposit_reference", "debts", ["deposit_reference"])


def _identify_payments() -> None:
    op.create_table(
        "payment_rows",
        sa.Column("provider", sa.Text(), primary_key=True),
        sa.Column("row_id", sa.Text(), primary_key=True),
        sa.Column("payment_id", sa.Text(), nullable=False),
        sa.UniqueConstraint("payment_id", "provider"),
    )
    op.create_index("ix_deposits_order_id", "deposits", ["order_id"], postgresql_using="hash")


def _count_open_findings() -> None:
    op.add_column("reconciliation_runs", _counter("still_open"))
    op.drop_constraint("uq_reconciliation_findings_item_id", "reconciliation_findings")
    op.create_unique_constraint(None, "reconciliation_findings", ["item_id", "run_id"])
