"""Merge a file's text for a line with the corrections that the line has had."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from rapidfuzz.distance import Levenshtein

_WIDE = "\u2e80-\u9fff\uff00-\uffef"
_WORD = re.compile(f" ?(?:[{_WIDE}]|[^ {_WIDE}]+)")

# The start and end of some words, and those that take their place.
_Hunk = tuple[int, int, tuple[str, ...]]


@dataclass(frozen=True)
class MergedText:
    """`text` is None if the file and a correction that it had not seen change the same words.

    `lacks_corrections` if the file has words as they were before a correction that it should have seen.
    `replaces_corrections` if it gives other text to words that were corrected before.
    """

    text: str | None
    lacks_corrections: bool = False
    replaces_corrections: bool = False


def merge_text(theirs: str, seen: Sequence[str], history: Sequence[str]) -> MergedText:
    """`history` has each text that the line has had, and `seen` those that the file may be edited from."""
    current = history[-1]
    if theirs == current:
        return MergedText(current)
    if theirs in history:
        return MergedText(current, lacks_corrections=theirs != seen[-1])
    base = min(reversed(seen), key=lambda text: Levenshtein.distance(text, theirs))
    words = _words(base)
    ours = _hunks(words, current)
    earlier = {hunk for text in history[: history.index(base)] for hunk in _hunks(words, text)}
    every = [hunk for hunk in _hunks(words, theirs) if hunk not in ours]
    wanted = [hunk for hunk in every if hunk not in earlier]
    if any(_overlap(one, other) for one in wanted for other in ours):
        return MergedText(None)
    for start, end, replacement in sorted([*ours, *wanted], reverse=True):
        words[start:end] = replacement
    replaces = any(_overlap(one, other) for one in wanted for other in earlier)
    return MergedText("".join(words).strip(), base != seen[-1] or wanted != every, replaces)


def _words(text: str) -> list[str]:
    return _WORD.findall(f" {text}")


def _hunks(words: list[str], text: str) -> list[_Hunk]:
    other, hunks = _words(text), list[_Hunk]()
    for tag, a, b, c, d in SequenceMatcher(None, words, other, autojunk=False).get_opcodes():
        if tag != "equal" and b - a == d - c:
            hunks += [(a + step, a + step + 1, (other[c + step],)) for step in range(b - a)]
        elif tag != "equal":
            hunks.append((a, b, tuple(other[c:d])))
    return hunks


def _overlap(one: _Hunk, other: _Hunk) -> bool:
    return one[:2] == other[:2] or (one[0] < other[1] and other[0] < one[1])
