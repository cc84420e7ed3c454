"""The broker's segregated bank accounts, their statements, and each line on them."""

from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum, auto
from typing import ClassVar

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Base, Counter, Flag, Row, Stateful, UserId, Work, due_index, partial_index
from models.ledger import Book, Entry
from models.payments import Payment
from models.providers import BANK
from models.users import User

# Lines are matched to the providers' sweeps and top-ups by amount.
IS_TREASURY = text("step IN ('sweep', 'top_up')")
Index("ix_entries_treasury", Entry.amount, postgresql_where=IS_TREASURY)


class BankAccount(Row):
    """A rupiah bank account.

    In the ledger it is the `provider` book, under the name that its `provider` property gives.
    """

    __tablename__ = "bank_accounts"
    __table_args__ = (UniqueConstraint("number"),)

    bank: Mapped[str]  # a key of cashier.parsing.banks.BANKS
    number: Mapped[str]
    holder: Mapped[str]  # the name that customers are told to expect; may be empty
    start_day: Mapped[date | None]  # earlier lines book nothing
    opening_balance: Mapped[Decimal | None]  # at the start of that day
    takes_deposits: Mapped[Flag]  # new transfer requests name this account
    credits_automatically: Mapped[Flag]  # the feed's sure matches need no staff

    balance: Mapped[Decimal | None]  # the latest from the feed or a confirmed file
    balance_at: Mapped[datetime | None]
    feed_read_at: Mapped[datetime | None]
    feed_error: Mapped[str | None]
    feed_agreed_on: Mapped[date | None]  # the latest whole day on which a file had exactly the feed's lines

    @property
    def provider(self) -> str:
        """Return the name on its payments and ledger entries.

        It contains no row id, so it is the same after a restore.
        """
        return f"{BANK}-{self.bank}-{self.number}"


class BankDay(Base):
    """A day that the feed or a confirmed file has shown."""

    __tablename__ = "bank_days"

    bank_account_id: Mapped[int] = mapped_column(ForeignKey("bank_accounts.id"), primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    is_whole: Mapped[bool]  # it was read after it had ended
    is_from_feed: Mapped[bool]
    opening_balance: Mapped[Decimal | None]
    closing_balance: Mapped[Decimal | None]
    recorded_idr: Mapped[Decimal]  # the sum of all its recorded lines, so that a balance need not read them


class StatementState(StrEnum):
    WAITING = auto()  # for a second person
    CONFIRMED = auto()
    DECLINED = auto()
    COMPARED = auto()  # it had no new line, so nobody had to confirm it


class Statement(Row, Stateful):
    """A statement file that was uploaded. Its rows become lines only when it is confirmed."""

    __tablename__ = "bank_statements"
    __table_args__ = (
        Index(None, "bank_account_id", "id"),
        partial_index("ix_bank_statements_waiting", "bank_account_id", where="state = 'waiting'"),
    )
    MOVES: ClassVar = {
        StatementState.WAITING: {StatementState.CONFIRMED, StatementState.DECLINED, StatementState.COMPARED}
    }

    bank_account_id: Mapped[int] = mapped_column(ForeignKey("bank_accounts.id"))
    state: Mapped[StatementState]
    file_name: Mapped[str]
    layout: Mapped[str]
    first_day: Mapped[date]
    last_day: Mapped[date]
    whole_through: Mapped[date]  # later days may not have ended when it was downloaded
    opening_balance: Mapped[Decimal | None]
    lines: Mapped[int]  # dated rows
    new: Mapped[int]  # of those, the ones that Kasir had not seen at the upload
    credits_idr: Mapped[Decimal]
    debits_idr: Mapped[Decimal]
    uploaded_by_id: Mapped[UserId | None]  # None is a command on the host
    decided_by_id: Mapped[UserId | None]

    bank_account: Mapped[BankAccount] = relationship()
    uploaded_by: Mapped[User | None] = relationship(foreign_keys="Statement.uploaded_by_id")
    decided_by: Mapped[User | None] = relationship(foreign_keys="Statement.decided_by_id")


class StatementRow(Base):
    """A row of an uploaded file, as it was read."""

    __tablename__ = "bank_statement_rows"

    statement_id: Mapped[int] = mapped_column(ForeignKey("bank_statements.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)  # oldest first
    day: Mapped[date | None]  # None while the bank shows it as pending
    amount: Mapped[Decimal]
    place: Mapped[int]
    at: Mapped[datetime | None]
    description: Mapped[str]
    party: Mapped[str | None]
    party_limit: Mapped[int | None]


class HouseClass(StrEnum):
    """What a statement line is when it is not a customer's money."""

    CHARGES = auto()
    INTEREST = auto()
    TAX = auto()
    MARGIN = auto()  # to or from the clearing house
    OWN_MONEY = auto()
    PROVIDER_BILL = auto()
    BETWEEN_ACCOUNTS = auto()  # to or from another bank account or provider balance that Kasir keeps a book for


HOUSE_BOOKS = {
    HouseClass.CHARGES: Book.BANK_CHARGES,
    HouseClass.INTEREST: Book.BANK_INTEREST,
    HouseClass.TAX: Book.BANK_TAX,
    HouseClass.MARGIN: Book.CLEARING_HOUSE,
    HouseClass.OWN_MONEY: Book.OWN_MONEY,
    HouseClass.PROVIDER_BILL: Book.PROVIDER_BILLS,
    HouseClass.BETWEEN_ACCOUNTS: Book.TREASURY,
}


class LineState(StrEnum):
    EARLY = auto()  # before the account's start day
    NEW = auto()  # recorded, and not booked yet
    DOUBTED = auto()  # not booked, because it may be a recorded line under another date
    UNEXPLAINED = auto()
    PAYMENT = auto()  # its payment says where the money is now
    MATCHED = auto()  # to a movement that Kasir had booked already
    HOUSE = auto()
    RETURNED = auto()  # a credit that staff send back to its sender
    VOID = auto()  # a repeat of another line, or one that the bank took off the statement


TWIN = "line:"
L = LineState
UNBOOKED = (L.EARLY, L.NEW, L.DOUBTED, L.VOID)


class StatementLine(Work, Stateful):
    """One movement on a bank account. It is due until it has been booked."""

    __tablename__ = "statement_lines"
    __table_args__ = (
        UniqueConstraint("bank_account_id", "day", "amount", "place"),
        Index(None, "reference"),
        Index(None, "amount", "day"),
        Index(None, "bank_account_id", "day", "id"),
        Index(None, "state", "day", "id"),
        partial_index("uq_statement_lines_payment", "payment_id", where="payment_id IS NOT NULL", unique=True),
        partial_index("uq_statement_lines_counterpart", "counterpart", where="counterpart IS NOT NULL", unique=True),
        partial_index("ix_statement_lines_movement", "movement", where="movement IS NOT NULL"),
        partial_index("ix_statement_lines_vanished", "bank_account_id", "day", where="vanished_at IS NOT NULL"),
        due_index("statement_lines"),
        CheckConstraint("amount <> 0", name="not_zero"),
    )
    MOVES: ClassVar = {
        L.NEW: {L.UNEXPLAINED, L.PAYMENT, L.MATCHED, L.HOUSE, L.VOID},
        L.DOUBTED: {L.NEW, L.VOID},
        L.UNEXPLAINED: {L.PAYMENT, L.MATCHED, L.HOUSE, L.VOID},
        L.PAYMENT: {L.MATCHED, L.HOUSE, L.RETURNED, L.VOID},
        L.MATCHED: {L.UNEXPLAINED, L.PAYMENT},
        L.HOUSE: {L.UNEXPLAINED, L.PAYMENT},
        L.VOID: {L.NEW, L.DOUBTED},
        L.RETURNED: {L.PAYMENT},
    }

    # These columns identify a line, because banks give no id and descriptions change.
    bank_account_id: Mapped[int] = mapped_column(ForeignKey("bank_accounts.id"))
    day: Mapped[date]
    amount: Mapped[Decimal]  # rupiah; money out is negative
    place: Mapped[int]  # among that day's lines of this amount, oldest first, from 1

    reference: Mapped[str]
    at: Mapped[datetime | None]  # where the bank gives a time
    description: Mapped[str]
    party: Mapped[str | None]  # the sender or receiver, from the place where the bank puts that name
    party_limit: Mapped[int | None]  # the length at which the bank cuts that name
    statement_id: Mapped[int | None] = mapped_column(ForeignKey("bank_statements.id"))  # None is the feed
    vanished_at: Mapped[datetime | None]  # when a later statement of its day lacked it

    state: Mapped[LineState]
    payment_id: Mapped[int | None] = mapped_column(ForeignKey("payments.id"))
    house_class: Mapped[HouseClass | None]
    counterpart: Mapped[str | None]  # the key of the movement that it is matched to
    movement: Mapped[str | None]  # the reference of its deposit or withdrawal
    book: Mapped[Book | None]  # the other side of its entries, while it is neither unbooked nor a payment
    postings: Mapped[Counter]  # numbers its ledger steps

    bank_account: Mapped[BankAccount] = relationship()
    payment: Mapped[Payment | None] = relationship()

    @property
    def twin_key(self) -> str:
        """Return the `counterpart` value for a line that is, or may be, this line under another date."""
        return f"{TWIN}{self.id}"


class BankRule(Row):
    """A rule that classifies new lines whose description starts with `words`."""

    __tablename__ = "bank_rules"
    __table_args__ = (UniqueConstraint("bank_account_id", "is_credit", "words"),)

    bank_account_id: Mapped[int] = mapped_column(ForeignKey("bank_accounts.id"))
    is_credit: Mapped[bool]
    words: Mapped[str]  # in capitals
    most_idr: Mapped[int]
    house_class: Mapped[HouseClass]
