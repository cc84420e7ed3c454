"""The daily close, dealers' deals, opening balances, and the ledger's days in rupiah."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum, auto
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.accounts import Account
from models.base import AccountId, Base, Counter, Details, Flag, Row, UserId, partial_index
from models.ledger import Book
from models.servers import Server
from models.users import User

_WIB = ZoneInfo("Asia/Jakarta")


class Close(Row):
    """What was owed and what was held at one time. Once it has finished, only its sign-off is added."""

    __tablename__ = "closes"
    __table_args__ = (Index(None, "created_at"),)

    is_interim: Mapped[bool]
    finished_at: Mapped[datetime | None]
    is_complete: Mapped[Flag]  # every source answered, so the surplus is known
    rates: Mapped[Details]  # rupiah for one unit, by currency
    logins: Mapped[Counter]
    unexplained_logins: Mapped[Counter]
    owed_idr: Mapped[Decimal] = mapped_column(server_default="0")
    held_idr: Mapped[Decimal] = mapped_column(server_default="0")
    roll_forward: Mapped[Details]  # by currency, the totals of the logins' ROLL_FORWARD columns
    last_entry_id: Mapped[Counter]

    signed_by_id: Mapped[UserId | None]
    signed_at: Mapped[datetime | None]
    note: Mapped[str | None]

    signed_by: Mapped[User | None] = relationship()

    @property
    def day(self) -> date:
        """Return the day that the close is for.

        A nightly close is taken after midnight, for the day that has just ended.
        """
        return self.created_at.astimezone(_WIB).date() - timedelta(days=0 if self.is_interim else 1)

    @property
    def surplus_idr(self) -> Decimal | None:
        return self.held_idr - self.owed_idr if self.is_complete else None


class Part(StrEnum):
    LOGINS = auto()
    UNKNOWN_LOGINS = auto()  # in the broker's groups, and on no account in Kasir
    KASIR_ACCOUNTS = auto()
    WALLETS = auto()
    INVESTMENTS = auto()
    TRANSIT = auto()
    SUSPENSE = auto()
    RETURNS = auto()  # bank credits that staff have decided to send back

    BANK = auto()
    PROVIDER_BALANCE = auto()
    UNSETTLED = auto()
    PAYOUTS_SENT = auto()  # they have left the provider's balance, and are still owed
    BY_THE_BOOKS = auto()  # a bank or provider whose balance could not be read
    CLEARING_HOUSE = auto()

    NEGATIVE_LOGINS = auto()
    DEBTS = auto()
    UNVALUED_LOGINS = auto()  # they hold money in a group that is not set up, so their currency is not known


P = Part
OWED = (P.LOGINS, P.UNKNOWN_LOGINS, P.KASIR_ACCOUNTS, P.WALLETS, P.INVESTMENTS, P.TRANSIT, P.SUSPENSE, P.RETURNS)
HELD = (P.BANK, P.PROVIDER_BALANCE, P.UNSETTLED, P.PAYOUTS_SENT, P.BY_THE_BOOKS, P.CLEARING_HOUSE)
NOT_COUNTED = (P.NEGATIVE_LOGINS, P.DEBTS, P.UNVALUED_LOGINS)
OF_LOGINS = (P.LOGINS, P.UNKNOWN_LOGINS, P.NEGATIVE_LOGINS, P.UNVALUED_LOGINS)


class CloseLine(Row):
    """One figure of a close."""

    __tablename__ = "close_lines"
    __table_args__ = (Index(None, "close_id"),)

    close_id: Mapped[int] = mapped_column(ForeignKey("closes.id"))
    part: Mapped[Part]
    server_id: Mapped[int | None]
    source: Mapped[str]  # a server's name, or the ledger's name of a provider or bank account; else empty
    currency: Mapped[str]
    amount: Mapped[Decimal]
    amount_idr: Mapped[Decimal | None]  # None when the currency has no rate
    count: Mapped[int | None]  # the number of rows behind the figure
    read_at: Mapped[datetime | None]  # None when it comes from the ledger
    # the close that has its logins' rows: an earlier one, if the server was not read
    read_by_close_id: Mapped[int | None]
    error: Mapped[str | None]  # why the source was not read; the amount is then based on its last known balance

    # For a balance that was read from outside, `amount` is that balance plus `moved_since`.
    moved_since: Mapped[Decimal | None]
    in_ledger: Mapped[Decimal | None]
    unbooked_fees: Mapped[Decimal | None]
    unexplained: Mapped[Decimal | None]  # negative when the source holds less than the ledger says


class CloseItem(Row):
    """One row behind a figure other than a balance or the logins."""

    __tablename__ = "close_items"
    __table_args__ = (Index(None, "close_id", "part", "id"),)

    close_id: Mapped[int] = mapped_column(ForeignKey("closes.id"))
    part: Mapped[Part]
    source: Mapped[str | None]  # the provider, for money that is held
    reference: Mapped[str | None]
    account_id: Mapped[int | None]
    currency: Mapped[str]
    fixed_rate: Mapped[Decimal | None]
    amount: Mapped[Decimal]


ROLL_FORWARD = ("opening", "kasir_deals", "dealer_deals", "trading", "unexplained", "balance")
# Conditions for the few logins that a page picks out from all the others.
_RARE_LOGINS = {
    "moved": "kasir_deals <> 0 OR dealer_deals <> 0 OR trading <> 0 OR unexplained <> 0",
    "unexplained": "unexplained <> 0 OR group_name IS NULL",
    "apart": "account_id IS NULL OR currency IS NULL OR equity - credit < 0",
}


class LoginReading(Base):
    """One login at one close. Amounts are in the denomination's units, so dollars for a cent account.

    It has no foreign keys: checking them would lock the row of every account, each night.
    """

    __tablename__ = "close_logins"
    __table_args__ = (
        partial_index("ix_close_logins_account", "account_id", "close_id", where="is_keeper"),
        *(
            partial_index(f"ix_close_logins_{name}", "close_id", "server_id", "login", where=where)
            for name, where in _RARE_LOGINS.items()
        ),
    )

    close_id: Mapped[int] = mapped_column(primary_key=True)
    server_id: Mapped[int] = mapped_column(primary_key=True)
    login: Mapped[int] = mapped_column(primary_key=True)
    account_id: Mapped[int | None]
    is_keeper: Mapped[bool]  # MT5 keeps that account's money
    group_name: Mapped[str | None]  # None: the server no longer has the login, and its last balance is still owed
    currency: Mapped[str | None]  # None: the group is not set up, and the amounts are in MT5's units
    fixed_rate: Mapped[Decimal | None]
    read_at: Mapped[datetime]
    balance: Mapped[Decimal]
    credit: Mapped[Decimal]
    equity: Mapped[Decimal]

    # opening + kasir_deals + dealer_deals + trading + unexplained = balance
    since_close_id: Mapped[int | None]  # None in a login's first close
    opening: Mapped[Decimal]
    kasir_deals: Mapped[Decimal]
    dealer_deals: Mapped[Decimal]
    trading: Mapped[Decimal]
    unexplained: Mapped[Decimal]
    last_ticket: Mapped[int]  # the newest deal that is in the balance


class DealerRule(Row):
    """A rule that explains dealers' deals whose comment starts with `words`, up to an amount for each login and day."""

    __tablename__ = "dealer_rules"
    __table_args__ = (CheckConstraint("daily_limit > 0", name="positive"),)

    words: Mapped[str]  # in capitals
    is_deposit: Mapped[bool]
    currency: Mapped[str]
    daily_limit: Mapped[Decimal]
    explanation: Mapped[str]
    ended_at: Mapped[datetime | None]


class DealerDeal(Row):
    """A balance deal on MT5 that Kasir did not make or, with no ticket, a change of balance that no deal explains."""

    __tablename__ = "dealer_deals"
    __table_args__ = (
        UniqueConstraint("server_id", "ticket"),
        Index(None, "account_id", "booked_at"),
        Index(None, "login", "booked_at"),
        partial_index("ix_dealer_deals_unexplained", "id", where="explained_at IS NULL"),
        partial_index("ix_dealer_deals_remainders", "since_close_id", where="since_close_id IS NOT NULL"),
    )

    server_id: Mapped[int] = mapped_column(ForeignKey("servers.id"))
    ticket: Mapped[int | None]
    since_close_id: Mapped[int | None]  # for a change with no ticket: the close after which it happened
    login: Mapped[str]
    account_id: Mapped[AccountId | None]
    amount: Mapped[Decimal]
    currency: Mapped[str]
    comment: Mapped[str]
    booked_at: Mapped[datetime]

    explained_at: Mapped[datetime | None]
    explanation: Mapped[str | None]
    rule_id: Mapped[int | None] = mapped_column(ForeignKey("dealer_rules.id"))

    server: Mapped[Server] = relationship()
    account: Mapped[Account | None] = relationship()


class OpeningBalance(Row):
    """What a provider or the clearing house held when Kasir's books took over. Bank accounts keep their own."""

    __tablename__ = "opening_balances"

    source: Mapped[str] = mapped_column(unique=True)
    amount_idr: Mapped[Decimal]
    held_at: Mapped[datetime]


class JournalTotal(Row):
    """The entries of one day between two books, with their value in rupiah. Only `valuation.refresh` writes it."""

    __tablename__ = "journal_totals"
    __table_args__ = (Index(None, "day"),)

    day: Mapped[date]
    late_from: Mapped[date | None]  # the true day, when that is in a closed month
    debit: Mapped[Book]
    credit: Mapped[Book]
    provider: Mapped[str | None]
    currency: Mapped[str]
    is_fixed_rate: Mapped[bool]
    amount: Mapped[Decimal]
    amount_idr: Mapped[Decimal | None]  # None when the currency has never had a rate


class JournalDay(Base):
    """A day whose entries have been added up."""

    __tablename__ = "journal_days"
    __table_args__ = (partial_index("ix_journal_days_uncarried", "day", where="NOT is_carried"),)

    day: Mapped[date] = mapped_column(primary_key=True)
    rates: Mapped[Details]  # at the end of the day, or when it was last added up
    last_entry_id: Mapped[int]  # every entry up to this one had been committed by then
    newest_entry_id: Mapped[int]  # of the whole ledger, when the refresh began
    added_up_at: Mapped[datetime]

    # From the first day to the end of this one. `journal.carry_forward` works them out again after a change.
    is_carried: Mapped[Flag]
    positions: Mapped[dict[str, Any] | None] = mapped_column(JSONB)  # the exchange position of each currency
    # Credits less debits, by currency and account. All that has a rate is under IDR.
    balances: Mapped[dict[str, Any] | None] = mapped_column(JSONB)


class AccountCode(Base):
    """The broker's own code for one account of the journal."""

    __tablename__ = "account_codes"

    account: Mapped[str] = mapped_column(primary_key=True)
    code: Mapped[str]
