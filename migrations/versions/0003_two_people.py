"""One two-person mechanism. Staff who exist now have no sponsor, so each counts as a second person."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("proposals", sa.Column("secret", sa.LargeBinary()))
    op.add_column("proposals", sa.Column("decided_at", sa.DateTime(timezone=True)))
    op.alter_column("proposals", "proposed_by_id", nullable=True)
    op.create_index("ix_proposals_waiting", "proposals", ["id"], postgresql_where="state = 'open'")
    op.add_column("users", sa.Column("sponsor_id", sa.BigInteger(), sa.ForeignKey("users.id")))
    op.add_column(
        "policy", sa.Column("listed_fixed_rates", sa.ARRAY(sa.Numeric(28, 8)), server_default="{}", nullable=False)
    )
    op.add_column(
        "policy", sa.Column("lone_approval_limit_idr", sa.BigInteger(), server_default="100000000", nullable=False)
    )
