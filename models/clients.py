"""Client imports: each import, its remarks, and the customers that it brought."""

from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Details, Flag, Row, UserId, Work, due_index, partial_index
from models.users import User


class ImportState(StrEnum):
    READING = auto()
    PREVIEWED = auto()
    PROPOSED = auto()  # its proposal says whether it still waits
    LOADING = auto()
    DONE = auto()
    FAILED = auto()


class ClientImport(Work):
    """One import of a client file. It is due while a worker should read or load its upload."""

    __tablename__ = "client_imports"
    __table_args__ = (
        due_index("client_imports"),
        partial_index("ix_client_imports_finished", "finished_at", where="finished_at IS NOT NULL"),
    )

    state: Mapped[ImportState]
    file_name: Mapped[str]
    staged_id: Mapped[int | None]
    by_id: Mapped[UserId | None]  # None is the command line
    listing_id: Mapped[int | None]  # a staged file with the whole plan as text
    confirmed_by_id: Mapped[UserId | None]  # the second person
    cut_over: Mapped[datetime]
    invite: Mapped[Flag]
    report: Mapped[Details]
    finished_at: Mapped[datetime | None]  # only when it is done

    by: Mapped[User | None] = relationship(foreign_keys="ClientImport.by_id")
    confirmed_by: Mapped[User | None] = relationship(foreign_keys="ClientImport.confirmed_by_id")

    @property
    def staged_ids(self) -> list[int]:
        return [staged_id for staged_id in (self.staged_id, self.listing_id) if staged_id]

    @property
    def alone_by_id(self) -> int | None:
        """Return the administrator who imports it with no second person, or None. A command on the host has no user."""
        return None if self.confirmed_by_id else self.by_id


class RemarkKind(StrEnum):
    EXTRA_LOGIN = auto()
    VA_WITHOUT_ACCOUNT = auto()
    VA_SHARES_REFERENCE = auto()
    BANK_WITHOUT_NAME = auto()
    OTHER_NAME = auto()
    OWN_VERIFICATION = auto()
    REGISTERED = auto()
    NEVER_CONFIRMED = auto()
    SAME_NIK = auto()
    PAID_BEFORE = auto()
    PAID_SINCE = auto()
    SIMILAR_HOLDER = auto()
    UNKNOWN_BANK = auto()
    BANK_FOR_CUSTOMER = auto()
    NIK_AND_BIRTH_DATE = auto()
    MINOR = auto()
    CUSTOMERS_NIK = auto()
    MAY_BE_ROUNDED = auto()


class Remark(Row):
    """Something that an import left out, or that staff should check."""

    __tablename__ = "client_import_remarks"
    __table_args__ = (Index(None, "import_id", "id"),)

    import_id: Mapped[int] = mapped_column(ForeignKey("client_imports.id"))
    row_number: Mapped[int]
    email: Mapped[str]
    kind: Mapped[RemarkKind]
    subject: Mapped[str]


UNINVITED = "due_at IS NULL AND invited_at IS NULL"


class MovedClient(Work):
    """What imports gave a customer, so that a repeat never gives it again.

    It is due while an invitation is to be sent.
    """

    __tablename__ = "moved_clients"
    __table_args__ = (due_index("moved_clients"), partial_index("ix_moved_clients_uninvited", "id", where=UNINVITED))

    customer_id: Mapped[UserId] = mapped_column(unique=True)
    email: Mapped[str] = mapped_column(unique=True)  # as the file had it; the customer's may have changed since
    demo_login: Mapped[str | None]  # login@server
    live_login: Mapped[str | None]
    invited_at: Mapped[datetime | None]  # also set once they turn out to need no invitation
