"""Where a customer's money is: the LIVE account and the wallets, beside the DEMO account, which holds none."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import CheckConstraint, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import DenominationCode, Flag, UserId, Work, due_index, partial_index
from models.encrypted import EncryptedText
from models.servers import Group, Server
from models.users import User


class AccountType(StrEnum):
    DEMO = "DEMO"
    LIVE = "LIVE"
    WALLET = "WALLET"


class Keeper(StrEnum):
    KASIR = "kasir"
    MT5 = "mt5"


class Account(Work):
    """It is due when its balance should be read from MT5."""

    __tablename__ = "accounts"
    __table_args__ = (
        partial_index(
            "uq_accounts_one_of_each_type",
            *("customer_id", "type"),
            where="type <> 'WALLET' AND deleted_at IS NULL",
            unique=True,
        ),
        partial_index("uq_accounts_one_wallet", "customer_id", "denomination", where="type = 'WALLET'", unique=True),
        partial_index("uq_accounts_login", "login", "server_id", where="deleted_at IS NULL", unique=True),
        partial_index("ix_accounts_customer", "customer_id", where="customer_id IS NOT NULL"),
        due_index("accounts"),
        CheckConstraint("keeper = 'mt5' OR balance >= 0", name="not_overdrawn"),
        CheckConstraint("(login IS NULL) = (server_id IS NULL)", name="login_with_server"),
        CheckConstraint("keeper = 'kasir' OR (login IS NOT NULL AND group_id IS NOT NULL)", name="mt5_has_login"),
        CheckConstraint("type <> 'DEMO' OR denomination IS NULL", name="demo_unbound"),
        CheckConstraint("denomination IS NULL OR customer_id IS NOT NULL", name="bound_has_owner"),
        CheckConstraint("type <> 'WALLET' OR (denomination IS NOT NULL AND login IS NULL)", name="wallet"),
        CheckConstraint("fixed_rate > 0", name="fixed_rate"),
    )

    customer_id: Mapped[UserId | None]  # None: in the pool
    type: Mapped[AccountType]
    active: Mapped[Flag]
    deleted_at: Mapped[datetime | None]

    server_id: Mapped[int | None] = mapped_column(ForeignKey("servers.id"))
    login: Mapped[str | None]
    password: Mapped[str | None] = mapped_column(EncryptedText, deferred=True)
    mt_version: Mapped[int | None]
    leverage: Mapped[int] = mapped_column(server_default="1")
    group_id: Mapped[int | None] = mapped_column(ForeignKey("groups.id"))

    keeper: Mapped[Keeper] = mapped_column(server_default=Keeper.KASIR)
    changing_keeper: Mapped[Flag]
    denomination: Mapped[DenominationCode | None]  # None until the first money binds it
    fixed_rate: Mapped[Decimal | None]  # None is the floating rate

    # Only the ledger's trigger writes these two, except on DEMO. Under MT5 the balance is net transfers.
    balance: Mapped[Decimal] = mapped_column(server_default="0")
    moved_at: Mapped[datetime | None]

    mt5_balance: Mapped[Decimal | None]  # in the denomination's units, so dollars for a cent account
    mt5_free_margin: Mapped[Decimal | None]
    mt5_read_at: Mapped[datetime | None]

    daily_cap: Mapped[Decimal | None]  # None follows the denomination
    daily_used: Mapped[Decimal] = mapped_column(server_default="0")
    daily_anchor: Mapped[datetime | None]
    monthly_cap: Mapped[Decimal | None]
    monthly_used: Mapped[Decimal] = mapped_column(server_default="0")
    monthly_anchor: Mapped[datetime | None]

    customer: Mapped[User | None] = relationship()
    server: Mapped[Server | None] = relationship()
    group: Mapped[Group | None] = relationship()
