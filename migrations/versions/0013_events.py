"""Events for the broker's own systems, their endpoints and deliveries, and sign-in links."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0013"
down_revision = "0012"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _add_events()
    _add_deliveries()
    _add_sign_in_links()


def _create(table: str, *columns: Any) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        *columns,
    )


def _add_events() -> None:
    _create(
        "events",
        sa.Column("type", sa.String(40), nullable=False),
        sa.Column("customer_id", sa.BigInteger, nullable=False),
        sa.Column("reference", sa.Text),
        sa.Column("facts", JSONB, server_default="{}", nullable=False),
        sa.Column("position", sa.BigInteger),
        sa.Column("mark", sa.Text),
        sa.Column("published_at", TIME),
        sa.Column("public_id", sa.Text),
        sa.Column("body", sa.Text),
    )
    op.create_index("ix_events_unpublished", "events", ["id"], postgresql_where="position IS NULL")
    op.create_index("uq_events_position", "events", ["position"], unique=True, postgresql_where="position IS NOT NULL")
    op.create_index("ix_events_reference", "events", ["reference"], postgresql_where="position IS NOT NULL")


def _add_deliveries() -> None:
    _create(
        "event_endpoints",
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("version", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("secret", sa.LargeBinary, nullable=False),
        sa.Column("previous_secret", sa.LargeBinary),
        sa.Column("previous_secret_until", TIME),
    )
    table = "event_deliveries"
    _create(
        table,
        sa.Column("due_at", TIME),
        sa.Column("event_id", sa.BigInteger, sa.ForeignKey("events.id", ondelete="CASCADE"), nullable=False),
        sa.Column("endpoint_id", sa.BigInteger, sa.ForeignKey("event_endpoints.id"), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("queued_at", TIME, nullable=False),
        sa.Column("attempts", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("tried_at", TIME),
        sa.Column("status", sa.BigInteger),
        sa.Column("failure", sa.Text),
    )
    for columns in (["event_id"], ["endpoint_id", "id"], ["endpoint_id", "state", "id"]):
        op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)
    op.create_index(f"ix_{table}_due", table, ["endpoint_id", "due_at"], postgresql_where="due_at IS NOT NULL")


def _add_sign_in_links() -> None:
    _create(
        "sign_in_links",
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("customer_id", sa.BigInteger, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("session_key", sa.Text, nullable=False),
        sa.Column("api_key_id", sa.BigInteger, sa.ForeignKey("api_keys.id"), nullable=False),
        sa.Column("page", sa.Text, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("session_ends_at", TIME),
    )
