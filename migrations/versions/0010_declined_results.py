"""When an investment's result was last declined, which gives staff time to record another."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("investments", sa.Column("declined_at", sa.DateTime(timezone=True)))
