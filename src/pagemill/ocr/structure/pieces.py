"""A page's pieces of text and its rules, in a frame where the text runs level from left to right."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from pagemill.cjk import count_cjk, is_cjk
from pagemill.ocr.arrays import Floats, Indices, Mask
from pagemill.ocr.structure.wording import count_letters

_Path = list[tuple[float, float]]

_PROSE_LENGTH = 16
_STOPS = frozenset(".!?")
# How an index entry begins, however many page numbers follow.
_ENTRY = re.compile(r"[^\W\d_]{4}")
# Two words or more, of which the last is unlike an abbreviation.
_SENTENCE = re.compile(r"\W?[^\W\d_].* (?:[^\W\d_]{3,}|[a-z]{2})[.!?]\W?")


class Rules:
    """Printed rules, each given by its points. Level ones have a `y`, upright ones an `x`."""

    def __init__(self, rules: Sequence[Floats], unit: float, width: float) -> None:
        """Take the height of a line, and the width of all the text."""
        level: list[_Path] = []
        upright = []
        for points in rules:
            xs, ys = points.T.tolist()
            if max(xs) - min(xs) > max(ys) - min(ys):
                level.append(sorted(zip(xs, ys, strict=True)))
            else:
                upright.append((min(ys), max(ys), median(xs)))
        level += [chain for chain in _chains(level, unit) if max(chain)[0] - min(chain)[0] > 0.75 * width]
        spans = [(path[0][0], path[-1][0], median([y for _, y in path])) for path in level]
        self.left, self.right, self.y = np.array(spans).reshape(-1, 3).T
        self.top, self.bottom, self.x = np.array(upright).reshape(-1, 3).T


def _chains(level: Sequence[_Path], unit: float) -> Iterator[_Path]:
    """Rules that go on from one another. One across a page is often set in a piece for each column."""
    from_top = sorted(level, key=lambda path: path[0][1])
    tops = [path[0][1] for path in from_top]
    for first in level:
        chain = first
        while True:
            x, y = chain[-1]
            near = from_top[bisect_right(tops, y - 0.7 * unit) : bisect_left(tops, y + 0.7 * unit)]
            longer = [path for path in near if -unit < path[0][0] - x < 4 * unit and path[-1][0] > x]
            if not longer:
                break
            chain = chain + max(longer, key=lambda path: path[-1][0])
        if chain is not first:
            yield chain


class Pieces:
    """Pieces of text with their boxes, and the rules among them."""

    def __init__(self, texts: Sequence[str], boxes: Floats, rules: Rules) -> None:
        self.texts, self.rules = texts, rules
        self.left, self.top, self.right, self.bottom = boxes.T
        self.width = np.maximum(self.right - self.left, 1)
        self.height = np.maximum(self.bottom - self.top, 1)
        self.x, self.y = (self.left + self.right) / 2, (self.top + self.bottom) / 2
        lengths = np.array([len(text) + count_cjk(text) for text in texts])
        self.wordy = np.array([_ENTRY.match(text) is not None for text in texts], np.bool_)
        lettered = np.array([2 * count_letters(text) > len(text) for text in texts], np.bool_)
        self.wordy |= lettered
        self.prose = lettered & (lengths >= _PROSE_LENGTH)
        self.sentence = lettered & np.array([_is_sentence(text) for text in texts], np.bool_)
        self.continues = np.array([_continues(text) for text in texts], np.bool_)
        self.unit: float = median((self.height[self.prose] if self.prose.any() else self.height).tolist())
        # The left end, right end, level and height of each, for work on one at a time.
        self.places: list[list[float]] = np.column_stack(
            (self.left, self.right, self.y, self.height)
        ).tolist()

    def extents(self, members: Indices) -> tuple[Floats, Floats]:
        """Left and right ends. The words of a headline count as one, lest a gutter slip between them."""
        left, right = self.left[members], self.right[members]
        large = np.flatnonzero(self.height[members] > 1.4 * self.unit)
        if len(large) < 2:
            return left, right
        heights = self.height[members[large]]
        gaps = left[large] - right[large, None]
        joined = self.level(members[large], members[large], 0.3) & (gaps > -heights) & (gaps < 1.3 * heights)
        for first, second in large[np.argwhere(joined)].tolist():
            if self._are_one_headline(members[first], members[second]):
                right[first], left[second] = max(right[first], right[second]), min(left[first], left[second])
        return left, right

    def _are_one_headline(self, first: int, second: int) -> bool:
        # Capitals show their size. Words in lower case differ by their descenders.
        small, large = sorted((self.height[first], self.height[second]))
        differ = self.texts[first].isupper() and self.texts[second].isupper() and large > 1.12 * small
        return not differ and not self.are_ruled_apart(first, second)

    def are_ruled_apart(self, first: int, second: int) -> bool:
        """Whether an upright rule stands between a piece and one to its right."""
        rules, y = self.rules, self.y[first]
        between = (rules.x > self.right[first] - self.unit / 2) & (
            rules.x < self.left[second] + self.unit / 2
        )
        return bool((between & (rules.top < y) & (rules.bottom > y)).any())

    def level(self, some: Indices, others: Indices, slack: float = 0.5) -> Mask:
        """For each of `some` and each of `others`, whether the two stand in one row."""
        taller = np.maximum(self.height[some, None], self.height[others])
        return np.asarray(np.abs(self.y[some, None] - self.y[others]) < slack * taller)

    def bands(self, members: Indices, gap: float) -> list[Indices]:
        """Part pieces wherever a blank of `gap` line heights runs across all of them."""
        members = members[np.argsort(self.top[members], kind="stable")]
        blanks = self.top[members[1:]] - np.maximum.accumulate(self.bottom[members])[:-1]
        cuts = ((blanks > gap * self.unit).nonzero()[0] + 1).tolist()
        return [members[start:end] for start, end in pairwise([0, *cuts, len(members)])]


def _is_sentence(text: str) -> bool:
    return not _STOPS.isdisjoint(text[-2:]) and _SENTENCE.fullmatch(text) is not None


def _continues(text: str) -> bool:
    """Whether a line seems to take up a sentence, or to leave one open."""
    return text[:1].islower() or text.endswith(("-", ",")) or (len(text) > 8 and is_cjk(text[-1]))
