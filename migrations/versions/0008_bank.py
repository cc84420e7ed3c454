"""The segregated bank accounts, their statements and lines, and the unique code and quote of a transfer request."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

AMOUNT, TIME, ENUM = sa.Numeric(precision=28, scale=8), sa.DateTime(timezone=True), sa.String(40)


def _required(name: str, type_: Any, default: str | None = None) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, server_default=default)


def _link(table: str, name: str, target: str, *, nullable: bool = False) -> sa.Column[int]:
    key = sa.ForeignKey(f"{target}.id", name=op.f(f"fk_{table}_{name}"))
    return sa.Column(name, sa.BigInteger(), key, nullable=nullable)


def _create(table: str, *parts: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", TIME, server_default=sa.text("now()"), nullable=False),
        *parts,
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{table}")),
    )


def _unique(table: str, *columns: str) -> sa.UniqueConstraint:
    return sa.UniqueConstraint(*columns, name=op.f(f"uq_{table}_{'_'.join(columns)}"))


def _index(table: str, *columns: str) -> None:
    op.create_index(op.f(f"ix_{table}_{'_'.join(columns)}"), table, list(columns))


def _partial_index(name: str, table: str, *columns: str, where: str) -> None:
    op.create_index(name, table, list(columns), unique=name.startswith("uq_"), postgresql_where=sa.text(where))


def upgrade() -> None:
    _create_accounts()
    _create_statements()
    _create_lines()
    _extend_transfers()


def _create_accounts() -> None:
    _create(
        "bank_accounts",
        _required("bank", sa.Text()),
        _required("number", sa.Text()),
        _required("holder", sa.Text()),
        sa.Column("start_day", sa.Date()),
        sa.Column("opening_balance", AMOUNT),
        _required("takes_deposits", sa.Boolean(), "false"),
        _required("credits_automatically", sa.Boolean(), "false"),
        sa.Column("balance", AMOUNT),
        sa.Column("balance_at", TIME),
        sa.Column("feed_read_at", TIME),
        sa.Column("feed_error", sa.Text()),
        sa.Column("feed_agreed_on", sa.Date()),
        _unique("bank_accounts", "number"),
    )
    op.create_table(
        "bank_days",
        _link("bank_days", "bank_account_id", "bank_accounts"),
        _required("day", sa.Date()),
        _required("is_whole", sa.Boolean()),
        _required("is_from_feed", sa.Boolean()),
        sa.Column("opening_balance", AMOUNT),
        sa.Column("closing_balance", AMOUNT),
        _required("recorded_idr", AMOUNT),
        sa.PrimaryKeyConstraint("bank_account_id", "day", name=op.f("pk_bank_days")),
    )
    _create(
        "bank_rules",
        _link("bank_rules", "bank_account_id", "bank_accounts"),
        _required("is_credit", sa.Boolean()),
        _required("words", sa.Text()),
        _required("most_idr", sa.BigInteger()),
        _required("house_class", ENUM),
        _unique("bank_rules", "bank_account_id", "is_credit", "words"),
    )


def _what_the_bank_says() -> list[sa.Column[Any]]:
    return [
        _required("amount", AMOUNT),
        _required("place", sa.BigInteger()),
        sa.Column("at", TIME),
        _required("description", sa.Text()),
        sa.Column("party", sa.Text()),
        sa.Column("party_limit", sa.BigInteger()),
    ]


def _create_statements() -> None:
    table = "bank_statements"
    _create(
        table,
        _link(table, "bank_account_id", "bank_accounts"),
        _required("state", ENUM),
        _required("file_name", sa.Text()),
        _required("layout", sa.Text()),
        _required("first_day", sa.Date()),
        _required("last_day", sa.Date()),
        _required("whole_through", sa.Date()),
        sa.Column("opening_balance", AMOUNT),
        _required("lines", sa.BigInteger()),
        _required("new", sa.BigInteger()),
        _required("credits_idr", AMOUNT),
        _required("debits_idr", AMOUNT),
        _link(table, "uploaded_by_id", "users", nullable=True),
        _link(table, "decided_by_id", "users", nullable=True),
    )
    _index(table, "bank_account_id", "id")
    _partial_index("ix_bank_statements_waiting", table, "bank_account_id", where="state = 'waiting'")
    op.create_table(
        "bank_statement_rows",
        _link("bank_statement_rows", "statement_id", table),
        _required("position", sa.BigInteger()),
        sa.Column("day", sa.Date()),
        *_what_the_bank_says(),
        sa.PrimaryKeyConstraint("statement_id", "position", name=op.f("pk_bank_statement_rows")),
    )


def _create_lines() -> None:
    table = "statement_lines"
    _create(
        table,
        sa.Column("due_at", TIME),
        _link(table, "bank_account_id", "bank_accounts"),
        _required("day", sa.Date()),
        *_what_the_bank_says(),
        _required("reference", sa.Text()),
        _link(table, "statement_id", "bank_statements", nullable=True),
        sa.Column("vanished_at", TIME),
        _required("state", ENUM),
        _link(table, "payment_id", "payments", nullable=True),
        sa.Column("house_class", ENUM),
        sa.Column("counterpart", sa.Text()),
        sa.Column("movement", sa.Text()),
        sa.Column("book", ENUM),
        _required("postings", sa.BigInteger(), "0"),
        _unique(table, "bank_account_id", "day", "amount", "place"),
        sa.CheckConstraint("amount <> 0", name=op.f("ck_statement_lines_not_zero")),
    )
    _index(table, "reference")
    _index(table, "amount", "day")
    _index(table, "bank_account_id", "day", "id")
    _index(table, "state", "day", "id")
    _partial_index("uq_statement_lines_payment", table, "payment_id", where="payment_id IS NOT NULL")
    _partial_index("uq_statement_lines_counterpart", table, "counterpart", where="counterpart IS NOT NULL")
    _partial_index("ix_statement_lines_movement", table, "movement", where="movement IS NOT NULL")
    _partial_index("ix_statement_lines_vanished", table, "bank_account_id", "day", where="vanished_at IS NOT NULL")
    _partial_index("ix_statement_lines_due", table, "due_at", where="due_at IS NOT NULL")


def _extend_transfers() -> None:
    table = "bank_transfers"
    for column in (
        _link(table, "bank_account_id", "bank_accounts", nullable=True),
        sa.Column("coded_amount_idr", sa.BigInteger()),
        sa.Column("unique_code", sa.BigInteger()),
        sa.Column("expires_at", TIME),
        sa.Column("quoted_amount", AMOUNT),
        sa.Column("quote_expires_at", TIME),
        sa.Column("rate", AMOUNT),
        sa.Column("spread_percent", AMOUNT),
        sa.Column("rate_source", ENUM),
    ):
        op.add_column(table, column)
    _partial_index(
        "ix_bank_transfers_coded", table, "coded_amount_idr", "expires_at", where="coded_amount_idr IS NOT NULL"
    )
    _partial_index("ix_payments_by_hand", "payments", "amount_idr", where="provider = 'bank'")
    _partial_index("ix_withdrawals_by_hand", "withdrawals", "amount_idr", where="provider = 'bank'")
    _partial_index("ix_entries_treasury", "entries", "amount", where="step IN ('sweep', 'top_up')")
