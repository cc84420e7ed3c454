"""Tables for accounts."""

revision = "0003"
down_revision = "0002b"


def upgrade() -> None:
    pass
