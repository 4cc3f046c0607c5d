"""What a client raises besides TimeoutError."""

from pagemill.errors import StartError, UsageError
from pagemill.review_reports import PageContent


class RefusedError(UsageError):
    """The server said no. `code` is that of its problem details or rejection, such as "not_allowed"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


class RevisionConflictError(RefusedError):
    """The page had changed, and nothing was saved. `current` is the page as it is now."""

    def __init__(self, code: str, message: str, current: PageContent) -> None:
        super().__init__(code, message)
        self.args = code, message, current
        self.current = current


class UnavailableError(StartError):
    """The server could not be reached, or stayed busy, for as long as the client had patience."""
