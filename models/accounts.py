"""The DEMO and LIVE accounts and the wallets. A DEMO account has no real money."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint, func
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import AccountId, DenominationCode, Flag, Row, UserId, Work, due_index, partial_index
from models.encrypted import EncryptedBytes, EncryptedText
from models.servers import Group, Server
from models.users import User


class AccountType(StrEnum):
    DEMO = "DEMO"
    LIVE = "LIVE"
    WALLET = "WALLET"


class Keeper(StrEnum):
    KASIR = "kasir"
    MT5 = "mt5"


class Problem(StrEnum):
    """What a check on the MT5 server found wrong with a login."""

    NOT_FOUND = auto()
    LEADING_ZERO = auto()
    DISABLED = auto()
    DEMO_GROUP = auto()
    UNKNOWN_GROUP = auto()
    NOT_EMPTY = auto()
    OTHER_DENOMINATION = auto()
    BOTH_HOLD_MONEY = auto()
    WRONG_PASSWORD = auto()
    REAL_GROUP = auto()  # a DEMO login in a group that holds real money
    USED_BEFORE = auto()  # a trigger sets this on an ownerless login that a customer once had
    UNCONFIRMED = auto()  # two people must confirm that the login is this customer's


class LoginSource(StrEnum):
    """Who gave the account its login."""

    POOL = auto()
    ONE_PERSON = auto()
    TWO_PEOPLE = auto()


class Blocker(StrEnum):
    """Why an account's money waits for a review item."""

    RATE = auto()
    OWNER = auto()
    GROUP = auto()


TRADING_TYPES = (AccountType.DEMO, AccountType.LIVE)

# Each is an index's predicate. Queries repeat the text, because a prepared plan cannot match one to parameters.
IN_POOL = "customer_id IS NULL AND deleted_at IS NULL"
WAITING = "login IS NULL AND customer_id IS NOT NULL AND type <> 'WALLET' AND deleted_at IS NULL"
LISTED = "type <> 'WALLET' AND deleted_at IS NULL"
UNFIT = "problem IS NOT NULL AND deleted_at IS NULL"
TO_CHECK = (
    "checked_at IS NULL AND mt_version = 5 AND keeper = 'kasir' AND deleted_at IS NULL AND NOT to_create "
    "AND (customer_id IS NULL OR type = 'LIVE')"
)


class Account(Work):
    """A trading account or a wallet. It is due when its balance should be read from MT5."""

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
        partial_index("ix_accounts_pool", "type", "id", where=IN_POOL),
        partial_index("ix_accounts_waiting", "type", "id", where=WAITING),
        partial_index("ix_accounts_unfit", "id", where=UNFIT),
        partial_index("ix_accounts_to_check", "server_id", "check_due_at", where=TO_CHECK),
        partial_index("ix_accounts_changing_keeper", "id", where="changing_keeper"),
        partial_index("ix_accounts_blocked", "id", where="blocker IS NOT NULL"),
        partial_index("ix_accounts_claimed", "type", "claimed_at", where="claimed_at IS NOT NULL"),
        partial_index("ix_accounts_listed", "type", "active", "id", where=LISTED),
        # An import adds a long run of one kind, which a list of any other kind would have to read past.
        partial_index("ix_accounts_demo", "id", where="type = 'DEMO' AND deleted_at IS NULL"),
        partial_index("ix_accounts_live", "id", where="type = 'LIVE' AND deleted_at IS NULL"),
        partial_index("ix_accounts_server_type", "server_id", "type", "id", where=LISTED),
        partial_index("ix_accounts_pooled", "id", where=IN_POOL),
        Index("ix_accounts_server", "server_id", "id"),
        Index("ix_accounts_login_prefix", "login", postgresql_ops={"login": "text_pattern_ops"}),
        partial_index("ix_accounts_updated", "updated_at", "id", where="updated_at IS NOT NULL"),
        due_index("accounts"),
        CheckConstraint("keeper = 'mt5' OR balance >= 0", name="not_overdrawn"),
        CheckConstraint("(login IS NULL) = (server_id IS NULL)", name="login_with_server"),
        CheckConstraint("keeper = 'kasir' OR (login IS NOT NULL AND group_id IS NOT NULL)", name="mt5_has_login"),
        CheckConstraint("type <> 'DEMO' OR denomination IS NULL", name="demo_unbound"),
        CheckConstraint("denomination IS NULL OR customer_id IS NOT NULL", name="bound_has_owner"),
        CheckConstraint("type <> 'WALLET' OR (denomination IS NOT NULL AND login IS NULL)", name="wallet"),
        CheckConstraint("fixed_rate > 0", name="fixed_rate"),
    )

    customer_id: Mapped[UserId | None]  # None for a login in the pool
    type: Mapped[AccountType]
    active: Mapped[Flag]
    deleted_at: Mapped[datetime | None]
    # a trigger sets it when what the API shows changes. None until it has had an owner
    updated_at: Mapped[datetime | None]

    server_id: Mapped[int | None] = mapped_column(ForeignKey("servers.id"))
    login: Mapped[str | None]
    password: Mapped[str | None] = mapped_column(EncryptedText, deferred=True)
    mt_version: Mapped[int | None]
    leverage: Mapped[int] = mapped_column(server_default="1")
    group_id: Mapped[int | None] = mapped_column(ForeignKey("groups.id"))

    claimed_at: Mapped[datetime | None]  # when a first visit asked for it, which measures demand
    to_create: Mapped[Flag]  # Kasir chose this login, and the server may not have it yet
    to_announce: Mapped[Flag]  # its owner has not been told yet that the login is ready

    check_due_at: Mapped[datetime] = mapped_column(server_default=func.now())  # while to_create, the next try
    checked_at: Mapped[datetime | None]  # when the login passed its check
    problem: Mapped[Problem | None]
    found_group: Mapped[str | None]
    mt5_name: Mapped[str | None]  # the name on the login, once it has been accepted or written by Kasir
    login_source: Mapped[LoginSource] = mapped_column(server_default=LoginSource.POOL)
    # Who set the login or the rate alone. That person cannot be the only approver of the account's first payout.
    set_up_by_id: Mapped[UserId | None]
    blocker: Mapped[Blocker | None]

    keeper: Mapped[Keeper] = mapped_column(server_default=Keeper.KASIR)
    changing_keeper: Mapped[Flag]  # new operations wait until it is known who carries them out
    denomination: Mapped[DenominationCode | None]  # None until the first money binds it
    fixed_rate: Mapped[Decimal | None]  # None is the floating rate

    # Only the ledger's trigger writes these two, except on DEMO. When MT5 is the keeper, the balance is net transfers.
    balance: Mapped[Decimal] = mapped_column(server_default="0")
    moved_at: Mapped[datetime | None]

    mt5_balance: Mapped[Decimal | None]  # in the denomination's units, so dollars for a cent account
    mt5_free_margin: Mapped[Decimal | None]
    mt5_read_at: Mapped[datetime | None]

    daily_cap: Mapped[Decimal | None]  # None uses the denomination's cap
    daily_used: Mapped[Decimal] = mapped_column(server_default="0")
    daily_anchor: Mapped[datetime | None]
    monthly_cap: Mapped[Decimal | None]
    monthly_used: Mapped[Decimal] = mapped_column(server_default="0")
    monthly_anchor: Mapped[datetime | None]
    caps_denomination: Mapped[DenominationCode | None]  # the account's denomination when staff set its caps

    customer: Mapped[User | None] = relationship(foreign_keys="Account.customer_id")
    server: Mapped[Server | None] = relationship()
    group: Mapped[Group | None] = relationship()

    @property
    def is_unchecked(self) -> bool:
        """Return True if the login can be checked on its server, and has not passed the check yet."""
        matters = self.customer_id is None or self.type is AccountType.LIVE
        if not matters or self.keeper is Keeper.MT5 or self.checked_at or self.mt_version != 5:
            return False
        return self.server is not None and self.server.api_url is not None

    @property
    def awaits_keeper(self) -> bool:
        """Return True if MT5 may turn out to be the keeper, so the ledger must not move the account's money."""
        undecided = (None, Problem.UNKNOWN_GROUP, Problem.BOTH_HOLD_MONEY, Problem.UNCONFIRMED)
        return self.is_unchecked and self.problem in undecided

    @property
    def is_deactivated(self) -> bool:
        """Return True if staff have deactivated the account.

        One that waits for its login is inactive, not deactivated.
        """
        return self.login is not None and not self.active and not self.to_announce


class LoginOwner(Work):
    """A customer who has, or once had, a login. Triggers on accounts and users write these rows.

    It is due when MT5 must be told the owner's details, or that the login has no owner any more.
    """

    __tablename__ = "login_owners"
    __table_args__ = (
        UniqueConstraint("login", "server_id", "customer_id"),
        Index(None, "customer_id"),
        due_index("login_owners", "server_id"),
    )

    server_id: Mapped[int] = mapped_column(ForeignKey("servers.id"))
    login: Mapped[str]  # without leading zeros, as MT5 writes it
    customer_id: Mapped[UserId]
    is_managed: Mapped[Flag]  # Kasir may change it on the server. False for a login that never passed its check
    is_disabled: Mapped[Flag]  # Kasir disabled it on the server


class PasswordReset(Work):
    """A new trading password. It is stored before it is sent to MT5, so that every try sends the same one."""

    __tablename__ = "password_resets"

    account_id: Mapped[AccountId] = mapped_column(unique=True)
    password: Mapped[str] = mapped_column(EncryptedText)


class StagedFile(Row):
    """An upload between its preview and its import."""

    __tablename__ = "staged_files"

    user_id: Mapped[UserId]
    content: Mapped[bytes] = mapped_column(EncryptedBytes)
    kept_until: Mapped[datetime | None]  # set when it must outlast the usual hour
