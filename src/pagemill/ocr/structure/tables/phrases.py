"""The words of an area as printed lines of phrases, which wide gaps and upright rules part."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pagemill.ocr.structure.pieces import Indices
from pagemill.ocr.structure.ruling import Ruling
from pagemill.ocr.structure.sheet import Area
from pagemill.ocr.structure.words import LevelWords

# In characters: more than a space, even a typewriter's.
_GAP = 1.7
_POINTED = re.compile(r"\d+(?:[.,]\d+)+")
_NO_VALUE = re.compile(r"[-–—−.…一*†‡]+|n[./]?a\.?", re.IGNORECASE)


@dataclass(eq=False)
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

    @cached_property
    def is_number(self) -> bool:
        return is_number(self.text)

    @property
    def is_prose(self) -> bool:
        return len(self.text) >= 24 and 3 * sum(map(str.isalpha, self.text)) > 2 * len(self.text)


def is_number(text: str) -> bool:
    """Whether a text is mostly figures, as amounts, ranges and dates are, or a sign for no value."""
    digits = sum(map(str.isnumeric, text))
    return digits >= max(1, sum(map(str.isalpha, text))) or _NO_VALUE.fullmatch(text) is not None


class PrintedLines:
    """`unit` is the height of the lines, and `character` the width of one."""

    def __init__(self, words: LevelWords, members: Indices, ruling: Ruling) -> None:
        self.words, self.members, self.ruling = words, members, ruling
        written = members[words.lengths[members] > 0]
        self.unit = self.character = 1.0
        self.lines: list[list[Phrase]] = []
        if len(written):
            self.unit = float(np.quantile(words.height[written], 0.7))
            widths = (words.right - words.left)[written]
            self.character = max(float(widths.sum() / words.lengths[written].sum()), 0.3 * self.unit)
            self.lines = [self._phrases(line) for line in self._chained(written)]

    @property
    def phrases(self) -> list[Phrase]:
        return [phrase for line in self.lines for phrase in line]

    @property
    def area(self) -> Area:
        phrases, half = self.phrases, self.unit / 2
        left, right = min(p.left for p in phrases), max(p.right for p in phrases)
        return left, min(p.y for p in phrases) - half, right, max(p.y for p in phrases) + half

    def phrase(self, indices: list[int]) -> Phrase:
        words = self.words
        text = " ".join(words.texts[index] for index in indices)
        left, right = float(words.left[indices[0]]), float(words.right[indices[-1]])
        return Phrase(indices, text, left, right, float(words.y[indices[len(indices) // 2]]))

    def _chained(self, written: Indices) -> list[list[int]]:
        """Follow each line from left to right, so that it may drift."""
        words = self.words
        left, right, y = words.left.tolist(), words.right.tolist(), words.y.tolist()
        pieces = np.split(written, np.flatnonzero(np.diff(words.owners[written])) + 1)
        lines: list[list[int]] = []
        levels, ends = np.full(len(pieces), np.inf), np.zeros(len(pieces))
        for piece in sorted((piece.tolist() for piece in pieces), key=lambda piece: left[piece[0]]):
            misfits = np.where(ends < left[piece[0]] + self.unit, np.abs(levels - y[piece[0]]), np.inf)
            if misfits[best := int(misfits.argmin())] < 0.5 * self.unit:
                lines[best] += piece
                levels[best] = (levels[best] + 2 * y[piece[-1]]) / 3
            else:
                best = len(lines)
                lines.append(piece)
                levels[best] = y[piece[-1]]
            ends[best] = right[piece[-1]]
        return sorted(lines, key=lambda line: sum(y[index] for index in line) / len(line))

    def _phrases(self, line: list[int]) -> list[Phrase]:
        words, (x, top, bottom) = self.words, self.ruling.upright.T
        apart = words.left[line[1:]] - words.right[line[:-1]] > _GAP * self.character
        # A space may group thousands, but not after a point or a comma has.
        texts = [words.texts[index] for index in line]
        apart |= np.array(
            [bool(_POINTED.fullmatch(a)) and b[:1].isdigit() for a, b in pairwise(texts)], np.bool_
        )
        if len(x):
            y = words.y[line[len(line) // 2]]
            apart |= np.diff(np.searchsorted(np.sort(x[(top < y) & (bottom > y)]), words.x[line])) != 0
        bounds = [0, *(np.flatnonzero(apart) + 1).tolist(), len(line)]
        return [self.phrase(line[start:end]) for start, end in pairwise(bounds)]


def level_of(line: list[Phrase]) -> float:
    return sum(phrase.y for phrase in line) / len(line)
