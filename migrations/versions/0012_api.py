"""API keys, and the answers kept for repeated requests."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0012"
down_revision = "0011"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _add_keys()
    _add_customer_details()


def _create(table: str, *columns: Any) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        *columns,
    )


def _add_keys() -> None:
    _create(
        "api_keys",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("ending", sa.Text, nullable=False),
        sa.Column("scopes", JSONB, nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("created_by_id", sa.BigInteger, sa.ForeignKey("users.id")),
        sa.Column("last_used_at", TIME),
    )
    op.create_index("uq_api_keys_name", "api_keys", ["name"], unique=True, postgresql_where="state <> 'revoked'")
    _create(
        "api_requests",
        sa.Column("api_key_id", sa.BigInteger, sa.ForeignKey("api_keys.id"), nullable=False),
        sa.Column("idempotency_key", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("running_until", TIME),
        sa.Column("answer", sa.LargeBinary),
        sa.UniqueConstraint("api_key_id", "idempotency_key"),
    )
    op.create_index("ix_api_requests_created_at", "api_requests", ["created_at"])


def _add_customer_details() -> None:
    op.add_column("users", sa.Column("external_id", sa.Text))
    op.add_column("users", sa.Column("partner_code", sa.Text))
    op.create_index(
        "uq_users_external_id", "users", ["external_id"], unique=True, postgresql_where="external_id IS NOT NULL"
    )
