class Mt5Error(Exception):
    """A command gave no usable answer, so it may or may not have taken effect. The text contains no secret."""


class NotSent(Mt5Error):
    """The command certainly had no effect: it was never written, or the server had forgotten the sign-in."""


class SignInRefused(NotSent):
    """MT5 refused the manager's sign-in. Trying it again at once would get this address banned."""


class Rejected(Mt5Error):
    """The server answered with an error code. From `post_balance`, it means that nothing was booked."""

    def __init__(self, retcode: int) -> None:
        super().__init__(f"MT5 answered with code {retcode}")
        self.retcode = retcode
