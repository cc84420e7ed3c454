"""The exception whose message is shown to a person."""


class Refused(Exception):
    """A request that the rules turn down. The message is translated and names the cause.

    `code` is a stable name for the cause, which the API gives to programs.
    """

    def __init__(self, message: str, field: str | None = None, status: int = 422, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message, self.field, self.status, self.code = message, field, status, code
