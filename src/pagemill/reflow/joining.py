"""Join printed lines into running text. The document's own spelling decides which hyphens stay."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

# With the soft hyphen, and the two signs that stand for the double hyphen of old print.
HYPHENS = "-\u2010\xad¬⸗"
_LETTERS = r"(?:[^\W\d_]|[\u0300-\u036f])+"
_WORD = re.compile(rf"{_LETTERS}(?:[-\u2010⸗]{_LETTERS})*")
_PART = re.compile(_LETTERS)
# As in "pre- and post-war" and "Ein- und Ausfuhr".
_AFTER_SUSPENDED_HYPHEN = re.compile(r"(?:and|or|to) \w+-\w|(?:und|oder|bzw\.) \w")
# Thai, Lao, Myanmar and Khmer, which like Chinese and Japanese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
_HANGUL = re.compile("[\uac00-\ud7a3]+")
# Bounds the memory, however long and however badly read a document is.
_MAX_WORDS = 200_000
_SHORTEST_PART = 3


class Vocabulary:
    """How often a document has each word unbroken, in lower case. `pages` gives each page's lines."""

    def __init__(self, pages: Iterable[Iterable[str]]) -> None:
        self.counts: Counter[str] = Counter()
        self._first_parts: set[str] = set()
        self._last_parts: set[str] = set()
        follows_break = False
        for lines in pages:
            for line in lines:
                words = _WORD.findall(line.lower())
                is_broken = ends_broken(line)
                for word in words[follows_break : len(words) - is_broken]:
                    self._add(word)
                follows_break = is_broken

    def _add(self, word: str) -> None:
        if word in self.counts:
            self.counts[word] += 1
        elif len(self.counts) < _MAX_WORDS:
            parts = _PART.findall(word)
            self.counts.update([f"{a}-{b}" for a, b in pairwise(parts)] or parts)
            self._first_parts.update(parts[:-1])
            self._last_parts.update(parts[1:])

    def join(self, lines: Iterable[str]) -> str:
        pieces: list[str] = []
        for line in filter(None, map(str.strip, lines)):
            if pieces:
                pieces[-1] = self._before(pieces[-1], line)
            pieces.append(line)
        return "".join(pieces).replace("\xad", "")

    def _before(self, line: str, following: str) -> str:
        """A line as it stands before the following one: with a space, with its hyphen, or with neither."""
        end, start = line[-1], following[0]
        if ends_broken(line) and (second := _PART.match(following)):
            first = "".join(_PART.findall(line)[-1:])
            if end == "\xad" or self.counts[(first + second[0]).lower()] > self._hyphenated(first, second[0]):
                return line[:-1]
            if _AFTER_SUSPENDED_HYPHEN.match(following):
                return line[:-1] + "- "
            return line[:-1] + "-" * (_is_unspaced(start) or self._is_compound(first, second[0]))
        # A range of numbers, or a dash that is set without spaces.
        if end in HYPHENS + "–—" and line[-2:-1].strip():
            return line
        # Korean has spaces, but its lines may end within a word.
        if _HANGUL.match(end) and (second := _HANGUL.match(following)):
            return line + " " * (not self.counts[_HANGUL.findall(line)[-1] + second[0]])
        return line if _is_unspaced(end) or _is_unspaced(start) else line + " "

    def _hyphenated(self, first: str, second: str) -> int:
        return self.counts[f"{first}-{second}".lower()]

    def _is_compound(self, first: str, second: str) -> bool:
        if self._hyphenated(first, second) or changes_case(first, second):
            return True
        first, second = first.lower(), second.lower()
        # "self-" before any word, if the document has "self-taught"; likewise "-based".
        return min(len(first), len(second)) >= _SHORTEST_PART and (
            (first in self._first_parts and second in self.counts)
            or (second in self._last_parts and first in self.counts)
        )


def ends_broken(text: str) -> bool:
    """Whether a hyphen follows its last letter. A dash stands apart or doubled, and a range has figures."""
    return len(text) > 1 and text[-1] in HYPHENS and unicodedata.category(text[-2])[0] in "LM"


def changes_case(first: str, second: str) -> bool:
    """Then a hyphen between the two is the word's own: Anglo-Saxon."""
    return second[0].isupper() and (first[-1:].islower() or second[1:2].islower())


def _is_unspaced(character: str) -> bool:
    if _HANGUL.match(character):
        return False
    return unicodedata.east_asian_width(character) in ("W", "F", "H") or bool(_UNSPACED.match(character))
