"""Errors that users see. Each class carries the exit code of the command that it ends."""


class PagemillError(Exception):
    """Base of every error that pagemill raises on purpose."""

    exit_code = 1


class UsageError(PagemillError):
    """The request, a flag or a setting is wrong."""

    exit_code = 2


class NotFoundError(UsageError):
    """No such job or document."""


class StartError(PagemillError):
    """Models, device, broker or store are not usable."""

    exit_code = 3


class DocumentError(PagemillError):
    """A file or one page of it cannot be read, and trying again will not help."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
