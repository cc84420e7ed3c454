"""The dates of ledger entries, the daily close and the month."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

DATING = """
CREATE INDEX ix_entries_dated_at ON entries (least(backdated_to, created_at));

-- Closing a month takes the same lock exclusively, so an entry is either in the month's figures or marked late.
CREATE FUNCTION mark_late_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(20, hashtext(''));
    IF EXISTS (
        SELECT FROM closed_months
        WHERE first_day >= date_trunc('month', NEW.backdated_to AT TIME ZONE 'Asia/Jakarta')
    ) THEN
        NEW.late_from := NEW.backdated_to;
        NEW.backdated_to := NULL;
    END IF;
    RETURN NEW;
END $$;

-- The current month cannot be closed, so an ordinary posting never calls the function.
CREATE TRIGGER mark_late_entry BEFORE INSERT ON entries FOR EACH ROW
    WHEN (NEW.backdated_to < date_trunc('month', NEW.created_at, 'Asia/Jakarta'))
    EXECUTE FUNCTION mark_late_entry();

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON closed_months
    EXECUTE FUNCTION refuse_change('a closed month stays closed');
"""


def upgrade() -> None:
    _date_entries()


def _date_entries() -> None:
    op.add_column("entries", sa.Column("backdated_to", sa.DateTime(timezone=True)))
    op.add_column("entries", sa.Column("late_from", sa.DateTime(timezone=True)))
    _create_table(
        "closed_months",
        sa.Column("first_day", sa.Date(), nullable=False, unique=True),
        sa.Column("closed_by_id", sa.BigInteger(), sa.ForeignKey("users.id"), nullable=False),
    )
    op.execute(DATING)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), server_default="false", nullable=False)


def _create_table(name: str, *parts: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        *parts,
    )
