"""One two-person mechanism. Staff who exist now have no sponsor, so each counts as a second person."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# A first approval was a column of the withdrawal. Its second approver is in the audit trail.
FIRST_APPROVALS = """
INSERT INTO proposals (created_at, kind, subject_id, reference, customer_id, terms, reason, state, proposed_by_id,
                       decided_by_id, decided_at)
SELECT created_at, 'withdrawal', id, upper(left(md5('first approval ' || reference), 10)), customer_id,
    jsonb_build_object('reference', reference), '',
    CASE WHEN state = 'held' THEN 'open' WHEN approved_at IS NULL THEN 'lapsed' ELSE 'confirmed' END,
    first_approver_id,
    (SELECT max(actor_id) FROM audit_entries AS entry
     WHERE entry.reference = withdrawals.reference AND event = 'withdrawals.approved'),
    coalesce(approved_at, finished_at)
FROM withdrawals WHERE first_approver_id IS NOT NULL
"""
# A first decision on a payout was a proposal about its review item.
PAYOUT_OUTCOMES = """
UPDATE proposals SET kind = 'payout_outcome', subject_id = withdrawals.id,
    terms = terms || jsonb_build_object('bank_reference', NULL)
FROM review_items JOIN withdrawals USING (reference)
WHERE proposals.kind = 'remedy' AND proposals.state = 'open' AND review_items.id = proposals.subject_id
    AND terms ->> 'remedy' IN ('paid', 'not_paid')
"""
TRADING_CHECKS = """
INSERT INTO trading_checks (withdrawal_id, deposit_id, server_id, login, multiplier, currency, due_at)
SELECT withdrawals.id, last_deposit.id, live.server_id, live.login, groups.multiplier,
    split_part(groups.denomination, ' ', 2), CASE WHEN live.id IS NOT NULL THEN now() END
FROM withdrawals
JOIN LATERAL (
    SELECT id FROM deposits WHERE customer_id = withdrawals.customer_id AND state = 'credited'
    ORDER BY credited_at DESC LIMIT 1
) AS last_deposit ON true
LEFT JOIN accounts AS live ON live.customer_id = withdrawals.customer_id AND live.type = 'LIVE'
    AND live.keeper = 'mt5' AND live.deleted_at IS NULL
LEFT JOIN groups ON groups.id = live.group_id
WHERE withdrawals.state = 'held' AND withdrawals.account_id IS NOT NULL
"""


def upgrade() -> None:
    op.add_column("proposals", sa.Column("secret", sa.LargeBinary()))
    op.add_column("proposals", sa.Column("decided_at", sa.DateTime(timezone=True)))
    op.alter_column("proposals", "proposed_by_id", nullable=True)
    op.create_index("ix_proposals_waiting", "proposals", ["id"], postgresql_where="state = 'open'")
    op.add_column("users", sa.Column("sponsor_id", sa.BigInteger(), sa.ForeignKey("users.id")))
    op.add_column(
        "policy", sa.Column("listed_fixed_rates", sa.ARRAY(sa.Numeric(28, 8)), server_default="{}", nullable=False)
    )
    op.add_column(
        "policy", sa.Column("lone_approval_limit_idr", sa.BigInteger(), server_default="100000000", nullable=False)
    )
    op.create_index("ix_users_sponsored", "users", ["sponsor_id"], postgresql_where="sponsor_id IS NOT NULL")
    op.create_index("ix_proposals_kind_subject_id", "proposals", ["kind", "subject_id"])
    op.add_column("rates", sa.Column("is_set_alone", sa.Boolean(), server_default="false", nullable=False))
    _withdrawals()
    _trading_checks()


def _withdrawals() -> None:
    op.execute(FIRST_APPROVALS)
    op.execute(PAYOUT_OUTCOMES)
    op.drop_column("withdrawals", "first_approver_id")
    op.add_column("withdrawals", sa.Column("worth_idr", sa.BigInteger()))
    op.add_column("withdrawals", sa.Column("lone_approver_id", sa.BigInteger(), sa.ForeignKey("users.id")))
    op.create_index(
        "ix_withdrawals_approved_alone",
        "withdrawals",
        ["lone_approver_id", "approved_at"],
        postgresql_where="lone_approver_id IS NOT NULL",
    )


def _trading_checks() -> None:
    op.create_table(
        "trading_checks",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.Column("withdrawal_id", sa.BigInteger(), sa.ForeignKey("withdrawals.id"), nullable=False, unique=True),
        sa.Column("deposit_id", sa.BigInteger(), sa.ForeignKey("deposits.id"), nullable=False),
        sa.Column("server_id", sa.BigInteger(), sa.ForeignKey("servers.id")),
        sa.Column("login", sa.Text()),
        sa.Column("multiplier", sa.BigInteger()),
        sa.Column("trades", sa.BigInteger()),
        sa.Column("result", sa.Numeric(28, 8)),
        sa.Column("currency", sa.Text()),
    )
    op.create_index(
        "ix_trading_checks_due", "trading_checks", ["server_id", "due_at"], postgresql_where="due_at IS NOT NULL"
    )
    op.execute(TRADING_CHECKS)
