"""Page selections such as "1-3,7,12-"."""

import re
from collections.abc import Iterable
from itertools import groupby

from pagemill.errors import shorten

_RANGE = re.compile(r"([0-9]{1,9})(?:\s*([-–])\s*([0-9]{1,9})?)?")


def parse(text: str) -> list[tuple[int, int | None]]:
    """Return (first, last) pairs; `last` is None for a range that runs to the end."""
    ranges: list[tuple[int, int | None]] = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match:
            raise ValueError(
                f"{shorten(repr(part.strip()), 40)} is not a page or a range; write them like 1-3,7,12-"
            )
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if first < 1:
            raise ValueError("pages count from 1")
        if last is not None and last < first:
            raise ValueError(f"the range {first}-{last} runs backwards")
        ranges.append((first, last))
    return ranges


def select(text: str | None, count: int) -> list[int]:
    """The selected pages that a document of `count` pages has, in order and each once."""
    chosen: list[int] = []
    for first, last in sorted(parse(text), key=lambda pair: pair[0]) if text else [(1, None)]:
        start = max(first, chosen[-1] + 1) if chosen else first
        chosen += range(start, min(last or count, count) + 1)
    return chosen


def to_text(numbers: Iterable[int]) -> str:
    """Ascending page numbers as a selection that `parse` reads."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else str(run[0][1]) for run in runs)
