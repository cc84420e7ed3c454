"""Payout attempts that failed because the broker's balance was short. The live attempt is on the withdrawal's row."""

import re
from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Work, due_index

_LATER_REFERENCE = re.compile("([0-9A-Z]{10})R([1-9][0-9]{0,5})")


def attempt_reference(withdrawal_reference: str, number: int) -> str:
    """Return the provider's reference for an attempt: `7K2M9QX4RB`, then `7K2M9QX4RBR2`. Iris refuses punctuation."""
    return withdrawal_reference if number == 1 else f"{withdrawal_reference}R{number}"


def split_attempt_reference(reference: str) -> tuple[str, int]:
    """Return the withdrawal's reference and the attempt's number."""
    later = _LATER_REFERENCE.fullmatch(reference)
    return (later[1], int(later[2])) if later else (reference, 1)


class EndedAttempt(Work):
    """An attempt that failed for lack of funds.

    It is due when its provider should be asked whether it is still unpaid.
    """

    __tablename__ = "ended_payout_attempts"
    __table_args__ = (
        UniqueConstraint("payout_id", "provider"),
        Index(None, "withdrawal_id"),
        due_index("ended_payout_attempts", "provider"),
    )

    withdrawal_id: Mapped[int] = mapped_column(ForeignKey("withdrawals.id"))
    number: Mapped[int]
    provider: Mapped[str]
    payout_reference: Mapped[str]
    payout_id: Mapped[str]
    failure_code: Mapped[str | None]
    # These three are unknown for an attempt that was made after the backup from which the database was restored.
    payout_key: Mapped[str | None]
    payout_body: Mapped[str | None]
    sent_at: Mapped[datetime | None]
