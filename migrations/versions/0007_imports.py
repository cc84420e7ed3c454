"""Why a destination's name is only similar, who approved it alone, and a client import's second person."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

APPROVED_ON_ITS_PAGE = """
UPDATE destinations SET approved_by_id = entry.actor_id
FROM audit_entries entry
WHERE entry.event = 'destinations.approved' AND (entry.details ->> 'destination_id')::bigint = destinations.id
"""
# An import by page took one person. Its audit entry was written in the transaction that added the destination.
APPROVED_BY_AN_IMPORT = """
UPDATE destinations SET approved_by_id = entry.actor_id
FROM audit_entries entry
WHERE entry.event = 'clients_imported' AND entry.actor_id IS NOT NULL AND entry.details -> 'banks' IS NOT NULL
    AND entry.customer_id = destinations.customer_id AND entry.created_at = destinations.created_at
"""
# The earlier check called a shorter name, or a wife's title, a match.
NO_LONGER_SURE = """
UPDATE destinations SET name_match = 'review'
WHERE state = 'pending' AND name_match = 'match' AND upper(holder_name) <> upper(bank_name)
"""


def upgrade() -> None:
    op.add_column("destinations", sa.Column("name_reason", sa.Text()))
    op.add_column("destinations", sa.Column("approved_by_id", sa.BigInteger()))
    op.create_foreign_key(op.f("fk_destinations_approved_by_id"), "destinations", "users", ["approved_by_id"], ["id"])
    for statement in (APPROVED_ON_ITS_PAGE, APPROVED_BY_AN_IMPORT, NO_LONGER_SURE):
        op.execute(statement)

    op.add_column("staged_files", sa.Column("kept_until", sa.DateTime(timezone=True)))
    op.add_column("client_imports", sa.Column("listing_id", sa.BigInteger()))
    op.add_column("client_imports", sa.Column("confirmed_by_id", sa.BigInteger()))
    op.create_foreign_key(
        op.f("fk_client_imports_confirmed_by_id"), "client_imports", "users", ["confirmed_by_id"], ["id"]
    )
