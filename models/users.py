"""People who sign in, their staff roles and their verification levels."""

from datetime import datetime
from enum import StrEnum

from flask_security import RoleMixin, UserMixin
from sqlalchemy import Column, ForeignKey, Index, Table, func
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Base, Flag, Row, Stamped, UserId, partial_index
from models.encrypted import EncryptedText


class StaffRole(StrEnum):
    SUPPORT = "support"
    OPERATIONS = "operations"
    FINANCE = "finance"
    ADMINISTRATOR = "administrator"


class Feature(StrEnum):
    CREATE_FOREX_ACCOUNT = "create_forex_account"
    DEPOSIT = "deposit"
    WITHDRAW = "withdraw"
    INVEST = "invest"


class Level(Row):
    __tablename__ = "levels"
    __table_args__ = (partial_index("uq_levels_starting", "is_starting", where="is_starting", unique=True),)

    name: Mapped[str] = mapped_column(unique=True)
    features: Mapped[list[str]]
    is_starting: Mapped[Flag]  # applies to everyone whom staff have not given a level


class Role(Row, RoleMixin):
    __tablename__ = "roles"

    name: Mapped[str] = mapped_column(unique=True)


user_roles = Table(
    "user_roles",
    Base.metadata,
    Column("user_id", ForeignKey("users.id"), primary_key=True),
    Column("role_id", ForeignKey("roles.id"), primary_key=True),
)


class User(Row, Stamped, UserMixin):
    __tablename__ = "users"

    email: Mapped[str] = mapped_column(unique=True)
    password: Mapped[str | None]
    active: Mapped[bool] = mapped_column(server_default="true")
    fs_uniquifier: Mapped[str] = mapped_column(unique=True)
    confirmed_at: Mapped[datetime | None]
    tf_primary_method: Mapped[str | None]
    tf_totp_secret: Mapped[str | None] = mapped_column(EncryptedText)
    tf_last_counter: Mapped[int | None]
    credentials_changed_at: Mapped[datetime | None]  # password, email or second factor
    language: Mapped[str] = mapped_column(server_default="id")

    legal_name: Mapped[str | None]  # set by a verification, and corrected only by two people
    phone: Mapped[str | None]
    identity_changed_at: Mapped[datetime | None]  # when two people last corrected the name or phone
    closed_at: Mapped[datetime | None]  # a trigger then refuses them any account or wallet
    erased_at: Mapped[datetime | None]
    level_id: Mapped[int | None] = mapped_column(ForeignKey("levels.id"))

    is_provisional: Mapped[Flag]  # only a CRM has checked the identity, so the customer can only deposit
    external_id: Mapped[str | None]  # the customer's id in the broker's CRM
    partner_code: Mapped[str | None]  # the partner who introduced them

    # The administrator who alone gave this member of staff their access, and so could sign in as them.
    sponsor_id: Mapped[UserId | None]

    level: Mapped[Level | None] = relationship()
    roles: Mapped[list[Role]] = relationship(secondary=user_roles)  # type: ignore[assignment]

    @property
    def is_staff(self) -> bool:
        return bool(self.roles)

    @property
    def person_id(self) -> int:
        """Return the user's id for the two-person rule: their sponsor's, until someone else confirms them."""
        return self.sponsor_id or self.id

    @property
    def role(self) -> StaffRole | None:
        return StaffRole(self.roles[0].name) if self.roles else None

    # Flask-Security asks these two whether a second factor is due.
    def check_tf_required(
        self, tf_setup_methods: list[tuple[str, str]], tf_fresh: bool
    ) -> tuple[bool, list[tuple[str, str]]]:
        return self.is_staff or bool(tf_setup_methods), tf_setup_methods

    def check_tf_required_setup(self) -> bool:
        return self.is_staff


Index("ix_users_sponsored", User.sponsor_id, postgresql_where=User.sponsor_id.is_not(None))
Index("ix_users_updated", User.updated_at, User.id)
Index(
    "ix_users_of_partner", User.partner_code, User.updated_at, User.id, postgresql_where=User.partner_code.is_not(None)
)
Index("uq_users_external_id", User.external_id, unique=True, postgresql_where=User.external_id.is_not(None))
Index("uq_users_email_lower", func.lower(User.email), unique=True)
Index("ix_users_closed", User.closed_at, User.id, postgresql_where=User.closed_at.is_not(None))
