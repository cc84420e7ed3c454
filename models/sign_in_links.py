"""One-use links that open Kasir's pages as a customer, and the limited sessions that they start."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from models.base import Row, UserId
from models.users import User


class SignInLink(Row):
    __tablename__ = "sign_in_links"

    digest: Mapped[str] = mapped_column(unique=True)  # SHA-256 of the token, which is never stored
    customer_id: Mapped[UserId]
    session_key: Mapped[str]  # the customer's at the time. Ending their sessions changes it, and so ends this one
    api_key_id: Mapped[int] = mapped_column(ForeignKey("api_keys.id"))
    page: Mapped[str]
    expires_at: Mapped[datetime]
    session_ends_at: Mapped[datetime | None]  # set when the link is used

    customer: Mapped[User] = relationship()
