"""What a transcription holds, whatever its format."""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from pagemill.errors import UsageError
from pagemill.results import Box


class TranscriptionError(UsageError):
    """A file cannot be read as a transcription."""


@dataclass(frozen=True, slots=True)
class TranscribedLine:
    """`text` is in NFC, with single spaces, and never empty. `box` is in the units of the page's size.

    PAGE states a line's text again in its words and in its region. `other_texts` has those that disagree.
    """

    text: str
    id: str | None = None
    box: Box | None = None
    other_texts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TranscribedPage:
    """Lines in reading order, and the page's number and size if the file states them."""

    lines: tuple[TranscribedLine, ...]
    number: int | None = None
    width: float | None = None
    height: float | None = None

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def number(text: str | None) -> float | None:
    """None for an attribute that is absent or holds no number."""
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if math.isfinite(value) and abs(value) < 1e9 else None


def box_around(coordinates: Iterable[str | None]) -> Box | None:
    """Of x and y in turns."""
    values = [round(value) for value in map(number, coordinates) if value is not None]
    if len(values) < 4 or len(values) % 2:
        return None
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs), max(ys)
