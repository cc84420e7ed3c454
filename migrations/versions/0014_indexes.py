"""Indexes that serve a customer's pages without the tables, and lists and exports without a sort or a scan."""

from alembic import op

revision = "0014"
down_revision = "0013"

INDEXES = """
DROP INDEX ix_entries_account, ix_deposits_of_customer, ix_withdrawals_of_customer, ix_payments_reference;
CREATE INDEX ix_entries_account ON entries (account_id, id) INCLUDE (created_at, cause, step, credit, amount, currency)
    WHERE account_id IS NOT NULL;
CREATE INDEX ix_deposits_of_customer ON deposits (customer_id, created_at)
    INCLUDE (id, state, amount_idr, amount, reference, account_id, expires_at);
CREATE INDEX ix_withdrawals_of_customer ON withdrawals (customer_id, created_at)
    INCLUDE (id, state, amount_idr, amount, reference, fee, payment_id, wallet_id);
CREATE INDEX ix_payments_reference_id ON payments (reference, id);
DROP INDEX ix_audit_entries_customer_id_id;
CREATE INDEX ix_audit_entries_customer_id_id_event ON audit_entries (customer_id, id, event);
CREATE INDEX ix_destinations_kind ON destinations (kind);

CREATE INDEX ix_accounts_demo ON accounts (id) WHERE type = 'DEMO' AND deleted_at IS NULL;
CREATE INDEX ix_accounts_live ON accounts (id) WHERE type = 'LIVE' AND deleted_at IS NULL;
CREATE INDEX ix_accounts_server_type ON accounts (server_id, type, id) WHERE type <> 'WALLET' AND deleted_at IS NULL;
CREATE INDEX ix_accounts_pooled ON accounts (id) WHERE customer_id IS NULL AND deleted_at IS NULL;

DROP INDEX ix_deposits_created_at, ix_withdrawals_created_at, ix_audit_entries_created_at;
CREATE INDEX ix_deposits_created_at_id ON deposits (created_at, id);
CREATE INDEX ix_withdrawals_created_at_id ON withdrawals (created_at, id);
CREATE INDEX ix_audit_entries_created_at_id ON audit_entries (created_at, id);
"""


def upgrade() -> None:
    op.execute(INDEXES)
