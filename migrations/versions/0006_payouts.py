"""Payout attempts, restores and sign-in recovery."""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    pass
