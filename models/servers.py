"""The broker's MetaTrader servers and their groups."""

from decimal import Decimal

from sqlalchemy import CheckConstraint, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import DenominationCode, Row
from models.encrypted import EncryptedText


class Server(Row):
    __tablename__ = "servers"
    __table_args__ = (
        CheckConstraint("num_nulls(api_url, manager_login, manager_password) IN (0, 3)", name="whole_credentials"),
        CheckConstraint("connections BETWEEN 1 AND 32", name="connections"),
    )

    name: Mapped[str] = mapped_column(unique=True)  # as the terminal spells it
    api_url: Mapped[str | None]
    manager_login: Mapped[str | None]
    manager_password: Mapped[str | None] = mapped_column(EncryptedText)
    ca_pem: Mapped[str | None]
    connections: Mapped[int] = mapped_column(server_default="4")  # for each money worker
    terminal_url: Mapped[str | None]
    rate_symbol: Mapped[str | None]  # set to take USD/IDR from this server's quote

    demo_pool_target: Mapped[int] = mapped_column(server_default="0")
    live_pool_target: Mapped[int] = mapped_column(server_default="0")
    demo_pool_group: Mapped[str | None]
    live_pool_group: Mapped[str | None]
    next_login: Mapped[int | None]

    groups: Mapped[list["Group"]] = relationship(back_populates="server", order_by="Group.name")


class Group(Row):
    __tablename__ = "groups"
    __table_args__ = (UniqueConstraint("server_id", "name"), CheckConstraint("multiplier > 0", name="multiplier"))

    server_id: Mapped[int] = mapped_column(ForeignKey("servers.id"))
    name: Mapped[str]
    denomination: Mapped[DenominationCode]
    multiplier: Mapped[int] = mapped_column(server_default="1")  # 100 for a cent account

    server: Mapped[Server] = relationship(back_populates="groups")

    def in_mt5_units(self, amount: Decimal) -> Decimal:
        return amount * self.multiplier
