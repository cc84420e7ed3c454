"""When each movement last changed, who paid a payment that is on no deposit, and the indexes of the history."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

LISTED_FLOWS = "flow IN ('RFD', 'RET', 'ADJ', 'COR')"
HAS_PAYER = "payer_id IS NOT NULL"
EXPIRY_UNSTAMPED = "state = 'waiting' AND updated_at < expires_at"

# Each table: the columns that its movement shows, the rows that are movements, and when an existing row last changed.
TABLES = {
    "deposits": (
        "state, amount, amount_idr, refunded_idr, ticket",
        None,
        "greatest(created_at, paid_at, credited_at, CASE WHEN state = 'waiting' THEN expires_at END)",
    ),
    "payments": ("state, customer_id, refunded_idr", HAS_PAYER, "created_at"),
    "bank_transfers": ("state, amount", None, "greatest(created_at, submitted_at, received_at)"),
    "withdrawals": ("state, amount_idr", None, "greatest(created_at, approved_at, sent_at, finished_at)"),
    "transfers": ("state", None, "greatest(created_at, finished_at)"),
    "investments": ("state", None, "greatest(created_at, started_at, finished_at)"),
    "debts": ("state", None, "created_at"),
    "operations": ("state", LISTED_FLOWS, "greatest(created_at, finished_at)"),
}

FIND_PAYERS = """
UPDATE payments SET payer_id = customer_id WHERE state <> 'placed';
UPDATE payments SET payer_id = orders.customer_id
FROM (SELECT reference, customer_id FROM deposits UNION ALL SELECT reference, customer_id FROM fixed_vas) orders
WHERE orders.reference = payments.reference AND orders.customer_id <> payments.customer_id;
"""

FUNCTIONS = """
CREATE FUNCTION stamp_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.updated_at := clock_timestamp();
    RETURN NEW;
END $$;

-- A payment that is placed by the transaction that records it is seen only as its deposit, so it needs no payer.
CREATE FUNCTION record_payer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.customer_id IS NULL OR (NEW.state = 'placed' AND NEW.created_at = now()) THEN
        NEW.payer_id := NULL;
    ELSE
        NEW.payer_id := coalesce(NEW.payer_id, NEW.customer_id);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER record_payer BEFORE INSERT OR UPDATE OF state, customer_id ON payments FOR EACH ROW
    WHEN (NEW.state <> 'placed' OR NEW.payer_id IS NOT NULL) EXECUTE FUNCTION record_payer();
"""


def upgrade() -> None:
    op.add_column("payments", sa.Column("payer_id", sa.BigInteger()))
    op.execute(FIND_PAYERS)
    op.execute(FUNCTIONS)
    for table, (shown, where, last_changed) in TABLES.items():
        time = sa.DateTime(timezone=True)
        op.add_column(table, sa.Column("updated_at", time, nullable=False, server_default=sa.text("now()")))
        op.execute(f"UPDATE {table} SET updated_at = least({last_changed}, now()) WHERE {where or 'true'}")
        op.alter_column(table, "updated_at", server_default=sa.text("clock_timestamp()"))
        op.create_index(f"ix_{table}_updated", table, ["updated_at"], postgresql_where=where)
        old, new = (", ".join(f"{row}.{name}" for name in shown.split(", ")) for row in ("OLD", "NEW"))
        op.execute(
            f"CREATE TRIGGER stamp_update BEFORE UPDATE OF {shown} ON {table} FOR EACH ROW "
            f"WHEN (({old}) IS DISTINCT FROM ({new}){f' AND NEW.{where}' if where else ''}) "
            "EXECUTE FUNCTION stamp_update()"
        )
    for table in ("deposits", "bank_transfers"):
        op.create_index(f"ix_{table}_expiry", table, ["expires_at"], postgresql_where=EXPIRY_UNSTAMPED)
    op.create_index("ix_payments_of_payer", "payments", ["payer_id", "created_at"], postgresql_where=HAS_PAYER)
    op.create_index("ix_debts_of_customer", "debts", ["customer_id", "created_at"])
    op.create_index(
        "ix_operations_of_customer", "operations", ["customer_id", "created_at"], postgresql_where=LISTED_FLOWS
    )
