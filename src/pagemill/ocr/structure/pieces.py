"""A page's pieces of text and its rules, in a frame where the text runs level from left to right."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from pagemill.cjk import count_cjk, is_cjk
from pagemill.ocr.geometry import Floats

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_PROSE_LENGTH = 16
# How an index entry begins, however many page numbers follow.
_ENTRY = re.compile(r"[^\W\d_]{4}")
# Two words or more, of which the last is unlike an abbreviation.
_SENTENCE = re.compile(r"\W?[^\W\d_].* (?:[^\W\d_]{3,}|[a-z]{2})[.!?]\W?")


class Rules:
    """Printed rules, each given by its points. Level ones have a `y`, upright ones an `x`."""

    def __init__(self, rules: Sequence[Floats], unit: float, width: float) -> None:
        """Take the height of a line, and the width of all the text."""
        is_level = [np.ptp(points[:, 0]) > np.ptp(points[:, 1]) for points in rules]
        level = [points[np.argsort(points[:, 0])] for points in compress(rules, is_level)]
        level += [chain for chain in _chains(level, unit) if np.ptp(chain[:, 0]) > 0.75 * width]
        spans = [(points[0, 0], points[-1, 0], np.median(points[:, 1])) for points in level]
        self.left, self.right, self.y = np.array(spans).reshape(-1, 3).T
        upright = (points for points, flat in zip(rules, is_level, strict=True) if not flat)
        spans = [(points[:, 1].min(), points[:, 1].max(), np.median(points[:, 0])) for points in upright]
        self.top, self.bottom, self.x = np.array(spans).reshape(-1, 3).T


def _chains(level: Sequence[Floats], unit: float) -> Iterator[Floats]:
    """Rules that go on from one another. One across a page is often set in a piece for each column."""
    starts = np.array([points[0] for points in level]).reshape(-1, 2)
    for first in level:
        chain = first
        while True:
            across, down = (starts - chain[-1]).T
            following = np.flatnonzero((across > -unit) & (across < 4 * unit) & (np.abs(down) < 0.7 * unit))
            longer = [level[index] for index in following.tolist() if level[index][-1, 0] > chain[-1, 0]]
            if not longer:
                break
            chain = np.concatenate((chain, max(longer, key=lambda points: points[-1, 0])))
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
        lettered = np.array([2 * sum(map(str.isalpha, text)) > len(text) for text in texts], np.bool_)
        self.wordy |= lettered
        self.prose = lettered & (lengths >= _PROSE_LENGTH)
        self.sentence = lettered & np.array(
            [_SENTENCE.fullmatch(text) is not None for text in texts], np.bool_
        )
        self.continues = np.array([_continues(text) for text in texts], np.bool_)
        self.unit = float(np.median(self.height[self.prose] if self.prose.any() else self.height))

    def extents(self, members: Indices) -> tuple[Floats, Floats]:
        """Left and right ends. The words of a headline count as one, lest a gutter slip between them."""
        left, right = self.left[members], self.right[members]
        large = np.flatnonzero(self.height[members] > 1.4 * self.unit)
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
        return np.split(members, np.flatnonzero(blanks > gap * self.unit) + 1)


def _continues(text: str) -> bool:
    """Whether a line seems to take up a sentence, or to leave one open."""
    return text[:1].islower() or text.endswith(("-", ",")) or (len(text) > 8 and is_cjk(text[-1]))
