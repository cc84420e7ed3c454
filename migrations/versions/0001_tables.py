"""Every table and index."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "alarms",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("link", sa.Text(), nullable=False),
        sa.Column("evidence", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("notified_at", sa.DateTime(timezone=True)),
        sa.Column("cleared_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alarms")),
    )
    op.create_index("ix_alarms_untold", "alarms", ["id"], postgresql_where=sa.text("notified_at IS NULL"))
    op.create_index(
        "uq_alarms_standing", "alarms", ["kind", "cause"], unique=True, postgresql_where=sa.text("cleared_at IS NULL")
    )
    op.create_table(
        "alerts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("news", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alerts")),
    )
    op.create_index("ix_alerts_due", "alerts", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_table(
        "daily_totals",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("counted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("payments", sa.BigInteger(), nullable=False),
        sa.Column("received_idr", sa.BigInteger(), nullable=False),
        sa.Column("payouts", sa.BigInteger(), nullable=False),
        sa.Column("paid_out_idr", sa.BigInteger(), nullable=False),
        sa.Column("credits", sa.BigInteger(), nullable=False),
        sa.Column("median_credit_seconds", sa.Numeric(precision=28, scale=8)),
        sa.Column("p95_credit_seconds", sa.Numeric(precision=28, scale=8)),
        sa.PrimaryKeyConstraint("day", name=op.f("pk_daily_totals")),
    )
    op.create_table(
        "database_identity",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("lineage", sa.Text(), nullable=False),
        sa.Column("beats", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("beat_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("gap_since", sa.DateTime(timezone=True)),
        sa.CheckConstraint("id = 1", name=op.f("ck_database_identity_one_row")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_database_identity")),
    )
    op.create_table(
        "denominations",
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("places", sa.BigInteger(), nullable=False),
        sa.Column("enabled", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("daily_cap", sa.Numeric(precision=28, scale=8)),
        sa.Column("monthly_cap", sa.Numeric(precision=28, scale=8)),
        sa.Column("minimum_withdrawal", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("withdrawal_fee", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("withdrawal_fee_percent", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("transfer_fee_percent", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("second_approval_above", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("automatic_approval_up_to", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("deposit_instructions", sa.Text(), server_default="", nullable=False),
        sa.CheckConstraint("code ~ '^(FIAT|SPOT) [A-Z0-9]{2,10}$'", name=op.f("ck_denominations_code")),
        sa.CheckConstraint(
            "NOT enabled OR (daily_cap IS NOT NULL AND monthly_cap IS NOT NULL)",
            name=op.f("ck_denominations_caps_when_enabled"),
        ),
        sa.CheckConstraint("places BETWEEN 0 AND 8", name=op.f("ck_denominations_places")),
        sa.PrimaryKeyConstraint("code", name=op.f("pk_denominations")),
    )
    op.create_table(
        "levels",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("features", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("is_starting", sa.Boolean(), server_default="false", nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_levels")),
        sa.UniqueConstraint("name", name=op.f("uq_levels_name")),
    )
    op.create_index(
        "uq_levels_starting", "levels", ["is_starting"], unique=True, postgresql_where=sa.text("is_starting")
    )
    op.create_table(
        "lookup_keys",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_lookup_keys")),
    )
    op.create_table(
        "order_watches",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("reusable", sa.Boolean(), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closes_at", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_order_watches")),
        sa.UniqueConstraint("reference", "provider", name=op.f("uq_order_watches_reference_provider")),
    )
    op.create_index(
        "ix_order_watches_due", "order_watches", ["provider", "due_at"], postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_table(
        "payments",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("payment_id", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("amount_idr", sa.BigInteger(), nullable=False),
        sa.Column("paid_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("customer_id", sa.BigInteger()),
        sa.Column("releases", sa.BigInteger(), server_default="0", nullable=False),
        sa.CheckConstraint("amount_idr > 0", name=op.f("ck_payments_positive")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_payments")),
        sa.UniqueConstraint("payment_id", "provider", name=op.f("uq_payments_payment_id_provider")),
    )
    op.create_index(op.f("ix_payments_paid_at"), "payments", ["paid_at"])
    op.create_index(op.f("ix_payments_reference"), "payments", ["reference"])
    op.create_index("ix_payments_suspense", "payments", ["id"], postgresql_where=sa.text("state = 'suspense'"))
    op.create_table(
        "policy",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("brand_name", sa.Text(), server_default="Kasir", nullable=False),
        sa.Column("brand_colour", sa.Text(), server_default="#0b5d52", nullable=False),
        sa.Column("brand_logo", sa.LargeBinary()),
        sa.Column("brand_logo_digest", sa.Text()),
        sa.Column("support_contact", sa.Text(), server_default="", nullable=False),
        sa.Column("minimum_deposit_idr", sa.BigInteger(), server_default="10000", nullable=False),
        sa.Column("maximum_deposit_idr", sa.BigInteger(), server_default="1000000000", nullable=False),
        sa.Column("deposit_spread_percent", sa.Numeric(precision=28, scale=8), server_default="0.5", nullable=False),
        sa.Column("withdrawal_spread_percent", sa.Numeric(precision=28, scale=8), server_default="0.5", nullable=False),
        sa.Column("default_fixed_rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("provider_order", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("ewallet_payouts", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("credentials_hold_hours", sa.BigInteger(), server_default="72", nullable=False),
        sa.Column("low_stock_logins", sa.BigInteger(), server_default="10", nullable=False),
        sa.Column("low_stock_days", sa.BigInteger(), server_default="3", nullable=False),
        sa.CheckConstraint("id = 1", name=op.f("ck_policy_one_row")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_policy")),
    )
    op.create_table(
        "provider_events",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.Text()),
        sa.Column("reference", sa.Text()),
        sa.Column("says_paid", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("misses", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_provider_events")),
    )
    op.create_index(
        "ix_provider_events_due",
        "provider_events",
        ["provider", "subject", "due_at"],
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(op.f("ix_provider_events_reference"), "provider_events", ["reference"])
    op.create_table(
        "provider_statuses",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("failing_until", sa.DateTime(timezone=True)),
        sa.Column("last_error", sa.Text()),
        sa.Column("balance_idr", sa.BigInteger()),
        sa.Column("balance_read_at", sa.DateTime(timezone=True)),
        sa.Column("swept_until", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_provider_statuses")),
    )
    op.create_table(
        "rates",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("source", sa.String(40), nullable=False),
        sa.Column("rate", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("published_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("valid_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("valid_until", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("rate > 0", name=op.f("ck_rates_positive")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rates")),
    )
    op.create_index(op.f("ix_rates_currency_valid_until"), "rates", ["currency", "valid_until"])
    op.create_table(
        "roles",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_roles")),
        sa.UniqueConstraint("name", name=op.f("uq_roles_name")),
    )
    op.create_table(
        "servers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("api_url", sa.Text()),
        sa.Column("manager_login", sa.Text()),
        sa.Column("manager_password", sa.LargeBinary()),
        sa.Column("ca_pem", sa.Text()),
        sa.Column("connections", sa.BigInteger(), server_default="4", nullable=False),
        sa.Column("terminal_url", sa.Text()),
        sa.Column("rate_symbol", sa.Text()),
        sa.Column("demo_pool_target", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("live_pool_target", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("demo_pool_group", sa.Text()),
        sa.Column("live_pool_group", sa.Text()),
        sa.Column("next_login", sa.BigInteger()),
        sa.CheckConstraint("connections BETWEEN 1 AND 32", name=op.f("ck_servers_connections")),
        sa.CheckConstraint(
            "num_nulls(api_url, manager_login, manager_password) IN (0, 3)", name=op.f("ck_servers_whole_credentials")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_servers")),
        sa.UniqueConstraint("name", name=op.f("uq_servers_name")),
    )
    op.create_table(
        "settlement_differences",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("question", sa.String(40), nullable=False),
        sa.Column("row_number", sa.BigInteger()),
        sa.Column("subject_id", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("amount_idr", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("expected_idr", sa.Numeric(precision=28, scale=8)),
        sa.Column("fee_idr", sa.Numeric(precision=28, scale=8)),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "position", name=op.f("pk_settlement_differences")),
    )
    op.create_table(
        "settlement_subjects",
        sa.Column("key", sa.Uuid(), nullable=False),
        sa.Column("fee_idr", sa.Numeric(precision=28, scale=8)),
        sa.Column("vat_idr", sa.Numeric(precision=28, scale=8)),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_settlement_subjects")),
    )
    op.create_table(
        "groups",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("server_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("multiplier", sa.BigInteger(), server_default="1", nullable=False),
        sa.CheckConstraint("multiplier > 0", name=op.f("ck_groups_multiplier")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_groups_denomination")),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_groups_server_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_groups")),
        sa.UniqueConstraint("server_id", "name", name=op.f("uq_groups_server_id_name")),
    )
    op.create_table(
        "plans",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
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
        "server_probes",
        sa.Column("server_id", sa.BigInteger(), nullable=False),
        sa.Column("probed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("failing_since", sa.DateTime(timezone=True)),
        sa.Column("error", sa.Text()),
        sa.ForeignKeyConstraint(
            ["server_id"], ["servers.id"], name=op.f("fk_server_probes_server_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("server_id", name=op.f("pk_server_probes")),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("password", sa.Text()),
        sa.Column("active", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("fs_uniquifier", sa.Text(), nullable=False),
        sa.Column("confirmed_at", sa.DateTime(timezone=True)),
        sa.Column("tf_primary_method", sa.Text()),
        sa.Column("tf_totp_secret", sa.LargeBinary()),
        sa.Column("tf_last_counter", sa.BigInteger()),
        sa.Column("credentials_changed_at", sa.DateTime(timezone=True)),
        sa.Column("language", sa.Text(), server_default="id", nullable=False),
        sa.Column("legal_name", sa.Text()),
        sa.Column("phone", sa.Text()),
        sa.Column("level_id", sa.BigInteger()),
        sa.ForeignKeyConstraint(["level_id"], ["levels.id"], name=op.f("fk_users_level_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("email", name=op.f("uq_users_email")),
        sa.UniqueConstraint("fs_uniquifier", name=op.f("uq_users_fs_uniquifier")),
    )
    op.create_index("ix_users_email_prefix", "users", ["email"], postgresql_ops={"email": "text_pattern_ops"})
    op.create_index(
        "ix_users_name_words",
        "users",
        [sa.literal_column("to_tsvector('simple'::regconfig, translate(legal_name, './-'::text, '   '::text))")],
        postgresql_using="gin",
    )
    op.create_index("ix_users_phone", "users", ["phone"])
    op.create_index("uq_users_email_lower", "users", [sa.literal_column("lower(email)")], unique=True)
    op.create_table(
        "accounts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("customer_id", sa.BigInteger()),
        sa.Column("type", sa.String(40), nullable=False),
        sa.Column("active", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True)),
        sa.Column("server_id", sa.BigInteger()),
        sa.Column("login", sa.Text()),
        sa.Column("password", sa.LargeBinary()),
        sa.Column("mt_version", sa.BigInteger()),
        sa.Column("leverage", sa.BigInteger(), server_default="1", nullable=False),
        sa.Column("group_id", sa.BigInteger()),
        sa.Column("claimed_at", sa.DateTime(timezone=True)),
        sa.Column("to_create", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("to_announce", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("check_due_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("checked_at", sa.DateTime(timezone=True)),
        sa.Column("problem", sa.String(40), nullable=True),
        sa.Column("found_group", sa.Text()),
        sa.Column("keeper", sa.String(40), server_default="kasir", nullable=False),
        sa.Column("changing_keeper", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("denomination", sa.Text()),
        sa.Column("fixed_rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("balance", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("moved_at", sa.DateTime(timezone=True)),
        sa.Column("mt5_balance", sa.Numeric(precision=28, scale=8)),
        sa.Column("mt5_free_margin", sa.Numeric(precision=28, scale=8)),
        sa.Column("mt5_read_at", sa.DateTime(timezone=True)),
        sa.Column("daily_cap", sa.Numeric(precision=28, scale=8)),
        sa.Column("daily_used", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("daily_anchor", sa.DateTime(timezone=True)),
        sa.Column("monthly_cap", sa.Numeric(precision=28, scale=8)),
        sa.Column("monthly_used", sa.Numeric(precision=28, scale=8), server_default="0", nullable=False),
        sa.Column("monthly_anchor", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.CheckConstraint(
            "keeper = 'kasir' OR (login IS NOT NULL AND group_id IS NOT NULL)", name=op.f("ck_accounts_mt5_has_login")
        ),
        sa.CheckConstraint("keeper = 'mt5' OR balance >= 0", name=op.f("ck_accounts_not_overdrawn")),
        sa.CheckConstraint("type <> 'DEMO' OR denomination IS NULL", name=op.f("ck_accounts_demo_unbound")),
        sa.CheckConstraint(
            "type <> 'WALLET' OR (denomination IS NOT NULL AND login IS NULL)", name=op.f("ck_accounts_wallet")
        ),
        sa.CheckConstraint("(login IS NULL) = (server_id IS NULL)", name=op.f("ck_accounts_login_with_server")),
        sa.CheckConstraint("denomination IS NULL OR customer_id IS NOT NULL", name=op.f("ck_accounts_bound_has_owner")),
        sa.CheckConstraint("fixed_rate > 0", name=op.f("ck_accounts_fixed_rate")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_accounts_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_accounts_denomination")),
        sa.ForeignKeyConstraint(["group_id"], ["groups.id"], name=op.f("fk_accounts_group_id")),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_accounts_server_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_accounts")),
    )
    op.create_index("ix_accounts_changing_keeper", "accounts", ["id"], postgresql_where=sa.text("changing_keeper"))
    op.create_index(
        "ix_accounts_claimed", "accounts", ["type", "claimed_at"], postgresql_where=sa.text("claimed_at IS NOT NULL")
    )
    op.create_index(
        "ix_accounts_customer", "accounts", ["customer_id"], postgresql_where=sa.text("customer_id IS NOT NULL")
    )
    op.create_index("ix_accounts_due", "accounts", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index(
        "ix_accounts_listed",
        "accounts",
        ["type", "active", "id"],
        postgresql_where=sa.text("type <> 'WALLET' AND deleted_at IS NULL"),
    )
    op.create_index("ix_accounts_login_prefix", "accounts", ["login"], postgresql_ops={"login": "text_pattern_ops"})
    op.create_index(
        "ix_accounts_pool",
        "accounts",
        ["type", "id"],
        postgresql_where=sa.text("customer_id IS NULL AND deleted_at IS NULL"),
    )
    op.create_index("ix_accounts_server", "accounts", ["server_id", "id"])
    op.create_index(
        "ix_accounts_to_check",
        "accounts",
        ["server_id", "check_due_at"],
        postgresql_where=sa.text(
            "checked_at IS NULL AND mt_version = 5 AND keeper = 'kasir' AND deleted_at IS NULL AND NOT to_create "
            "AND (customer_id IS NULL OR type = 'LIVE')"
        ),
    )
    op.create_index(
        "ix_accounts_unfit", "accounts", ["id"], postgresql_where=sa.text("problem IS NOT NULL AND deleted_at IS NULL")
    )
    op.create_index(
        "ix_accounts_waiting",
        "accounts",
        ["type", "id"],
        postgresql_where=sa.text(
            "login IS NULL AND customer_id IS NOT NULL AND type <> 'WALLET' AND deleted_at IS NULL"
        ),
    )
    op.create_index(
        "uq_accounts_login",
        "accounts",
        ["login", "server_id"],
        unique=True,
        postgresql_where=sa.text("deleted_at IS NULL"),
    )
    op.create_index(
        "uq_accounts_one_of_each_type",
        "accounts",
        ["customer_id", "type"],
        unique=True,
        postgresql_where=sa.text("type <> 'WALLET' AND deleted_at IS NULL"),
    )
    op.create_index(
        "uq_accounts_one_wallet",
        "accounts",
        ["customer_id", "denomination"],
        unique=True,
        postgresql_where=sa.text("type = 'WALLET'"),
    )
    op.create_table(
        "audit_entries",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("actor_id", sa.BigInteger()),
        sa.Column("customer_id", sa.BigInteger()),
        sa.Column("reference", sa.Text()),
        sa.Column("details", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.ForeignKeyConstraint(["actor_id"], ["users.id"], name=op.f("fk_audit_entries_actor_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit_entries")),
    )
    op.create_index(
        "ix_audit_entries_actor", "audit_entries", ["actor_id", "id"], postgresql_where=sa.text("actor_id IS NOT NULL")
    )
    op.create_index(
        "ix_audit_entries_actor_event",
        "audit_entries",
        ["actor_id", "event", "id"],
        postgresql_where=sa.text("actor_id IS NOT NULL"),
    )
    op.create_index("ix_audit_entries_created_at", "audit_entries", ["created_at"])
    op.create_index(op.f("ix_audit_entries_customer_id_id"), "audit_entries", ["customer_id", "id"])
    op.create_index(op.f("ix_audit_entries_event_id"), "audit_entries", ["event", "id"])
    op.create_index(op.f("ix_audit_entries_reference"), "audit_entries", ["reference"])
    op.create_table(
        "client_imports",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("staged_id", sa.BigInteger()),
        sa.Column("by_id", sa.BigInteger()),
        sa.Column("cut_over", sa.DateTime(timezone=True), nullable=False),
        sa.Column("invite", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("report", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["by_id"], ["users.id"], name=op.f("fk_client_imports_by_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_client_imports")),
    )
    op.create_index(
        "ix_client_imports_due", "client_imports", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_index(
        "ix_client_imports_finished",
        "client_imports",
        ["finished_at"],
        postgresql_where=sa.text("finished_at IS NOT NULL"),
    )
    op.create_table(
        "destinations",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("bank", sa.Text(), nullable=False),
        sa.Column("number", sa.Text(), nullable=False),
        sa.Column("holder_name", sa.Text(), nullable=False),
        sa.Column("bank_name", sa.Text()),
        sa.Column("name_match", sa.Text()),
        sa.Column("proof", sa.LargeBinary()),
        sa.Column("has_proof", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_destinations_customer_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_destinations")),
    )
    op.create_index(op.f("ix_destinations_customer_id"), "destinations", ["customer_id"])
    op.create_index("ix_destinations_due", "destinations", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index(op.f("ix_destinations_number"), "destinations", ["number"])
    op.create_index(op.f("ix_destinations_state_id"), "destinations", ["state", "id"])
    op.create_index(
        "uq_destinations_number",
        "destinations",
        ["customer_id", "bank", "number"],
        unique=True,
        postgresql_where=sa.text("state IN ('pending', 'approved')"),
    )
    op.create_table(
        "mail",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("template", sa.Text(), nullable=False),
        sa.Column("context", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("secret_context", sa.LargeBinary()),
        sa.Column("recipient", sa.Text()),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_mail_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_mail")),
    )
    op.create_index("ix_mail_due", "mail", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_table(
        "moved_clients",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("demo_login", sa.Text()),
        sa.Column("live_login", sa.Text()),
        sa.Column("invited_at", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_moved_clients_customer_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_moved_clients")),
        sa.UniqueConstraint("customer_id", name=op.f("uq_moved_clients_customer_id")),
        sa.UniqueConstraint("email", name=op.f("uq_moved_clients_email")),
    )
    op.create_index("ix_moved_clients_due", "moved_clients", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index(
        "ix_moved_clients_uninvited",
        "moved_clients",
        ["id"],
        postgresql_where=sa.text("due_at IS NULL AND invited_at IS NULL"),
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("author_id", sa.BigInteger(), nullable=False),
        sa.Column("customer_id", sa.BigInteger()),
        sa.Column("reference", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_notes_author_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_notes_customer_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notes")),
    )
    op.create_index(op.f("ix_notes_customer_id_id"), "notes", ["customer_id", "id"])
    op.create_index(op.f("ix_notes_reference"), "notes", ["reference"])
    op.create_table(
        "pauses",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("paused_by_id", sa.BigInteger()),
        sa.ForeignKeyConstraint(["paused_by_id"], ["users.id"], name=op.f("fk_pauses_paused_by_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pauses")),
        sa.UniqueConstraint("scope", name=op.f("uq_pauses_scope")),
    )
    op.create_table(
        "plan_terms",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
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
        "proposals",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("subject_id", sa.BigInteger(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger()),
        sa.Column("terms", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("proposed_by_id", sa.BigInteger(), nullable=False),
        sa.Column("decided_by_id", sa.BigInteger()),
        sa.CheckConstraint(
            "state <> 'confirmed' OR decided_by_id <> proposed_by_id", name=op.f("ck_proposals_two_people")
        ),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_proposals_customer_id")),
        sa.ForeignKeyConstraint(["decided_by_id"], ["users.id"], name=op.f("fk_proposals_decided_by_id")),
        sa.ForeignKeyConstraint(["proposed_by_id"], ["users.id"], name=op.f("fk_proposals_proposed_by_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_proposals")),
        sa.UniqueConstraint("reference", name=op.f("uq_proposals_reference")),
    )
    op.create_index(op.f("ix_proposals_kind_id"), "proposals", ["kind", "id"])
    op.create_index(
        "uq_proposals_open",
        "proposals",
        ["kind", "subject_id"],
        unique=True,
        postgresql_where=sa.text("state = 'open'"),
    )
    op.create_table(
        "reconciliation_runs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("progress", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("checked", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("repaired", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("found", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("started_by_id", sa.BigInteger()),
        sa.Column("file_name", sa.Text()),
        sa.Column("gzipped_file", sa.LargeBinary()),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["started_by_id"], ["users.id"], name=op.f("fk_reconciliation_runs_started_by_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reconciliation_runs")),
    )
    op.create_index(
        "ix_reconciliation_runs_due", "reconciliation_runs", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_index(op.f("ix_reconciliation_runs_kind_subject_id"), "reconciliation_runs", ["kind", "subject", "id"])
    op.create_index(
        "ix_reconciliation_runs_running", "reconciliation_runs", ["kind"], postgresql_where=sa.text("state = 'running'")
    )
    op.create_table(
        "staged_files",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_staged_files_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_staged_files")),
    )
    op.create_table(
        "user_roles",
        sa.Column("user_id", sa.BigInteger(), nullable=False),
        sa.Column("role_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["role_id"], ["roles.id"], name=op.f("fk_user_roles_role_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_user_roles_user_id")),
        sa.PrimaryKeyConstraint("user_id", "role_id", name=op.f("pk_user_roles")),
    )
    op.create_table(
        "verifications",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("submitted_at", sa.DateTime(timezone=True)),
        sa.Column("legal_name", sa.Text()),
        sa.Column("phone", sa.Text()),
        sa.Column("nik", sa.LargeBinary()),
        sa.Column("nik_digest", sa.Text()),
        sa.Column("birth_date", sa.LargeBinary()),
        sa.Column("ktp_image", sa.LargeBinary()),
        sa.Column("selfie_image", sa.LargeBinary()),
        sa.Column("decided_at", sa.DateTime(timezone=True)),
        sa.Column("decided_by_id", sa.BigInteger()),
        sa.Column("level_id", sa.BigInteger()),
        sa.Column("rejection_reason", sa.Text()),
        sa.CheckConstraint(
            "state = 'draft' OR num_nulls(legal_name, submitted_at) = 0", name=op.f("ck_verifications_named")
        ),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_verifications_customer_id")),
        sa.ForeignKeyConstraint(["decided_by_id"], ["users.id"], name=op.f("fk_verifications_decided_by_id")),
        sa.ForeignKeyConstraint(["level_id"], ["levels.id"], name=op.f("fk_verifications_level_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_verifications")),
    )
    op.create_index(op.f("ix_verifications_customer_id_id"), "verifications", ["customer_id", "id"])
    op.create_index(op.f("ix_verifications_nik_digest"), "verifications", ["nik_digest"])
    op.create_index(op.f("ix_verifications_state_submitted_at_id"), "verifications", ["state", "submitted_at", "id"])
    op.create_index(
        "uq_verifications_open",
        "verifications",
        ["customer_id"],
        unique=True,
        postgresql_where=sa.text("state IN ('draft', 'pending')"),
    )
    op.create_table(
        "bank_transfers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("fixed_rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("sent_as", sa.Text(), nullable=False),
        sa.Column("instructions", sa.Text(), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("proof", sa.LargeBinary()),
        sa.Column("claimed_reference", sa.Text()),
        sa.Column("submitted_at", sa.DateTime(timezone=True)),
        sa.Column("bank_reference", sa.Text()),
        sa.Column("received_at", sa.DateTime(timezone=True)),
        sa.Column("reason", sa.Text()),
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
    op.create_index(op.f("ix_bank_transfers_customer_id_created_at"), "bank_transfers", ["customer_id", "created_at"])
    op.create_index(op.f("ix_bank_transfers_reference"), "bank_transfers", ["reference"], unique=True)
    op.create_index(op.f("ix_bank_transfers_state_id"), "bank_transfers", ["state", "id"])
    op.create_table(
        "client_import_remarks",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.Column("row_number", sa.BigInteger(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["import_id"], ["client_imports.id"], name=op.f("fk_client_import_remarks_import_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_client_import_remarks")),
    )
    op.create_index(op.f("ix_client_import_remarks_import_id_id"), "client_import_remarks", ["import_id", "id"])
    op.create_table(
        "deposits",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("amount_idr", sa.BigInteger(), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8)),
        sa.Column("quote_expires_at", sa.DateTime(timezone=True)),
        sa.Column("payment_id", sa.BigInteger()),
        sa.Column("paid_at", sa.DateTime(timezone=True)),
        sa.Column("credited_at", sa.DateTime(timezone=True)),
        sa.Column("ticket", sa.BigInteger()),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("fixed_rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text()),
        sa.Column("order_id", sa.Text()),
        sa.Column("code", sa.Text()),
        sa.Column("biller_code", sa.Text()),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.Column("rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("spread_percent", sa.Numeric(precision=28, scale=8)),
        sa.Column("rate_source", sa.String(40), nullable=True),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_deposits_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_deposits_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_deposits_denomination")),
        sa.ForeignKeyConstraint(["payment_id"], ["payments.id"], name=op.f("fk_deposits_payment_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deposits")),
        sa.UniqueConstraint("reference", name=op.f("uq_deposits_reference")),
    )
    op.create_index("ix_deposits_amount_idr", "deposits", ["amount_idr", "id"])
    op.create_index(op.f("ix_deposits_created_at"), "deposits", ["created_at"])
    op.create_index("ix_deposits_due", "deposits", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index(
        "ix_deposits_of_customer",
        "deposits",
        ["customer_id", "created_at"],
        postgresql_include=["id", "state", "amount_idr"],
    )
    op.create_index(op.f("ix_deposits_state_id"), "deposits", ["state", "id"])
    op.create_index(
        "ix_deposits_va_number",
        "deposits",
        ["code", "id"],
        postgresql_where=sa.text("code IS NOT NULL AND method <> 'qris'"),
    )
    op.create_index(
        "uq_deposits_payment",
        "deposits",
        ["payment_id"],
        unique=True,
        postgresql_where=sa.text("state IN ('paid', 'credited')"),
    )
    op.create_table(
        "entries",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("debit", sa.String(40), nullable=False),
        sa.Column("credit", sa.String(40), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("account_id", sa.BigInteger()),
        sa.Column("provider", sa.Text()),
        sa.CheckConstraint(
            "('customer' IN (debit, credit)) = (account_id IS NOT NULL)", name=op.f("ck_entries_names_its_account")
        ),
        sa.CheckConstraint(
            "('provider' IN (debit, credit)) = (provider IS NOT NULL)", name=op.f("ck_entries_names_its_provider")
        ),
        sa.CheckConstraint("amount > 0 AND amount <> 'NaN'", name=op.f("ck_entries_positive")),
        sa.CheckConstraint("debit <> credit", name=op.f("ck_entries_two_books")),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_entries_account_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_entries")),
        sa.UniqueConstraint("cause", "step", name=op.f("uq_entries_cause_step")),
    )
    op.create_index(
        "ix_entries_account", "entries", ["account_id", "id"], postgresql_where=sa.text("account_id IS NOT NULL")
    )
    op.create_index(
        "ix_entries_fees",
        "entries",
        ["created_at", "id"],
        postgresql_where=sa.text(
            "(debit IN ('fees', 'provider_fees', 'vat') OR credit IN ('fees', 'provider_fees', 'vat'))"
        ),
    )
    op.create_table(
        "fixed_vas",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True)),
        sa.Column("counts_from", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("fixed_rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text()),
        sa.Column("order_id", sa.Text()),
        sa.Column("code", sa.Text()),
        sa.Column("biller_code", sa.Text()),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_fixed_vas_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_fixed_vas_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_fixed_vas_denomination")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_fixed_vas")),
        sa.UniqueConstraint("reference", name=op.f("uq_fixed_vas_reference")),
    )
    op.create_index(op.f("ix_fixed_vas_code"), "fixed_vas", ["code"])
    op.create_index("ix_fixed_vas_due", "fixed_vas", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index(
        "ix_fixed_vas_open", "fixed_vas", ["account_id", "method"], postgresql_where=sa.text("retired_at IS NULL")
    )
    op.create_table(
        "investments",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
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
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("matures_at", sa.DateTime(timezone=True)),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("proposal_id", sa.BigInteger()),
        sa.Column("proposed_result", sa.Numeric(precision=28, scale=8)),
        sa.Column("declined_at", sa.DateTime(timezone=True)),
        sa.Column("result", sa.Numeric(precision=28, scale=8)),
        sa.Column("evidence", sa.Text()),
        sa.Column("cancellation", sa.String(40), nullable=True),
        sa.Column("reason", sa.Text()),
        sa.Column("due_at", sa.DateTime(timezone=True)),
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
    op.create_index(op.f("ix_investments_customer_id_created_at"), "investments", ["customer_id", "created_at"])
    op.create_index("ix_investments_due", "investments", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index(
        "ix_investments_no_result",
        "investments",
        ["matures_at", "id"],
        postgresql_where=sa.text("state = 'active' AND result IS NULL"),
    )
    op.create_index(op.f("ix_investments_plan_id_id"), "investments", ["plan_id", "id"])
    op.create_index(
        "ix_investments_proposal",
        "investments",
        ["proposal_id", "id"],
        postgresql_where=sa.text("proposal_id IS NOT NULL"),
    )
    op.create_index(op.f("ix_investments_reference"), "investments", ["reference"], unique=True)
    op.create_index(op.f("ix_investments_state_id"), "investments", ["state", "id"])
    op.create_table(
        "operations",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("flow", sa.String(40), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("caused_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("server_id", sa.BigInteger()),
        sa.Column("login", sa.Text()),
        sa.Column("mt5_amount", sa.Numeric(precision=28, scale=8)),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("attempt", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("deadline", sa.DateTime(timezone=True)),
        sa.Column("found_empty_at", sa.DateTime(timezone=True)),
        sa.Column("void_requested", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("retcode", sa.BigInteger()),
        sa.Column("ticket", sa.BigInteger()),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.CheckConstraint("amount <> 0", name=op.f("ck_operations_moves_something")),
        sa.CheckConstraint("length(comment) <= 31", name=op.f("ck_operations_comment_fits")),
        sa.CheckConstraint(
            "num_nulls(server_id, login, mt5_amount) IN (0, 3)", name=op.f("ck_operations_whole_target")
        ),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_operations_account_id")),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_operations_server_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_operations")),
        sa.UniqueConstraint("reference", "flow", name=op.f("uq_operations_reference_flow")),
    )
    op.create_index(
        "ix_operations_due", "operations", ["server_id", "due_at"], postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_index("ix_operations_finished_on_server", "operations", ["server_id", "finished_at"])
    op.create_index(
        "ix_operations_open", "operations", ["account_id"], postgresql_where=sa.text("state NOT IN ('done', 'voided')")
    )
    op.create_index(
        "uq_operations_ticket",
        "operations",
        ["ticket", "server_id"],
        unique=True,
        postgresql_where=sa.text("ticket IS NOT NULL"),
    )
    op.create_table(
        "password_resets",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("password", sa.LargeBinary(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_password_resets_account_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_password_resets")),
        sa.UniqueConstraint("account_id", name=op.f("uq_password_resets_account_id")),
    )
    op.create_table(
        "transfers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("wallet_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("fee", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("ticket", sa.BigInteger()),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.CheckConstraint("amount > 0 AND fee >= 0", name=op.f("ck_transfers_positive")),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_transfers_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_transfers_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_transfers_denomination")),
        sa.ForeignKeyConstraint(["wallet_id"], ["accounts.id"], name=op.f("fk_transfers_wallet_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_transfers")),
    )
    op.create_index(op.f("ix_transfers_customer_id_created_at"), "transfers", ["customer_id", "created_at"])
    op.create_index(op.f("ix_transfers_reference"), "transfers", ["reference"], unique=True)
    op.create_table(
        "withdrawals",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger()),
        sa.Column("payment_id", sa.BigInteger()),
        sa.Column("destination_id", sa.BigInteger()),
        sa.Column("wallet_id", sa.BigInteger()),
        sa.Column("denomination", sa.Text(), nullable=False),
        sa.Column("fixed_rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("fee", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("amount_idr", sa.BigInteger()),
        sa.Column("state", sa.String(40), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("failure_code", sa.Text()),
        sa.Column("cancel_requested", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("first_approver_id", sa.BigInteger()),
        sa.Column("approved_at", sa.DateTime(timezone=True)),
        sa.Column("daily_anchor", sa.DateTime(timezone=True)),
        sa.Column("monthly_anchor", sa.DateTime(timezone=True)),
        sa.Column("hold", sa.String(40), nullable=True),
        sa.Column("taken_by_id", sa.BigInteger()),
        sa.Column("provider", sa.Text()),
        sa.Column("payout_body", sa.Text()),
        sa.Column("payout_id", sa.Text()),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.Column("replay_until", sa.DateTime(timezone=True)),
        sa.Column("calling_until", sa.DateTime(timezone=True)),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("refunded_at", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.Column("rate", sa.Numeric(precision=28, scale=8)),
        sa.Column("spread_percent", sa.Numeric(precision=28, scale=8)),
        sa.Column("rate_source", sa.String(40), nullable=True),
        sa.CheckConstraint("amount > 0 AND fee >= 0", name=op.f("ck_withdrawals_amounts")),
        sa.CheckConstraint("num_nonnulls(account_id, payment_id) = 1", name=op.f("ck_withdrawals_one_source")),
        sa.CheckConstraint("num_nonnulls(destination_id, wallet_id) = 1", name=op.f("ck_withdrawals_one_destination")),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_withdrawals_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_withdrawals_customer_id")),
        sa.ForeignKeyConstraint(["denomination"], ["denominations.code"], name=op.f("fk_withdrawals_denomination")),
        sa.ForeignKeyConstraint(["destination_id"], ["destinations.id"], name=op.f("fk_withdrawals_destination_id")),
        sa.ForeignKeyConstraint(["first_approver_id"], ["users.id"], name=op.f("fk_withdrawals_first_approver_id")),
        sa.ForeignKeyConstraint(["payment_id"], ["payments.id"], name=op.f("fk_withdrawals_payment_id")),
        sa.ForeignKeyConstraint(["taken_by_id"], ["users.id"], name=op.f("fk_withdrawals_taken_by_id")),
        sa.ForeignKeyConstraint(["wallet_id"], ["accounts.id"], name=op.f("fk_withdrawals_wallet_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_withdrawals")),
        sa.UniqueConstraint("reference", name=op.f("uq_withdrawals_reference")),
    )
    op.create_index("ix_withdrawals_amount", "withdrawals", ["amount", "id"])
    op.create_index("ix_withdrawals_amount_idr", "withdrawals", ["amount_idr", "id"])
    op.create_index(op.f("ix_withdrawals_created_at"), "withdrawals", ["created_at"])
    op.create_index("ix_withdrawals_due", "withdrawals", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))
    op.create_index(
        "ix_withdrawals_finished", "withdrawals", ["finished_at"], postgresql_where=sa.text("finished_at IS NOT NULL")
    )
    op.create_index(
        "ix_withdrawals_of_customer",
        "withdrawals",
        ["customer_id", "created_at"],
        postgresql_include=["id", "state", "amount_idr"],
    )
    op.create_index(op.f("ix_withdrawals_state_id"), "withdrawals", ["state", "id"])
    op.create_index(
        "uq_withdrawals_payout",
        "withdrawals",
        ["payout_id", "provider"],
        unique=True,
        postgresql_where=sa.text("payout_id IS NOT NULL"),
    )
    op.create_table(
        "debts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=False),
        sa.Column("amount", sa.Numeric(precision=28, scale=8), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("state", sa.String(40), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("fk_debts_account_id")),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_debts_customer_id")),
        sa.ForeignKeyConstraint(["reference"], ["deposits.reference"], name=op.f("fk_debts_reference")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_debts")),
        sa.UniqueConstraint("reference", name=op.f("uq_debts_reference")),
    )
    op.create_index("ix_debts_open", "debts", ["customer_id"], postgresql_where=sa.text("state = 'open'"))
    op.create_table(
        "review_items",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("customer_id", sa.BigInteger()),
        sa.Column("reference", sa.Text()),
        sa.Column("payment_id", sa.BigInteger()),
        sa.Column("operation_id", sa.BigInteger()),
        sa.Column("evidence", postgresql.JSONB(astext_type=sa.Text()), server_default="{}", nullable=False),
        sa.Column("notified_at", sa.DateTime(timezone=True)),
        sa.Column("resolved_at", sa.DateTime(timezone=True)),
        sa.Column("resolved_by_id", sa.BigInteger()),
        sa.Column("resolution", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.ForeignKeyConstraint(["customer_id"], ["users.id"], name=op.f("fk_review_items_customer_id")),
        sa.ForeignKeyConstraint(["operation_id"], ["operations.id"], name=op.f("fk_review_items_operation_id")),
        sa.ForeignKeyConstraint(["payment_id"], ["payments.id"], name=op.f("fk_review_items_payment_id")),
        sa.ForeignKeyConstraint(["resolved_by_id"], ["users.id"], name=op.f("fk_review_items_resolved_by_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_review_items")),
        sa.UniqueConstraint("kind", "cause", name=op.f("uq_review_items_kind_cause")),
    )
    op.create_index(op.f("ix_review_items_customer_id"), "review_items", ["customer_id"])
    op.create_index("ix_review_items_open", "review_items", ["id"], postgresql_where=sa.text("resolved_at IS NULL"))
    op.create_index(
        "ix_review_items_payment", "review_items", ["payment_id"], postgresql_where=sa.text("payment_id IS NOT NULL")
    )
    op.create_index(op.f("ix_review_items_reference"), "review_items", ["reference"])
    op.create_index("ix_review_items_untold", "review_items", ["id"], postgresql_where=sa.text("notified_at IS NULL"))
    op.create_table(
        "reconciliation_findings",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["review_items.id"], name=op.f("fk_reconciliation_findings_item_id")),
        sa.ForeignKeyConstraint(["run_id"], ["reconciliation_runs.id"], name=op.f("fk_reconciliation_findings_run_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reconciliation_findings")),
        sa.UniqueConstraint("item_id", name=op.f("uq_reconciliation_findings_item_id")),
    )
    op.create_index(op.f("ix_reconciliation_findings_run_id_id"), "reconciliation_findings", ["run_id", "id"])
