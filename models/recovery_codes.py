"""One-use codes that stand in for a lost authenticator."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from models.base import Row, UserId


class RecoveryCode(Row):
    """An unused code. Using it deletes the row."""

    __tablename__ = "recovery_codes"
    __table_args__ = (UniqueConstraint("user_id", "digest"),)

    user_id: Mapped[UserId]
    digest: Mapped[str]
