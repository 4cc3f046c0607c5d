"""Errors that users see. Each class carries the exit code of the command that it ends."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class PagemillError(Exception):
    """Base of every error that pagemill raises on purpose."""

    exit_code = 1


class UsageError(PagemillError):
    """The request, a flag or a setting is wrong."""

    exit_code = 2


class NotFoundError(UsageError):
    """No such job or document."""


class ConflictError(UsageError):
    """The request does not fit the state that the job is in."""


class StartError(PagemillError):
    """Models, device, broker or store are not usable."""

    exit_code = 3


class StoreUnavailableError(StartError):
    """The database cannot be reached or written just now. The transaction may be tried again."""


class BrokerUnavailableError(StartError):
    """The broker cannot be reached just now."""


class DocumentError(PagemillError):
    """A file or one page of it cannot be read, and trying again will not help."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def describe_invalid(error: "ValidationError") -> str:
    """Name each wrong field and why, but never its value, which may be a secret."""
    problems = []
    for problem in error.errors():
        field = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
