"""Page selections such as "1-3,7,12-"."""

import re

_RANGE = re.compile(r"([0-9]{1,9})(?:\s*([-–])\s*([0-9]{1,9})?)?")


def parse(text: str) -> list[tuple[int, int | None]]:
    """Return (first, last) pairs; `last` is None for a range that runs to the end."""
    ranges: list[tuple[int, int | None]] = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match:
            raise ValueError(f"{part.strip()!r} is not a page or a range; write them like 1-3,7,12-")
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if first < 1:
            raise ValueError("pages count from 1")
        if last is not None and last < first:
            raise ValueError(f"the range {part.strip()} runs backwards")
        ranges.append((first, last))
    return ranges


def select(text: str | None, count: int) -> list[int]:
    """The selected pages that a document of `count` pages has, in order and each once."""
    chosen: set[int] = set()
    for first, last in parse(text) if text else [(1, None)]:
        chosen.update(range(first, min(last or count, count) + 1))
    return sorted(chosen)
