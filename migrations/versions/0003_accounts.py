"""The pool, checks on logins, password resets and staged uploads."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002b"

TIME = sa.DateTime(timezone=True)
PARTIAL_INDEXES = {
    "pool": (["type", "id"], "customer_id IS NULL AND deleted_at IS NULL"),
    "waiting": (
        ["type", "id"],
        "login IS NULL AND customer_id IS NOT NULL AND type <> 'WALLET' AND deleted_at IS NULL",
    ),
    "unfit": (["id"], "problem IS NOT NULL AND deleted_at IS NULL"),
    "to_check": (
        ["server_id", "check_due_at"],
        (
            "checked_at IS NULL AND mt_version = 5 AND keeper = 'kasir' AND deleted_at IS NULL AND NOT to_create "
            "AND (customer_id IS NULL OR type = 'LIVE')"
        ),
    ),
    "changing_keeper": (["id"], "changing_keeper"),
    "claimed": (["type", "claimed_at"], "claimed_at IS NOT NULL"),
    "listed": (["type", "active", "id"], "type <> 'WALLET' AND deleted_at IS NULL"),
}

# A login that failed its check never kept any of the account's money, so a mistyped one can be corrected.
BINDING_HOLDS = """
DROP TRIGGER binding_holds ON accounts;
CREATE TRIGGER binding_holds BEFORE UPDATE OF customer_id, type, denomination, fixed_rate, server_id, login
    ON accounts FOR EACH ROW
    WHEN (OLD.denomination IS NOT NULL AND (
        (NEW.customer_id, NEW.type) IS DISTINCT FROM (OLD.customer_id, OLD.type)
        OR (OLD.login IS NOT NULL AND (OLD.problem IS NULL OR OLD.keeper = 'mt5')
            AND (NEW.server_id, NEW.login) IS DISTINCT FROM (OLD.server_id, OLD.login))
        OR NEW.denomination <> OLD.denomination
        OR (NEW.denomination IS NOT NULL AND NEW.fixed_rate IS DISTINCT FROM OLD.fixed_rate)
        OR (NEW.denomination IS NULL AND NEW.keeper = 'kasir' AND NEW.balance <> 0)))
    EXECUTE FUNCTION refuse_change('a bound account keeps its owner, type, login, denomination and rate mode');
"""


def upgrade() -> None:
    op.add_column("accounts", sa.Column("claimed_at", TIME))
    op.add_column("accounts", sa.Column("to_create", sa.Boolean, server_default="false", nullable=False))
    op.add_column("accounts", sa.Column("to_announce", sa.Boolean, server_default="false", nullable=False))
    op.add_column("accounts", sa.Column("check_due_at", TIME, server_default=sa.func.now(), nullable=False))
    op.add_column("accounts", sa.Column("checked_at", TIME))
    op.add_column("accounts", sa.Column("problem", sa.String(40)))
    op.add_column("accounts", sa.Column("found_group", sa.Text))
    for name, (columns, where) in PARTIAL_INDEXES.items():
        op.create_index(f"ix_accounts_{name}", "accounts", columns, postgresql_where=sa.text(where))
    op.create_index("ix_accounts_server", "accounts", ["server_id", "id"])
    op.create_index("ix_accounts_login_prefix", "accounts", ["login"], postgresql_ops={"login": "text_pattern_ops"})
    op.execute(BINDING_HOLDS)

    op.create_table(
        "password_resets",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("account_id", sa.BigInteger, sa.ForeignKey("accounts.id"), nullable=False, unique=True),
        sa.Column("password", sa.LargeBinary, nullable=False),
        sa.Column("due_at", TIME),
    )
    op.create_table(
        "staged_files",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("created_at", TIME, server_default=sa.func.now(), nullable=False),
        sa.Column("user_id", sa.BigInteger, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
