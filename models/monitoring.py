"""Staff's notes, daily totals, probes and alerts, and the indexes that search and exports need on other tables."""

from datetime import date, datetime
from decimal import Decimal

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.audit import AuditEntry
from models.bank_transfers import BankTransfer
from models.base import Base, Details, Row, UserId, Work, due_index
from models.deposits import Deposit
from models.payments import Payment
from models.users import User
from models.withdrawals import Withdrawal

# A query uses an expression index or a partial index only when it repeats this exact text.
NAME_WORDS = "to_tsvector('simple'::regconfig, translate(legal_name, './-'::text, '   '::text))"
HAS_VA_NUMBER = "code IS NOT NULL AND method <> 'qris'"
IS_CONVERTED = "state IN ('credited', 'reversed')"
IS_UNPAID = "state = 'waiting'"
IS_UNPLACED = "state <> 'placed'"
# A reference in capitals, without its punctuation.
PLAIN_REFERENCE = "upper(regexp_replace(reference, '[^A-Za-z0-9]'::text, ''::text, 'g'::text))"
PLAIN_CLAIMED_REFERENCE = PLAIN_REFERENCE.replace("(reference", "(claimed_reference")
IS_FEE = "(debit IN ('fees', 'provider_fees', 'vat') OR credit IN ('fees', 'provider_fees', 'vat'))"


class Note(Row):
    """What staff wrote about a customer, or about one reference."""

    __tablename__ = "notes"
    __table_args__ = (Index(None, "customer_id", "id"), Index(None, "reference"))

    author_id: Mapped[UserId]
    customer_id: Mapped[UserId | None]
    reference: Mapped[str | None]
    text: Mapped[str]

    author: Mapped[User] = relationship(foreign_keys="Note.author_id")


class DailyTotal(Base):
    """One day in WIB. Only the totals job writes it."""

    __tablename__ = "daily_totals"

    day: Mapped[date] = mapped_column(primary_key=True)
    counted_at: Mapped[datetime]
    payments: Mapped[int]
    received_idr: Mapped[int]
    payouts: Mapped[int]
    paid_out_idr: Mapped[int]
    credits: Mapped[int]
    median_credit_seconds: Mapped[Decimal | None]
    p95_credit_seconds: Mapped[Decimal | None]


class ServerProbe(Base):
    """How an MT5 server answered when it was last tried."""

    __tablename__ = "server_probes"

    server_id: Mapped[int] = mapped_column(ForeignKey("servers.id", ondelete="CASCADE"), primary_key=True)
    probed_at: Mapped[datetime]
    failing_since: Mapped[datetime | None]
    error: Mapped[str | None]


class Alert(Work):
    """One message to staff about new alarms and review items. It is due until the chat webhook has taken it."""

    __tablename__ = "alerts"
    __table_args__ = (due_index("alerts"),)

    news: Mapped[Details]


User.__table__.append_constraint(Index("ix_users_name_words", text(NAME_WORDS), postgresql_using="gin"))  # type: ignore[attr-defined]
Index("ix_users_email_prefix", User.email, postgresql_ops={"email": "text_pattern_ops"})
Index("ix_users_phone", User.phone)
Index("ix_deposits_amount_idr", Deposit.amount_idr, Deposit.id)
Index("ix_deposits_va_number", Deposit.code, Deposit.id, postgresql_where=text(HAS_VA_NUMBER))
Index("ix_withdrawals_amount", Withdrawal.amount, Withdrawal.id)
Index("ix_withdrawals_amount_idr", Withdrawal.amount_idr, Withdrawal.id)
Index("ix_withdrawals_finished", Withdrawal.finished_at, postgresql_where=text("finished_at IS NOT NULL"))
Index("ix_audit_entries_created_at_id", AuditEntry.created_at, AuditEntry.id)
Index("ix_deposits_amount", Deposit.amount, Deposit.id, postgresql_where=text(IS_CONVERTED))
Index("ix_deposits_method", Deposit.method, Deposit.id)
Index("ix_deposits_provider", Deposit.provider, Deposit.id)
Index("ix_deposits_unpaid", Deposit.expires_at, postgresql_where=text(IS_UNPAID))
Index("ix_withdrawals_provider", Withdrawal.provider, Withdrawal.id)
Index("ix_withdrawals_destination", Withdrawal.destination_id)
Index("ix_withdrawals_to_wallet", Withdrawal.id, postgresql_where=text("wallet_id IS NOT NULL"))
Index("ix_bank_transfers_amount", BankTransfer.amount, BankTransfer.id)
Index("ix_bank_transfers_created_at", BankTransfer.created_at)
Index("ix_payments_unplaced", Payment.amount_idr, Payment.id, postgresql_where=text(IS_UNPLACED))
BankTransfer.__table__.append_constraint(Index("ix_bank_transfers_claimed", text(PLAIN_CLAIMED_REFERENCE)))  # type: ignore[attr-defined]
Payment.__table__.append_constraint(  # type: ignore[attr-defined]
    Index("ix_payments_plain_reference", text(PLAIN_REFERENCE), postgresql_where=text(IS_UNPLACED))
)
