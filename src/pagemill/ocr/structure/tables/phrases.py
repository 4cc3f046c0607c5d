"""The words of an area as printed lines of phrases, which wide gaps and upright rules part."""

import math
import re
from bisect import bisect_left, insort
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from pagemill.ocr.arrays import Floats, Indices, Mask, quantile, spread
from pagemill.ocr.structure.ruling import Ruling
from pagemill.ocr.structure.sheet import Area
from pagemill.ocr.structure.wording import count_letters
from pagemill.ocr.structure.words import LevelWords

# In characters: more than a space, even a typewriter's.
_GAP = 1.7
_POINTED = re.compile(r"\d+(?:[.,]\d+)+")
_NO_VALUE = re.compile(r"[-–—−.…一*†‡]+|n[./]?a\.?", re.IGNORECASE)


@dataclass(eq=False, slots=True)
class Phrase:
    """Words that belong together, and the first and last column that they lie in."""

    words: list[int]
    text: str
    left: float
    right: float
    y: float
    first: int = 0
    last: int = 0

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def is_number(self) -> bool:
        return is_number(self.text)

    @property
    def is_prose(self) -> bool:
        return len(self.text) >= 24 and 3 * count_letters(self.text) > 2 * len(self.text)


@lru_cache(maxsize=1024)
def is_number(text: str) -> bool:
    """Whether a text is mostly figures, as amounts, ranges and dates are, or a sign for no value."""
    digits = sum(map(str.isnumeric, text))
    return digits >= max(1, count_letters(text)) or _NO_VALUE.fullmatch(text) is not None


class PrintedLines:
    """`unit` is the height of the lines, and `character` the width of one."""

    def __init__(self, words: LevelWords, members: Indices, ruling: Ruling) -> None:
        self.words, self.members, self.ruling = words, members, ruling
        written = members[words.lengths[members] > 0]
        self.unit = self.character = 1.0
        self.lines: list[list[Phrase]] = []
        if len(written):
            self.unit = quantile(words.height[written], 0.7)
            widths = words.right[written] - words.left[written]
            self.character = max(float(widths.sum() / words.lengths[written].sum()), 0.3 * self.unit)
            self.lines = self._phrases(self._chained(written))

    @property
    def phrases(self) -> list[Phrase]:
        return [phrase for line in self.lines for phrase in line]

    @property
    def area(self) -> Area:
        phrases, half = self.phrases, self.unit / 2
        left, right = min([p.left for p in phrases]), max([p.right for p in phrases])
        levels = [p.y for p in phrases]
        return left, min(levels) - half, right, max(levels) + half

    def phrase(self, indices: list[int]) -> Phrase:
        words = self.words
        text = " ".join(words.texts[index] for index in indices)
        left, right = float(words.left[indices[0]]), float(words.right[indices[-1]])
        return Phrase(indices, text, left, right, float(words.y[indices[len(indices) // 2]]))

    def _chained(self, written: Indices) -> list[list[int]]:
        """Follow each line from left to right, so that it may drift."""
        words, unit, indices = self.words, self.unit, written.tolist()
        owners, y = words.owners[written], words.y[written].tolist()
        bounds = np.concatenate(([0], (owners[1:] != owners[:-1]).nonzero()[0] + 1, [len(written)]))
        lefts, rights = (
            words.left[written[bounds[:-1]]].tolist(),
            words.right[written[bounds[1:] - 1]].tolist(),
        )
        lines: list[list[int]] = []
        heights: list[list[float]] = []
        # The level, number and right end of each line so far, from the top.
        tails: list[tuple[float, int, float]] = []
        for left, (start, end), right in sorted(zip(lefts, pairwise(bounds.tolist()), rights, strict=True)):
            near = tails[
                bisect_left(tails, (y[start] - unit / 2, math.inf)) : bisect_left(
                    tails, (y[start] + unit / 2,)
                )
            ]
            if fits := [(abs(tail[0] - y[start]), tail[1], tail) for tail in near if tail[2] < left + unit]:
                _, number, tail = min(fits)
                del tails[bisect_left(tails, tail)]
                level = (tail[0] + 2 * y[end - 1]) / 3
                lines[number] += indices[start:end]
                heights[number] += y[start:end]
            else:
                number, level = len(lines), y[end - 1]
                lines.append(indices[start:end])
                heights.append(y[start:end])
            insort(tails, (level, number, right))
        return [lines[n] for n in sorted(range(len(lines)), key=lambda n: sum(heights[n]) / len(heights[n]))]

    def _phrases(self, lines: list[list[int]]) -> list[list[Phrase]]:
        words, indices = self.words, list(chain.from_iterable(lines))
        order, texts = np.array(indices), [words.texts[index] for index in indices]
        numbers = np.arange(len(lines)).repeat([len(line) for line in lines])
        left, right = words.left[order], words.right[order]
        apart = (left[1:] - right[:-1] > _GAP * self.character) | (numbers[1:] != numbers[:-1])
        # A space may group thousands, but not after a point or a comma has.
        apart[
            [n for n, text in enumerate(texts[1:]) if text[0].isdigit() and _POINTED.fullmatch(texts[n])]
        ] = True
        if len(self.ruling.upright):
            levels = words.y[[line[len(line) // 2] for line in lines]]
            apart[self._ruled_gaps(words.x[order], levels[numbers], ~apart)] = True
        bounds = np.concatenate(([0], apart.nonzero()[0] + 1, [len(order)]))
        starts, ends = bounds[:-1], bounds[1:]
        columns = (
            numbers[starts],
            starts,
            ends,
            left[starts],
            right[ends - 1],
            words.y[order[(starts + ends) // 2]],
        )
        found: list[list[Phrase]] = [[] for _ in lines]
        for number, start, end, x0, x1, y in zip(*(column.tolist() for column in columns), strict=True):
            found[number].append(Phrase(indices[start:end], " ".join(texts[start:end]), x0, x1, y))
        return found

    def _ruled_gaps(self, x: Floats, y: Floats, chosen: Mask) -> Indices:
        """The chosen gaps that a rule runs through, by the words' middles and their lines' levels."""
        place, top, bottom = self.ruling.upright[self.ruling.upright[:, 0].argsort()].T
        strips = place.searchsorted(x)
        gaps, rules = spread(np.minimum(strips[1:], strips[:-1]), np.abs(strips[1:] - strips[:-1]) * chosen)
        return np.compress((top[rules] < y[gaps]) & (bottom[rules] > y[gaps]), gaps)


def level_of(line: list[Phrase]) -> float:
    return line[0].y if len(line) == 1 else sum([phrase.y for phrase in line]) / len(line)
