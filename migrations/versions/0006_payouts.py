"""Payout attempts, Iris's failure codes, failovers, prunable webhook bodies and recovery codes."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

# Failed Iris payouts that wait in review get their code from the notifications that are already stored.
STORED_FAILURE_CODES = r"""
UPDATE provider_events SET failure_code = substring(encode(body, 'escape') FROM '"error_code"\s*:\s*"([0-9]+)"')
WHERE provider = 'midtrans' AND subject = 'payout' AND event = 'failed'
"""

# Until now, only a rejection gave a withdrawal a reason before its debit had finished.
CALLED_OFF = """
UPDATE withdrawals SET called_off_as = CASE WHEN reason <> '' THEN 'rejected' ELSE 'cancelled' END
WHERE cancel_requested
"""


def upgrade() -> None:
    op.add_column("withdrawals", sa.Column("called_off_as", sa.String(40)))
    op.execute(CALLED_OFF)
    _add_attempts()
    _change_webhooks()
    op.add_column("database_identity", sa.Column("failover_lineage", sa.Text()))
    op.add_column("database_identity", sa.Column("failover_beats", sa.BigInteger()))
    op.create_table(
        "recovery_codes",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("user_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.UniqueConstraint("user_id", "digest"),
    )


def _add_attempts() -> None:
    # Every existing payout is a first attempt, whose key and reference are what they were.
    op.add_column("withdrawals", sa.Column("attempt", sa.BigInteger(), server_default="1", nullable=False))
    op.add_column("withdrawals", sa.Column("failure_seen_at", sa.DateTime(timezone=True)))
    op.create_table(
        "ended_payout_attempts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("withdrawal_id", sa.BigInteger(), sa.ForeignKey("withdrawals.id"), nullable=False, index=True),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("payout_reference", sa.Text(), nullable=False),
        sa.Column("payout_id", sa.Text(), nullable=False),
        sa.Column("failure_code", sa.Text()),
        sa.Column("payout_key", sa.Text()),
        sa.Column("payout_body", sa.Text()),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.UniqueConstraint("payout_id", "provider"),
    )
    _partial_index(
        "ix_ended_payout_attempts_due", "ended_payout_attempts", ["provider", "due_at"], "due_at IS NOT NULL"
    )


def _change_webhooks() -> None:
    op.add_column("provider_events", sa.Column("failure_code", sa.Text()))
    op.alter_column("provider_events", "body", nullable=True)
    _partial_index("ix_provider_events_payout", "provider_events", ["subject_id"], "subject = 'payout'")
    _partial_index("ix_provider_events_with_body", "provider_events", ["created_at"], "body IS NOT NULL")
    op.execute(sa.text(STORED_FAILURE_CODES.replace(":", r"\:")))


def _partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, postgresql_where=sa.text(where))
