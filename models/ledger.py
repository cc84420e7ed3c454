"""The ledger. One row is a debit and its equal credit, so an unbalanced transaction cannot be written."""

from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import CheckConstraint, Index, UniqueConstraint, func
from sqlalchemy.orm import Mapped, mapped_column

from models.base import AccountId, Row, UserId, partial_index


class Book(StrEnum):
    PROVIDER = "provider"  # money at the provider or bank that the entry names
    SUSPENSE = "suspense"  # received, and not placed yet
    EXCHANGE = "exchange"  # rupiah against other currencies
    TRANSIT = "transit"  # a customer's money on its way into or out of an account
    CUSTOMER = "customer"  # the LIVE account or wallet that the entry names
    DEBT = "debt"
    INVESTED = "invested"
    INVESTMENT_RESULTS = "investment_results"
    FEES = "fees"
    PROVIDER_FEES = "provider_fees"
    VAT = "vat"
    PROVIDER_BILLS = "provider_bills"  # fees and VAT that a provider bills monthly, and that are not paid yet
    ADJUSTMENTS = "adjustments"
    WRITE_OFFS = "write_offs"
    OPENING = "opening"  # what the providers and the clearing house held before Kasir
    TREASURY = "treasury"  # the broker's own top-ups and sweeps
    # The other side of a bank account's lines.
    BANK_OPENING = "bank_opening"
    BANK_UNEXPLAINED = "bank_unexplained"
    BANK_RETURNS = "bank_returns"  # owed to senders whose money staff will send back
    BANK_CHARGES = "bank_charges"
    BANK_INTEREST = "bank_interest"
    BANK_TAX = "bank_tax"
    CLEARING_HOUSE = "clearing_house"  # margin placed there
    OWN_MONEY = "own_money"  # that the broker paid into its bank accounts, or took out


IS_MARGIN = "(debit = 'clearing_house' OR credit = 'clearing_house')"


class Entry(Row):
    """One ledger entry. Triggers refuse any change to it, and keep `accounts.balance` up to date."""

    __tablename__ = "entries"
    __table_args__ = (
        UniqueConstraint("cause", "step"),
        Index(  # a statement's sums are read from this alone
            "ix_entries_account",
            *("account_id", "id"),
            postgresql_include=["created_at", "cause", "step", "credit", "amount", "currency"],
            postgresql_where="account_id IS NOT NULL",
        ),
        partial_index("ix_entries_provider", "provider", "id", where="provider IS NOT NULL"),
        partial_index("ix_entries_margin", "id", where=IS_MARGIN),
        CheckConstraint("amount > 0 AND amount <> 'NaN'", name="positive"),
        CheckConstraint("debit <> credit", name="two_books"),
        CheckConstraint("('customer' IN (debit, credit)) = (account_id IS NOT NULL)", name="names_its_account"),
        CheckConstraint("('provider' IN (debit, credit)) = (provider IS NOT NULL)", name="names_its_provider"),
    )

    cause: Mapped[str]  # a movement's reference, or a payment's key
    step: Mapped[str]
    debit: Mapped[Book]
    credit: Mapped[Book]
    amount: Mapped[Decimal]
    currency: Mapped[str]
    account_id: Mapped[AccountId | None]
    provider: Mapped[str | None]
    backdated_to: Mapped[datetime | None]  # when it happened, where that was before it was posted
    late_from: Mapped[datetime | None]  # a trigger moves `backdated_to` here when that month is closed


# When an entry counts in the books. Reports go by this, never by `created_at`.
DATED_AT = func.least(Entry.backdated_to, Entry.created_at)
Index("ix_entries_dated_at", DATED_AT)


class ClosedMonth(Row):
    """A closed month. No new entry is dated in it or before it, and triggers refuse any change to this row."""

    __tablename__ = "closed_months"

    first_day: Mapped[date] = mapped_column(unique=True)
    closed_by_id: Mapped[UserId]
