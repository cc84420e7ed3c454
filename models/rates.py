"""Market rates, and the rate that a conversion used."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped

from models.base import Flag, Row


class RateSource(StrEnum):
    OVERRIDE = "override"
    MT5 = "mt5"
    JISDOR = "jisdor"
    FIXED = "fixed"
    STAFF = "staff"  # stated for one payment
    NONE = "none"  # rupiah to rupiah


class Rate(Row):
    __tablename__ = "rates"
    __table_args__ = (Index(None, "currency", "valid_until"), CheckConstraint("rate > 0", name="positive"))

    currency: Mapped[str]
    source: Mapped[RateSource]
    rate: Mapped[Decimal]  # rupiah for one unit, before the spread
    published_at: Mapped[datetime]
    valid_from: Mapped[datetime]
    valid_until: Mapped[datetime]
    is_set_alone: Mapped[Flag]  # an override by one person, which must stay near the outside rate


class Converted:
    """The columns of a movement that converts to or from rupiah."""

    rate: Mapped[Decimal | None]  # spread included
    spread_percent: Mapped[Decimal | None]
    rate_source: Mapped[RateSource | None]
