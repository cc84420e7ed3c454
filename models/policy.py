"""What staff change: the one row of policy, the denominations and the pauses."""

from decimal import Decimal
from enum import StrEnum

from sqlalchemy import ARRAY, CheckConstraint, Numeric
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Details, Flag, Row, UserId

FIAT_USD = "FIAT USD"
FIAT_IDR = "FIAT IDR"


class WalletType(StrEnum):
    FIAT = "FIAT"
    SPOT = "SPOT"


def currency_of(denomination: str) -> str:
    return denomination.split()[1]


class Denomination(Base):
    """A wallet type and a currency, such as `FIAT USD`. Its amounts are in that currency."""

    __tablename__ = "denominations"
    __table_args__ = (
        CheckConstraint("code ~ '^(FIAT|SPOT) [A-Z0-9]{2,10}$'", name="code"),
        CheckConstraint("places BETWEEN 0 AND 8", name="places"),
        CheckConstraint("NOT enabled OR (daily_cap IS NOT NULL AND monthly_cap IS NOT NULL)", name="caps_when_enabled"),
    )

    code: Mapped[str] = mapped_column(primary_key=True)
    places: Mapped[int]
    enabled: Mapped[Flag]
    daily_cap: Mapped[Decimal | None]
    monthly_cap: Mapped[Decimal | None]
    minimum_withdrawal: Mapped[Decimal] = mapped_column(server_default="0")
    withdrawal_fee: Mapped[Decimal] = mapped_column(server_default="0")
    withdrawal_fee_percent: Mapped[Decimal] = mapped_column(server_default="0")
    transfer_fee_percent: Mapped[Decimal] = mapped_column(server_default="0")
    second_approval_above: Mapped[Decimal] = mapped_column(server_default="0")
    automatic_approval_up_to: Mapped[Decimal] = mapped_column(server_default="0")
    deposit_instructions: Mapped[str] = mapped_column(server_default="")  # the segregated account or SPOT address

    @property
    def wallet_type(self) -> WalletType:
        return WalletType(self.code.split()[0])

    @property
    def currency(self) -> str:
        return currency_of(self.code)


class Policy(Base):
    __tablename__ = "policy"
    __table_args__ = (CheckConstraint("id = 1", name="one_row"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    brand_name: Mapped[str] = mapped_column(server_default="Kasir")
    brand_colour: Mapped[str] = mapped_column(server_default="#0b5d52")
    brand_logo: Mapped[bytes | None] = mapped_column(deferred=True)
    brand_logo_digest: Mapped[str | None]
    support_contact: Mapped[str] = mapped_column(server_default="")

    company_name: Mapped[str] = mapped_column(server_default="")
    licence: Mapped[str] = mapped_column(server_default="")
    risk_warning: Mapped[str] = mapped_column(server_default="")  # empty shows Kasir's own, in the reader's language
    terms_version: Mapped[int | None]  # of the documents in force; None until the first is published
    privacy_version: Mapped[int | None]
    retention_years: Mapped[int] = mapped_column(server_default="10")
    minimum_deposit_idr: Mapped[int] = mapped_column(server_default="10000")
    maximum_deposit_idr: Mapped[int] = mapped_column(server_default="1000000000")
    deposit_spread_percent: Mapped[Decimal] = mapped_column(server_default="0.5")
    withdrawal_spread_percent: Mapped[Decimal] = mapped_column(server_default="0.5")
    default_fixed_rate: Mapped[Decimal | None]  # for new LIVE accounts; None is floating
    listed_fixed_rates: Mapped[list[Decimal]] = mapped_column(ARRAY(Numeric(28, 8)), server_default="{}")
    lone_approval_limit_idr: Mapped[int] = mapped_column(server_default="100000000")  # one person, in 24 hours
    provider_order: Mapped[Details]  # a method, or "payout", to provider names
    ewallet_payouts: Mapped[Flag]
    credentials_hold_hours: Mapped[int] = mapped_column(server_default="72")
    low_stock_logins: Mapped[int] = mapped_column(server_default="10")
    low_stock_days: Mapped[int] = mapped_column(server_default="3")


class Pause(Row):
    """A pause that is active."""

    __tablename__ = "pauses"

    scope: Mapped[str] = mapped_column(unique=True)
    reason: Mapped[str]
    paused_by_id: Mapped[UserId | None]
