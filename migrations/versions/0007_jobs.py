"""No change: jobs keep their state in Redis, and alarm kinds are stored as text."""

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    pass
