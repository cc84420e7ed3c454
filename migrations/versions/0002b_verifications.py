"""The tables of identity verification."""

import sqlalchemy as sa
from alembic import op

revision = "0002b"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "verifications",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("submitted_at", sa.DateTime(timezone=True)),
        sa.Column("legal_name", sa.Text()),
        sa.Column("phone", sa.Text()),
        sa.Column("nik", sa.LargeBinary()),
        sa.Column("nik_digest", sa.Text()),
        sa.Column("birth_date", sa.LargeBinary()),
        sa.Column("ktp_image", sa.LargeBinary()),
        sa.Column("selfie_image", sa.LargeBinary()),
        sa.Column("decided_at", sa.DateTime(timezone=True)),
        sa.Column("decided_by_id", sa.BigInteger(), sa.ForeignKey("users.id")),
        sa.Column("level_id", sa.BigInteger(), sa.ForeignKey("levels.id")),
        sa.Column("rejection_reason", sa.Text()),
        sa.CheckConstraint(
            "state = 'draft' OR num_nulls(legal_name, submitted_at) = 0", name=op.f("ck_verifications_named")
        ),
    )
    op.create_index("ix_verifications_customer_id_id", "verifications", ["customer_id", "id"])
    op.create_index("ix_verifications_state_submitted_at_id", "verifications", ["state", "submitted_at", "id"])
    op.create_index("ix_verifications_nik_digest", "verifications", ["nik_digest"])
    op.create_index(
        "uq_verifications_open",
        "verifications",
        ["customer_id"],
        unique=True,
        postgresql_where=sa.text("state IN ('draft', 'pending')"),
    )
    op.create_table(
        "lookup_keys",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("key", sa.LargeBinary(), nullable=False),
    )
