"""Tables for wallets and investments."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TERMS_GUARD = """
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON plan_terms
    EXECUTE FUNCTION refuse_change('terms are never changed: add a version');
"""


def upgrade() -> None:
    op.create_table(
        "plans",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("minimum", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("maximum", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("durations_days", sa.ARRAY(sa.Integer()), nullable=False),
        sa.Column("enabled", sa.Boolean(), server_default="false", nullable=False),
        sa.CheckConstraint("0 < minimum AND minimum <= maximum", name=op.f("ck_plans_limits")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_plans_denomination")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_plans")),
        sa.UniqueConstraint("name", name=op.f("uq_plans_name")),
    )
    op.create_table(
        "plan_terms",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("plan_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("cancel_days", sa.BigInteger(), nullable=False),
        sa.Column("grace_days", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["plan_id"], ["plans.id"], name=op.f("fk_plan_terms_plan_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_plan_terms")),
        sa.UniqueConstraint("plan_id", "version", name=op.f("uq_plan_terms_plan_id_version")),
    )
    op.create_table(
        "bank_transfers",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("fixed_rate", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.Column("sent_as", sa.Text(), nullable=False),
        sa.Column("instructions", sa.Text(), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("proof", sa.LargeBinary(), nullable=True),
        sa.Column("claimed_reference", sa.Text(), nullable=True),
        sa.Column("submitted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("bank_reference", sa.Text(), nullable=True),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "(bank_reference IS NULL) = (received_at IS NULL)", name=op.f("ck_bank_transfers_received_with_reference")
        ),
        sa.CheckConstraint("amount > 0", name=op.f("ck_bank_transfers_positive")),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_bank_transfers_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_bank_transfers_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_bank_transfers_denomination")),
        sa.ForeignKeyConstraint(["sent_as"], ["denominations.code"], name=op.f("fk_bank_transfers_sent_as")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_bank_transfers")),
    )
    op.create_index(op.f("ix_bank_transfers_bank_reference"), "bank_transfers", ["bank_reference"], unique=True)
    op.create_index(
        op.f("ix_bank_transfers_customer_id_created_at"), "bank_transfers", ["customer_id", "created_at"], unique=False
    )
    op.create_index(op.f("ix_bank_transfers_reference"), "bank_transfers", ["reference"], unique=True)
    op.create_index(op.f("ix_bank_transfers_state_id"), "bank_transfers", ["state", "id"], unique=False)
    op.create_table(
        "investments",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("plan_id", sa.BigInteger(), nullable=False),
        sa.Column("terms_id", sa.BigInteger(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("principal", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("duration_days", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("matures_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("proposal_id", sa.BigInteger(), nullable=True),
        sa.Column("proposed_result", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.Column("result", sa.Numeric(precision=28, scale=8), nullable=True),
        sa.Column("evidence", sa.Text(), nullable=True),
        sa.Column("cancellation", sa.String(40), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "state NOT IN ('paying', 'completed') OR result IS NOT NULL", name=op.f("ck_investments_paid_on_a_result")
        ),
        sa.CheckConstraint("(result IS NULL) = (evidence IS NULL)", name=op.f("ck_investments_result_has_evidence")),
        sa.CheckConstraint("cancellation IS NULL OR result IS NULL", name=op.f("ck_investments_result_stands")),
        sa.CheckConstraint("principal > 0", name=op.f("ck_investments_positive")),
        sa.CheckConstraint("result >= -principal", name=op.f("ck_investments_loss_within_principal")),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_investments_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_investments_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_investments_denomination")),
        sa.ForeignKeyConstraint(["plan_id"], ["plans.id"], name=op.f("fk_investments_plan_id")),
        sa.ForeignKeyConstraint(["proposal_id"], ["proposals.id"], name=op.f("fk_investments_proposal_id")),
        sa.ForeignKeyConstraint(["terms_id"], ["plan_terms.id"], name=op.f("fk_investments_terms_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_investments")),
    )
    op.create_index(
        op.f("ix_investments_customer_id_created_at"), "investments", ["customer_id", "created_at"], unique=False
    )
    op.create_index(
        "ix_investments_due", "investments", ["due_at"], unique=False, postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_index(
        "ix_investments_no_result",
        "investments",
        ["matures_at", "id"],
        unique=False,
        postgresql_where=sa.text("state = 'active' AND result IS NULL"),
    )
    op.create_index(op.f("ix_investments_plan_id_id"), "investments", ["plan_id", "id"], unique=False)
    op.create_index(
        "ix_investments_proposal",
        "investments",
        ["proposal_id", "id"],
        unique=False,
        postgresql_where=sa.text("proposal_id IS NOT NULL"),
    )
    op.create_index(op.f("ix_investments_reference"), "investments", ["reference"], unique=True)
    op.create_index(op.f("ix_investments_state_id"), "investments", ["state", "id"], unique=False)
    op.create_table(
        "transfers",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("wallet_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("fee", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("ticket", sa.BigInteger(), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("amount > 0 AND fee >= 0", name=op.f("ck_transfers_positive")),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_transfers_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_transfers_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_transfers_denomination")),
        sa.ForeignKeyConstraint(["wallet_id"], ["accounts.id"], name=op.f("fk_transfers_wallet_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_transfers")),
    )
    op.create_index(
        op.f("ix_transfers_customer_id_created_at"), "transfers", ["customer_id", "created_at"], unique=False
    )
    op.create_index(op.f("ix_transfers_reference"), "transfers", ["reference"], unique=True)
    op.execute(TERMS_GUARD)
