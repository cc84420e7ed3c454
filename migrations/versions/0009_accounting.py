"""The dates of ledger entries, the daily close and the month."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0009"
down_revision = "0008"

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


NEVER_OVERWRITTEN = """
CREATE TRIGGER never_overwritten BEFORE UPDATE ON close_logins EXECUTE FUNCTION refuse_change('a close is final');
CREATE TRIGGER never_overwritten BEFORE UPDATE OR DELETE ON close_lines
    EXECUTE FUNCTION refuse_change('a close is final');
CREATE TRIGGER never_overwritten BEFORE UPDATE OR DELETE ON close_items
    EXECUTE FUNCTION refuse_change('a close is final');
CREATE TRIGGER never_overwritten BEFORE UPDATE OF is_interim, finished_at, is_complete, rates, owed_idr, held_idr
    ON closes FOR EACH ROW WHEN (OLD.finished_at IS NOT NULL) EXECUTE FUNCTION refuse_change('a close is final');
"""

ROWS_BEHIND_FIGURES = """
CREATE INDEX ix_entries_provider ON entries (provider, id) WHERE provider IS NOT NULL;
CREATE INDEX ix_entries_margin ON entries (id) WHERE debit = 'clearing_house' OR credit = 'clearing_house';
CREATE INDEX ix_close_logins_moved ON close_logins (close_id, server_id, login)
    WHERE kasir_deals <> 0 OR dealer_deals <> 0 OR trading <> 0 OR unexplained <> 0;
CREATE INDEX ix_close_logins_unexplained ON close_logins (close_id, server_id, login)
    WHERE unexplained <> 0 OR group_name IS NULL;
CREATE INDEX ix_close_logins_apart ON close_logins (close_id, server_id, login)
    WHERE account_id IS NULL OR currency IS NULL OR equity - credit < 0;
"""

# Crediting a short or over payment overwrote the amount ordered. Its review item still has it.
ORDERED_AMOUNTS = """
UPDATE deposits SET ordered_idr = CAST(evidence ->> 'expected_idr' AS bigint)
FROM review_items item
WHERE item.payment_id = deposits.payment_id AND item.reference = deposits.reference
    AND kind IN ('short_payment', 'over_payment', 'late_payment')
    AND CAST(evidence ->> 'expected_idr' AS bigint) <> deposits.amount_idr
"""

AMOUNT, MOMENT, ENUM = sa.Numeric(28, 8), sa.DateTime(timezone=True), sa.String(40)
WHOLE, TEXT, BOOLEAN = sa.BigInteger(), sa.Text(), sa.Boolean()


def upgrade() -> None:
    _date_entries()
    _keep_ordered_amounts()
    _create_closes()
    _create_dealer_deals()
    _create_journal()
    _create_table(
        "settlement_sightings",
        *(_required(name, TEXT) for name in ("provider", "kind", "subject_id", "own_id")),
        _required("amount_idr", AMOUNT),
        _required("minute", MOMENT),
        sa.Index("ix_settlement_sightings_provider_minute", "provider", "minute"),
    )


def _date_entries() -> None:
    op.add_column("entries", sa.Column("backdated_to", MOMENT))
    op.add_column("entries", sa.Column("late_from", MOMENT))
    _create_table(
        "closed_months",
        _required("first_day", sa.Date(), unique=True),
        _required("closed_by_id", WHOLE, sa.ForeignKey("users.id")),
    )
    op.execute(DATING)
    op.drop_index("ix_entries_fees")  # the export of fees now goes by ix_entries_dated_at


def _keep_ordered_amounts() -> None:
    op.add_column("deposits", sa.Column("ordered_idr", WHOLE))
    is_not_standing = sa.text("payment_id IS NOT NULL AND state NOT IN ('paid', 'credited')")
    op.create_index("ix_deposits_other_payment", "deposits", ["payment_id"], postgresql_where=is_not_standing)
    op.execute(ORDERED_AMOUNTS)


def _create_closes() -> None:
    _create_table(
        "closes",
        _required("is_interim", BOOLEAN),
        sa.Column("finished_at", MOMENT),
        _required("is_complete", BOOLEAN, server_default="false"),
        _required("rates", JSONB(), server_default="{}"),
        *(_required(name, WHOLE, server_default="0") for name in ("logins", "unexplained_logins", "last_entry_id")),
        _required("roll_forward", JSONB(), server_default="{}"),
        *(_required(name, AMOUNT, server_default="0") for name in ("owed_idr", "held_idr")),
        sa.Column("signed_by_id", WHOLE, sa.ForeignKey("users.id")),
        sa.Column("signed_at", MOMENT),
        sa.Column("note", TEXT),
        sa.Index("ix_closes_created_at", "created_at"),
    )
    _create_table(
        "close_lines",
        _required("close_id", WHOLE, sa.ForeignKey("closes.id")),
        _required("part", ENUM),
        sa.Column("server_id", WHOLE),
        _required("source", TEXT),
        _required("currency", TEXT),
        _required("amount", AMOUNT),
        sa.Column("count", WHOLE),
        sa.Column("read_at", MOMENT),
        sa.Column("read_by_close_id", WHOLE),
        sa.Column("error", TEXT),
        *(
            sa.Column(name, AMOUNT)
            for name in ("amount_idr", "moved_since", "in_ledger", "unbooked_fees", "unexplained")
        ),
        sa.Index("ix_close_lines_close_id", "close_id"),
    )
    _create_table(
        "close_items",
        _required("close_id", WHOLE, sa.ForeignKey("closes.id")),
        _required("part", ENUM),
        sa.Column("source", TEXT),
        sa.Column("reference", TEXT),
        sa.Column("account_id", WHOLE),
        _required("currency", TEXT),
        sa.Column("fixed_rate", AMOUNT),
        _required("amount", AMOUNT),
        sa.Index("ix_close_items_close_id_part_id", "close_id", "part", "id"),
    )
    op.create_table(
        "close_logins",
        *(sa.Column(name, WHOLE, primary_key=True) for name in ("close_id", "server_id", "login")),
        sa.Column("account_id", WHOLE),
        _required("is_keeper", BOOLEAN),
        sa.Column("group_name", TEXT),
        sa.Column("currency", TEXT),
        sa.Column("fixed_rate", AMOUNT),
        _required("read_at", MOMENT),
        *(_required(name, AMOUNT) for name in ("balance", "credit", "equity")),
        sa.Column("since_close_id", WHOLE),
        *(_required(name, AMOUNT) for name in ("opening", "kasir_deals", "dealer_deals", "trading", "unexplained")),
        _required("last_ticket", WHOLE),
        sa.Index("ix_close_logins_account", "account_id", "close_id", postgresql_where=sa.text("is_keeper")),
    )
    op.execute(NEVER_OVERWRITTEN)
    op.execute(ROWS_BEHIND_FIGURES)


def _create_dealer_deals() -> None:
    _create_table(
        "dealer_rules",
        *(_required(name, TEXT) for name in ("words", "currency", "explanation")),
        _required("is_deposit", BOOLEAN),
        _required("daily_limit", AMOUNT),
        sa.Column("ended_at", MOMENT),
        sa.CheckConstraint("daily_limit > 0", name=op.f("ck_dealer_rules_positive")),
    )
    _create_table(
        "dealer_deals",
        _required("server_id", WHOLE, sa.ForeignKey("servers.id")),
        sa.Column("ticket", WHOLE),
        sa.Column("since_close_id", WHOLE),
        *(_required(name, TEXT) for name in ("login", "currency", "comment")),
        sa.Column("account_id", WHOLE, sa.ForeignKey("accounts.id")),
        _required("amount", AMOUNT),
        _required("booked_at", MOMENT),
        sa.Column("explained_at", MOMENT),
        sa.Column("explanation", TEXT),
        sa.Column("rule_id", WHOLE, sa.ForeignKey("dealer_rules.id")),
        sa.UniqueConstraint("server_id", "ticket"),
        sa.Index("ix_dealer_deals_account_id_booked_at", "account_id", "booked_at"),
        sa.Index("ix_dealer_deals_login_booked_at", "login", "booked_at"),
        sa.Index("ix_dealer_deals_unexplained", "id", postgresql_where=sa.text("explained_at IS NULL")),
        sa.Index(
            "ix_dealer_deals_remainders", "since_close_id", postgresql_where=sa.text("since_close_id IS NOT NULL")
        ),
    )


def _create_journal() -> None:
    _create_table(
        "opening_balances",
        _required("source", TEXT, unique=True),
        _required("amount_idr", AMOUNT),
        _required("held_at", MOMENT),
    )
    _create_table(
        "journal_totals",
        _required("day", sa.Date()),
        sa.Column("late_from", sa.Date()),
        _required("debit", ENUM),
        _required("credit", ENUM),
        sa.Column("provider", TEXT),
        _required("currency", TEXT),
        _required("is_fixed_rate", BOOLEAN),
        _required("amount", AMOUNT),
        sa.Column("amount_idr", AMOUNT),
        sa.Index("ix_journal_totals_day", "day"),
    )
    op.create_table(
        "journal_days",
        sa.Column("day", sa.Date(), primary_key=True),
        _required("rates", JSONB(), server_default="{}"),
        _required("last_entry_id", WHOLE),
        _required("newest_entry_id", WHOLE),
        _required("added_up_at", MOMENT),
        _required("is_carried", BOOLEAN, server_default="false"),
        sa.Column("positions", JSONB()),
        sa.Column("balances", JSONB()),
        sa.Index("ix_journal_days_uncarried", "day", postgresql_where=sa.text("NOT is_carried")),
    )
    op.create_table("account_codes", sa.Column("account", TEXT, primary_key=True), _required("code", TEXT))


def _required(name: str, *definition: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *definition, nullable=False, **options)


def _create_table(name: str, *parts: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        *parts,
    )
