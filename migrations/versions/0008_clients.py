"""Client imports, their remarks, and the clients that they brought."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0008"
down_revision = "0007"

TIME = sa.DateTime(timezone=True)
CHOICE = sa.Enum(native_enum=False, length=40)


def _create(table: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        *columns,
    )


def upgrade() -> None:
    _create(
        "client_imports",
        sa.Column("state", CHOICE, nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("staged_id", sa.BigInteger()),
        sa.Column("by_id", sa.BigInteger(), sa.ForeignKey("users.id")),
        sa.Column("cut_over", TIME, nullable=False),
        sa.Column("invite", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("report", JSONB(), server_default="{}", nullable=False),
        sa.Column("finished_at", TIME),
        sa.Column("due_at", TIME),
    )
    _create(
        "client_import_remarks",
        sa.Column("import_id", sa.BigInteger(), sa.ForeignKey("client_imports.id"), nullable=False),
        sa.Column("row_number", sa.BigInteger(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("kind", CHOICE, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
    )
    _create(
        "moved_clients",
        sa.Column("customer_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False, unique=True),
        sa.Column("email", sa.Text(), nullable=False, unique=True),
        sa.Column("demo_login", sa.Text()),
        sa.Column("live_login", sa.Text()),
        sa.Column("invited_at", TIME),
        sa.Column("due_at", TIME),
    )
    op.create_index("ix_client_import_remarks_import_id_id", "client_import_remarks", ["import_id", "id"])
    for table, name, column, where in (
        ("client_imports", "due", "due_at", "due_at IS NOT NULL"),
        ("client_imports", "finished", "finished_at", "finished_at IS NOT NULL"),
        ("moved_clients", "due", "due_at", "due_at IS NOT NULL"),
        ("moved_clients", "uninvited", "id", "due_at IS NULL AND invited_at IS NULL"),
    ):
        op.create_index(f"ix_{table}_{name}", table, [column], postgresql_where=sa.text(where))
