"""What a customer did between their last deposit and a withdrawal."""

from decimal import Decimal

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Work, due_index
from models.deposits import Deposit


class TradingCheck(Work):
    """A check of the trading before a withdrawal. It is due until the login's history has been read from MT5."""

    __tablename__ = "trading_checks"
    __table_args__ = (due_index("trading_checks", "server_id"),)

    withdrawal_id: Mapped[int] = mapped_column(ForeignKey("withdrawals.id"), unique=True)
    deposit_id: Mapped[int] = mapped_column(ForeignKey("deposits.id"))
    # These three are None when Kasir keeps the LIVE account, whose trading it cannot see.
    server_id: Mapped[int | None] = mapped_column(ForeignKey("servers.id"))
    login: Mapped[str | None]
    multiplier: Mapped[int | None]

    trades: Mapped[int | None]  # buy and sell deals since the deposit; None until they have been read
    result: Mapped[Decimal | None]
    currency: Mapped[str | None]

    deposit: Mapped[Deposit] = relationship()
