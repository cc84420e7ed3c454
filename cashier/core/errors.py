"""The one exception that a person is meant to read."""


class Refused(Exception):
    """A request that the rules turn down. The message is translated and names the cause."""

    def __init__(self, message: str, field: str | None = None, status: int = 422) -> None:
        super().__init__(message)
        self.message, self.field, self.status = message, field, status
