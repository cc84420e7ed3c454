"""API keys and their stored answers, what a CRM knows of customers, and batches of credits."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0012"
down_revision = "0011"

TIME = sa.DateTime(timezone=True)

# The columns that the API shows. Under MT5, `balance` is net transfers, which it does not show.
USER_COLUMNS = (
    "email, legal_name, phone, level_id, language, active, closed_at, external_id, partner_code, is_provisional"
)
ACCOUNT_COLUMNS = (
    "customer_id, type, active, deleted_at, server_id, login, leverage, group_id, problem, blocker, keeper, "
    "denomination, fixed_rate, mt5_balance, to_announce, checked_at"
)


def upgrade() -> None:
    _add_keys()
    _add_customer_details()
    _stamp_customers_and_accounts()
    _add_credits()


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
    op.add_column("users", sa.Column("is_provisional", sa.Boolean, server_default="false", nullable=False))
    op.add_column("users", sa.Column("external_id", sa.Text))
    op.add_column("users", sa.Column("partner_code", sa.Text))
    op.create_index(
        "uq_users_external_id", "users", ["external_id"], unique=True, postgresql_where="external_id IS NOT NULL"
    )


def _has_changed(columns: str) -> str:
    old, new = (", ".join(f"{row}.{name}" for name in columns.split(", ")) for row in ("OLD", "NEW"))
    return f"({old}) IS DISTINCT FROM ({new})"


def _stamp_customers_and_accounts() -> None:
    op.add_column("users", sa.Column("updated_at", TIME, server_default=sa.text("clock_timestamp()"), nullable=False))
    op.create_index("ix_users_updated", "users", ["updated_at", "id"])
    op.create_index(
        "ix_users_of_partner",
        "users",
        ["partner_code", "updated_at", "id"],
        postgresql_where="partner_code IS NOT NULL",
    )
    op.add_column("accounts", sa.Column("updated_at", TIME))
    op.execute("UPDATE accounts SET updated_at = clock_timestamp() WHERE customer_id IS NOT NULL")
    op.create_index("ix_accounts_updated", "accounts", ["updated_at", "id"], postgresql_where="updated_at IS NOT NULL")
    op.execute(f"""
        CREATE TRIGGER stamp_update BEFORE UPDATE OF {USER_COLUMNS} ON users FOR EACH ROW
            WHEN ({_has_changed(USER_COLUMNS)}) EXECUTE FUNCTION stamp_update();
        CREATE TRIGGER stamp_insert BEFORE INSERT ON accounts FOR EACH ROW
            WHEN (NEW.customer_id IS NOT NULL) EXECUTE FUNCTION stamp_update();
        CREATE TRIGGER stamp_update BEFORE UPDATE OF {ACCOUNT_COLUMNS}, balance ON accounts FOR EACH ROW
            WHEN (
                coalesce(NEW.customer_id, OLD.customer_id) IS NOT NULL
                AND ({_has_changed(ACCOUNT_COLUMNS)} OR (NEW.keeper = 'kasir' AND NEW.balance <> OLD.balance))
            ) EXECUTE FUNCTION stamp_update();
    """)


def _add_credits() -> None:
    _create(
        "credit_batches",
        sa.Column("reference", sa.Text, nullable=False, unique=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("totals", JSONB, nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("api_key_id", sa.BigInteger, sa.ForeignKey("api_keys.id")),
        sa.Column("uploaded_by_id", sa.BigInteger, sa.ForeignKey("users.id")),
    )
    op.create_index("ix_credit_batches_digest", "credit_batches", ["digest"])
    op.create_index("ix_credit_batches_state_id", "credit_batches", ["state", "id"])
    op.execute("CREATE UNIQUE INDEX uq_credit_batches_name ON credit_batches (lower(name)) WHERE state <> 'declined'")
    _create(
        "credits",
        sa.Column("batch_id", sa.BigInteger, sa.ForeignKey("credit_batches.id"), nullable=False),
        sa.Column("reference", sa.Text, nullable=False),
        sa.Column("customer_id", sa.BigInteger, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("account_id", sa.BigInteger, sa.ForeignKey("accounts.id"), nullable=False),
        sa.Column("denomination", sa.Text, sa.ForeignKey("denominations.code"), nullable=False),
        sa.Column("amount", sa.Numeric(28, 8), nullable=False),
        sa.UniqueConstraint("batch_id", "account_id"),
        sa.CheckConstraint("amount > 0", name="positive"),
    )
    op.execute("""
        CREATE TRIGGER never_overwritten BEFORE UPDATE OR DELETE ON credits
            EXECUTE FUNCTION refuse_change('staff confirm the credits that they saw')
    """)
