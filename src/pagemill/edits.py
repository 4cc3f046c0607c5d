"""The edits of which a correction is made, and the requests that carry them."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from pagemill.errors import UsageError, describe_invalid

MAX_EDITS = 2000
MAX_TEXT_CHARACTERS = 2000
MAX_AUTHOR_CHARACTERS = 100

# All control characters but the tab, and what else XML cannot hold.
_FORBIDDEN = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def _checked(text: str, limit: int) -> str:
    if len(text) > limit:
        raise ValueError(f"may have at most {limit:,} characters")
    if found := _FORBIDDEN.search(text):
        what = "a line break" if found[0] in "\r\n" else f"the control character U+{ord(found[0]):04X}"
        raise ValueError(f"character {found.start() + 1} is {what}, which the text must not hold")
    return " ".join(unicodedata.normalize("NFC", text).split())


def _filled(text: str) -> str:
    if not text:
        raise ValueError("must not be empty")
    return text


Text = Annotated[str, AfterValidator(lambda text: _checked(text, MAX_TEXT_CHARACTERS))]
Author = Annotated[
    str,
    AfterValidator(lambda text: _filled(_checked(text, MAX_AUTHOR_CHARACTERS))),
    Field(description="The name of the person, as it is to stand in the history."),
]
LineId = Annotated[str, Field(min_length=1, max_length=40)]
Count = Annotated[int, Field(ge=0, lt=10**9)]
After = Annotated[LineId | None, Field(description="The line that it follows; null for the page's start.")]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        """Raises UsageError naming each wrong field."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise UsageError(f"Bad correction: {describe_invalid(error)}") from None


class ReplaceLine(_Fields):
    """Give a line other text. A line that is left with none is deleted."""

    op: Literal["replace"] = "replace"
    line: LineId
    text: Text
    words: tuple[Count, Count] | None = Field(
        default=None, description="The start and end of the slice of its words to replace, if not all."
    )


class DeleteLine(_Fields):
    op: Literal["delete"] = "delete"
    line: LineId


class AddLine(_Fields):
    """Add a line that was not read."""

    op: Literal["add"] = "add"
    text: Annotated[Text, AfterValidator(_filled)]
    box: tuple[Count, Count, Count, Count] = Field(description="Left, top, right and bottom, in pixels.")
    after: After


class MoveLine(_Fields):
    """Give a line another place in the reading order."""

    op: Literal["move"] = "move"
    line: LineId
    after: After


class EditCell(_Fields):
    """Give a table's cell other text, and so the lines that run through it."""

    op: Literal["cell"] = "cell"
    region: Count = Field(description="The table's index in the page's `regions`, from 0.")
    row: Count
    column: Count
    text: Text


Edit = Annotated[ReplaceLine | DeleteLine | AddLine | MoveLine | EditCell, Field(discriminator="op")]


class PageChange(_Fields):
    """Who changes a page, and the state of it that they saw."""

    author: Author
    expected_revision: Count
    expected_reading: int | None = Field(
        default=None, description="The `reading` that they saw. `retry` may replace that of revision 0."
    )


class Correction(PageChange):
    """Edits that are applied in turn, and make one revision."""

    edits: list[Edit] = Field(min_length=1, max_length=MAX_EDITS, fail_fast=True)


class Undo(PageChange):
    """Bring an earlier content back, as a new revision."""

    to: Count | None = Field(
        default=None, description="The revision to restore. Without it, the last change is taken back."
    )
