"""Tables for reconciliation."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "database_identity",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("lineage", sa.Text(), nullable=False),
        sa.Column("beats", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("beat_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("gap_since", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("id = 1", name=op.f("ck_database_identity_one_row")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_database_identity")),
    )
    op.create_table(
        "settlement_differences",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column(
            "question",
            sa.Enum(
                "payment",
                "reversal",
                "payout",
                "return",
                "omitted_payment",
                "omitted_payout",
                "unreported_payment",
                "unreported_payout",
                "charge",
                "other",
                name="question",
                native_enum=False,
                length=40,
            ),
            nullable=False,
        ),
        sa.Column("row_number", sa.BigInteger(), nullable=True),
        sa.Column("subject_id", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("amount_idr", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("expected_idr", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.Column("fee_idr", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "position", name=op.f("pk_settlement_differences")),
    )
    op.create_table(
        "settlement_subjects",
        sa.Column("key", sa.Uuid(), nullable=False),
        sa.Column("fee_idr", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.Column("vat_idr", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_settlement_subjects")),
    )
    op.create_table(
        "reconciliation_runs",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column(
            "kind",
            sa.Enum(
                "sweep",
                "orders",
                "report",
                "upload",
                "payouts",
                "deals",
                "books",
                "restore",
                name="runkind",
                native_enum=False,
                length=40,
            ),
            nullable=False,
        ),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column(
            "state", sa.Enum("running", "done", "failed", name="runstate", native_enum=False, length=40), nullable=False
        ),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("progress", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("checked", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("repaired", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("found", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("started_by_id", sa.BigInteger(), nullable=True),
        sa.Column("file_name", sa.Text(), nullable=True),
        sa.Column("gzipped_file", sa.LargeBinary(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["started_by_id"], ["users.id"], name=op.f("fk_reconciliation_runs_started_by_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reconciliation_runs")),
    )
    op.create_index(
        "ix_reconciliation_runs_due",
        "reconciliation_runs",
        ["due_at"],
        unique=False,
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        op.f("ix_reconciliation_runs_kind_subject_id"), "reconciliation_runs", ["kind", "subject", "id"], unique=False
    )
    op.create_index(
        "ix_reconciliation_runs_running",
        "reconciliation_runs",
        ["kind"],
        unique=False,
        postgresql_where=sa.text("state = 'running'"),
    )
    op.create_table(
        "reconciliation_findings",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["review_items.id"], name=op.f("fk_reconciliation_findings_item_id")),
        sa.ForeignKeyConstraint(["run_id"], ["reconciliation_runs.id"], name=op.f("fk_reconciliation_findings_run_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reconciliation_findings")),
        sa.UniqueConstraint("item_id", name=op.f("uq_reconciliation_findings_item_id")),
    )
    op.create_index(
        op.f("ix_reconciliation_findings_run_id_id"), "reconciliation_findings", ["run_id", "id"], unique=False
    )
    op.create_index("ix_operations_finished_on_server", "operations", ["server_id", "finished_at"], unique=False)
    op.execute(
        "INSERT INTO database_identity (id, fingerprint, lineage, beat_at) VALUES (1, '', gen_random_uuid(), now())"
    )
