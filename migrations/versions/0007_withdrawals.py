"""Why a payout waits, who took it, and until when a call about it may be under way."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("withdrawals", sa.Column("hold", sa.Enum(native_enum=False, length=40)))
    op.add_column("withdrawals", sa.Column("calling_until", sa.DateTime(timezone=True)))
    op.add_column("withdrawals", sa.Column("taken_by_id", sa.BigInteger(), sa.ForeignKey("users.id")))
    op.add_column("destinations", sa.Column("has_proof", sa.Boolean(), server_default="false", nullable=False))
