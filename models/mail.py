"""The outbox: mail commits with its cause, and a job sends it."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Details, UserId, Work, due_index
from models.encrypted import EncryptedText


class Mail(Work):
    __tablename__ = "mail"
    __table_args__ = (due_index("mail"),)

    user_id: Mapped[UserId]
    template: Mapped[str]
    context: Mapped[Details]
    secret_context: Mapped[str | None] = mapped_column(EncryptedText)  # JSON that contains sign-in links
    recipient: Mapped[str | None]  # when it is not the user's present address
    sent_at: Mapped[datetime | None]
