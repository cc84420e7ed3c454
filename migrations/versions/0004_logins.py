"""Login history, group changes and owners' details on MT5."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
