"""Notes, daily totals, probes and alerts, and the indexes behind search and exports."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("news", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alerts")),
    )
    op.create_index("ix_alerts_due", "alerts", ["due_at"], unique=False, postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_table(
        "daily_totals",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("counted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("payments", sa.BigInteger(), nullable=False),
        sa.Column("received_idr", sa.BigInteger(), nullable=False),
        sa.Column("payouts", sa.BigInteger(), nullable=False),
        sa.Column("paid_out_idr", sa.BigInteger(), nullable=False),
        sa.Column("credits", sa.BigInteger(), nullable=False),
        sa.Column("median_credit_seconds", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.Column("p95_credit_seconds", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.PrimaryKeyConstraint("day", name=op.f("pk_daily_totals")),
    )
    op.create_table(
        "server_probes",
        sa.Column("server_id", sa.BigInteger(), nullable=False),
        sa.Column("probed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("failing_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["server_id"], ["servers.id"], name=op.f("fk_server_probes_server_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("server_id", name=op.f("pk_server_probes")),
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("author_id", sa.BigInteger(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=True),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_notes_author_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_notes_customer_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notes")),
    )
    op.create_index(op.f("ix_notes_customer_id_id"), "notes", ["customer_id", "id"], unique=False)
    op.create_index(op.f("ix_notes_reference"), "notes", ["reference"], unique=False)
    op.create_index("ix_audit_entries_created_at", "audit_entries", ["created_at"], unique=False)
    op.create_index("ix_deposits_amount_idr", "deposits", ["amount_idr", "id"], unique=False)
    op.create_index(
        "ix_deposits_va_number",
        "deposits",
        ["code", "id"],
        unique=False,
        postgresql_where=sa.text("code IS NOT NULL AND method <> 'qris'"),
    )
    op.create_index(
        "ix_entries_fees",
        "entries",
        ["created_at", "id"],
        unique=False,
        postgresql_where=sa.text(
            "(debit IN ('fees', 'provider_fees', 'vat') OR credit IN ('fees', 'provider_fees', 'vat'))"
        ),
    )
    op.create_index(
        "ix_users_email_prefix", "users", ["email"], unique=False, postgresql_ops={"email": "text_pattern_ops"}
    )
    op.create_index(
        "ix_users_name_words",
        "users",
        [sa.literal_column("to_tsvector('simple'::regconfig, translate(legal_name, './-'::text, '   '::text))")],
        unique=False,
        postgresql_using="gin",
    )
    op.create_index("ix_users_phone", "users", ["phone"], unique=False)
    op.create_index("ix_withdrawals_amount", "withdrawals", ["amount", "id"], unique=False)
    op.create_index("ix_withdrawals_amount_idr", "withdrawals", ["amount_idr", "id"], unique=False)
    op.create_index(
        "ix_withdrawals_finished",
        "withdrawals",
        ["finished_at"],
        unique=False,
        postgresql_where=sa.text("finished_at IS NOT NULL"),
    )
