"""Reconciliation's runs, their findings, and what they keep between runs."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto
from uuid import UUID

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Base, Counter, Details, Row, UserId, Work, due_index, partial_index
from models.operations import Operation
from models.reviews import ReviewItem
from models.users import User

Index("ix_operations_finished_on_server", Operation.server_id, Operation.finished_at)


class RunKind(StrEnum):
    PAYMENT_POLL = "sweep"  # a provider's list of payments
    ORDERS = auto()  # the open orders at a provider that has no list
    REPORT = auto()  # a settlement report, fetched
    UPLOAD = auto()  # a settlement report, from staff
    DOUBLE_FEES = auto()  # a settlement report, fetched only to find fees that were booked under two ids
    PAYOUTS = auto()
    DEALS = auto()
    BOOKS = auto()
    BANK = auto()  # a bank account's feed, after a restore
    RESTORE = auto()  # the operations that a backup shows as unfinished


class RunState(StrEnum):
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()


class Run(Work):
    __tablename__ = "reconciliation_runs"
    __table_args__ = (
        Index(None, "kind", "subject", "id"),
        partial_index("ix_reconciliation_runs_running", "kind", where="state = 'running'"),
        due_index("reconciliation_runs"),
    )

    kind: Mapped[RunKind]
    subject: Mapped[str]  # a provider's name or a server's id; else empty
    state: Mapped[RunState]
    since: Mapped[datetime]
    until: Mapped[datetime]
    progress: Mapped[Details]  # where to continue from, and the totals so far
    checked: Mapped[Counter]
    repaired: Mapped[Counter]  # fixed without staff
    found: Mapped[Counter]
    still_open: Mapped[Counter]  # differences whose review items were already open
    error: Mapped[str | None]
    finished_at: Mapped[datetime | None]

    started_by_id: Mapped[UserId | None]
    file_name: Mapped[str | None]
    gzipped_file: Mapped[bytes | None] = mapped_column(deferred=True)  # until it has been read, and confirmed

    started_by: Mapped[User | None] = relationship()

    @property
    def is_restoring(self) -> bool:
        """Return True if the run checks the gap after a restore.

        It then takes over what it finds; other runs only report.
        """
        return bool(self.progress.get("restoring"))

    @property
    def may_book(self) -> bool:
        """False for a file that only one member of staff vouches for."""
        return self.kind is not RunKind.UPLOAD or self.started_by_id is None or "is_confirmed" in self.progress

    @property
    def awaited_a_second_person(self) -> bool:
        return "proposal_id" in self.progress


class Finding(Row):
    """A review item whose difference a run found."""

    __tablename__ = "reconciliation_findings"
    __table_args__ = (UniqueConstraint("item_id", "run_id"), Index(None, "run_id", "id"))

    run_id: Mapped[int] = mapped_column(ForeignKey("reconciliation_runs.id"))
    item_id: Mapped[int] = mapped_column(ForeignKey("review_items.id"))

    item: Mapped[ReviewItem] = relationship()


class Question(StrEnum):
    PAYMENT = auto()  # in the report, and absent or different here
    REVERSAL = auto()
    DISPUTED_PAYMENT = auto()  # in the report, though Kasir has it as reversed, missing or written off
    DISPUTED_PAYOUT = auto()
    PAYOUT = auto()
    RETURN = auto()
    OMITTED_PAYMENT = auto()  # in Kasir, and not in a report that has earlier and later ones by the same method
    OMITTED_PAYOUT = auto()
    UNREPORTED_PAYMENT = auto()  # in Kasir, and not in a report that may have had no reason to show it
    UNREPORTED_PAYOUT = auto()
    CHARGE = auto()  # a fee or tax that differs from an earlier report's
    OTHER = auto()


class Difference(Base):
    """Where a settlement report and Kasir disagree. It is kept until the provider has been asked about it."""

    __tablename__ = "settlement_differences"

    run_id: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    question: Mapped[Question]
    row_number: Mapped[int | None]
    subject_id: Mapped[str]
    reference: Mapped[str]
    amount_idr: Mapped[Decimal]
    expected_idr: Mapped[Decimal | None]
    fee_idr: Mapped[Decimal | None]  # of a row with no id, which is booked once its payment is known
    at: Mapped[datetime]


class Reported(Base):
    """A payment, payout or charge that some report has shown, with the fee and VAT that are booked for it."""

    __tablename__ = "settlement_subjects"

    key: Mapped[UUID] = mapped_column(primary_key=True)  # a digest of the provider, its id and the sign
    fee_idr: Mapped[Decimal | None]
    vat_idr: Mapped[Decimal | None]
    is_billed: Mapped[bool | None]  # monthly, and so not taken from the balance. None until a report has said


class Sighting(Row):
    """A top-up, sweep or separate charge that some source has shown, and the name that it is booked under."""

    __tablename__ = "settlement_sightings"
    __table_args__ = (Index(None, "provider", "minute"),)

    provider: Mapped[str]
    kind: Mapped[str]
    amount_idr: Mapped[Decimal]
    minute: Mapped[datetime]
    subject_id: Mapped[str]
    own_id: Mapped[str]  # empty until a source gives the provider's id for it


class PaymentRow(Base):
    """Links a row of a provider's transaction list to its payment, when the row does not have the payment's id."""

    __tablename__ = "payment_rows"
    __table_args__ = (UniqueConstraint("payment_id", "provider"),)

    provider: Mapped[str] = mapped_column(primary_key=True)
    row_id: Mapped[str] = mapped_column(primary_key=True)
    payment_id: Mapped[str]


class DatabaseIdentity(Base):
    """Where this database last ran. A copy that finds itself elsewhere has been restored."""

    __tablename__ = "database_identity"
    __table_args__ = (CheckConstraint("id = 1", name="one_row"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    fingerprint: Mapped[str]
    lineage: Mapped[str]  # random, and names this database's mark in Redis
    beats: Mapped[Counter]
    beat_at: Mapped[datetime]
    gap_since: Mapped[datetime | None]  # set from when a restore is noticed until its gap has been checked
    # The lineage and count of beats that a failover ended. Set only while nothing suggests that it lost data.
    failover_lineage: Mapped[str | None]
    failover_beats: Mapped[int | None]
