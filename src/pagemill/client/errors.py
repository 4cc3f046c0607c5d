"""What a client raises besides TimeoutError."""

from pagemill.errors import StartError, UsageError


class RefusedError(UsageError):
    """The server said no. `code` is that of its problem details or rejection, such as "not_allowed"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


class UnavailableError(StartError):
    """The server could not be reached, or stayed busy, for as long as the client had patience."""
