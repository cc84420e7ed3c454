"""Indexes that answer for a busy customer, or a busy member of staff, without reading their rows."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for table in ("deposits", "withdrawals"):
        columns = ["customer_id", "created_at"]
        op.create_index(f"ix_{table}_of_customer", table, columns, postgresql_include=["id", "state", "amount_idr"])
        op.drop_index(f"ix_{table}_customer_id_created_at", table)
    op.create_index(
        "ix_audit_entries_actor_event",
        "audit_entries",
        ["actor_id", "event", "id"],
        postgresql_where=sa.text("actor_id IS NOT NULL"),
    )
