"""Errors that users see. Each has a `code` for programs, and the exit code of the command that it ends."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# Begins each warning about content that an input has outside its pages, and tells it from those on outputs.
NOT_READ = "Not read: "
# The same for warnings about the files of a volume.
IN_VOLUME = "In this volume, "


class PagemillError(Exception):
    """Base of every error that pagemill raises on purpose."""

    code = "unavailable"
    exit_code = 1


class UsageError(PagemillError):
    """The request, a flag or a setting is wrong."""

    code = "invalid_request"
    exit_code = 2


class NotFoundError(UsageError):
    """No such job or document."""

    code = "not_found"


class ConflictError(UsageError):
    """The request does not fit the state that the job is in."""

    code = "conflict"


class HasCorrectionsError(ConflictError):
    """Deleting the job would discard what people have corrected or checked."""

    code = "has_corrections"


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


_PROBLEMS_SHOWN = 5
_PLAIN = {"tuple_type": "must be a list", "extra_forbidden": "there is no such field"}


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters. The middle goes, as a message ends with its cause and its advice."""
    keep = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:keep]}...{text[-keep:]}"


def describe_invalid(error: "ValidationError") -> str:
    """Name the first few wrong fields and why, but never a value, which may be a secret."""
    found = error.errors()
    # A list whose only item is wrong would be called too short as well.
    parents = {problem["loc"][:-1] for problem in found}
    found = [problem for problem in found if problem["type"] != "too_short" or problem["loc"] not in parents]
    problems = []
    for problem in found[:_PROBLEMS_SHOWN]:
        field = ".".join(shorten(str(part), 60) for part in problem["loc"])
        message = _PLAIN.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
        message = message.replace("Tuple", "List").replace(" after validation", "")
        problems.append(f"{field}: {message}" if field else message)
    if len(found) > _PROBLEMS_SHOWN:
        problems.append(f"and {len(found) - _PROBLEMS_SHOWN:,} more")
    return "; ".join(problems)
