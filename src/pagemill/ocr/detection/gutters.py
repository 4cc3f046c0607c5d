"""The white channels in a page's ink, which tell a gutter from a space between words."""

import re
from collections.abc import Sequence
from statistics import median

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats, Indices, spread
from pagemill.ocr.detection.bitmap import ACROSS, DOWN, Bitmap
from pagemill.ocr.detection.level_ink import LevelInk
from pagemill.ocr.detection.marks import find_marks, pixels_of
from pagemill.ocr.detection.rules import Rule
from pagemill.ocr.geometry import LineBox

# In letters: the narrowest gutter, one that is wider than any space, and how far from it text may end.
_NARROWEST, _WIDE, _REACH = 0.6, 2.2, 3
_SHORTEST = 9
# Lines on each side. Typewriting lines up its spaces by chance, but hardly ever over so many.
_BESIDE_WIDE, _BESIDE_NARROW = 4, 10
# In a column of painted heights, the first pixel of each line.
_LINE_TOP = re.compile(rb"\0([^\0])")


class Channels:
    """The upright strips of blank paper that are several lines high."""

    def __init__(self, level: LevelInk, cores: Sequence[LineBox]) -> None:
        self._level = level
        self._heights = level.paint([core for core in cores if not core.is_steep])
        self._width = max(2, round(_NARROWEST * level.letter))
        self._wide = round(_WIDE * level.letter) - self._width + 1
        blocked = _without_slivers(level).dilated(self._width, ACROSS)
        self._white = ~blocked.closed(level.letters(_SHORTEST), DOWN)

    def crossings(self) -> list[Rule]:
        """A short upright cut for each place where the detector ran a line across a gutter."""
        level, cuts = self._level, []
        bridges = self._bridges()
        if not bridges.size:
            return []
        left, top, width, height = bridges
        own, columns = spread(left, width)
        # How far the white goes up and down: in each column, and in all of a wide gutter's from that one on.
        narrow = np.array(self._white.reaches(columns, (top + height // 2)[own]), np.int16)
        wide = cv2.erode(narrow, np.ones((1, self._wide), np.uint8), anchor=(0, 0))
        narrow_heights, wide_heights = narrow.sum(axis=0), wide.sum(axis=0)
        starts = width.cumsum() - width
        # Only to save time: a narrow gutter is as high as its many lines.
        is_tall = np.maximum.reduceat(narrow_heights, starts) > level.letters(1.8 * _BESIDE_NARROW)
        is_large = is_tall | (width >= self._wide)
        for start, x, y, across, down in np.vstack((starts, bridges)).T[is_large].tolist():
            for span, reaches, heights, needed in (
                (1, narrow, narrow_heights, _BESIDE_NARROW),
                (self._wide, wide, wide_heights, _BESIDE_WIDE),
            ):
                if span > across:
                    break
                best = start + heights[start : start + across - span + 1].argmax()
                if self._is_gutter(x, x + across, y + down // 2, reaches[:, best].tolist(), needed):
                    middle = x + _widest_blank(level.mask[y : y + down, x : x + across])
                    ends = np.array([[middle, y - level.letter / 2], [middle, y + down + level.letter / 2]])
                    cuts.append(Rule(level.to_page(ends), 0.0, True))
                    break
        return cuts

    def pass_between(self, points: Floats) -> bool:
        """Whether a channel or an upright stroke may part two points of the page that are side by side."""
        left, row, right, _ = (max(0, int(at)) for at in self._level.from_page(points).ravel().tolist())
        if self._white.crop(left, row, right - left, 1).any():
            return True
        reach = self._level.letters(_REACH)
        around = self._level.mask[max(0, row - reach) : row + reach, left:right]
        return bool(around.sum(axis=0).max(initial=0) > 0.8 * len(around))

    def _bridges(self) -> Indices:
        """Four rows: the left, top, width and height of each piece of a channel that a line runs across."""
        heights = self._heights
        left, top, width, height = boxes = np.array(find_marks(self._white & Bitmap.of(heights)).boxes())
        row, right, last = top + height // 2, left + width, heights.shape[1] - 1
        is_inner = (left > 0) & (right <= last)
        return boxes[:, is_inner & (heights[row, left - 1] > 0) & (heights[row, np.minimum(right, last)] > 0)]

    def _is_gutter(self, left: int, right: int, row: int, reaches: Sequence[int], needed: int) -> bool:
        """Whether enough lines of one size stand on both sides of white that `reaches` up and down."""
        heights, reach = self._heights, self._level.letters(_REACH)
        rows = slice(row - reaches[0] + 1, row + reaches[1])
        for side in (max(left - reach, 0), min(right + reach, heights.shape[1] - 1)):
            lines = b"".join(_LINE_TOP.findall(heights[rows, side].tobytes()))
            # A headline may have a space over the gutter that it spans.
            if len(lines) < needed or heights[row, left] > 1.5 * median(lines) + 1:
                return False
        return True


def _without_slivers(level: LevelInk) -> Bitmap:
    """Leave out specks and what is left of a hairline rule: narrow marks that belong to no word."""
    words = level.bitmap.closed(3, ACROSS)
    marks = find_marks(words)
    _, _, width, height = marks.boxes()
    is_sliver = width <= max(2, 0.4 * level.letter) + 0.02 * height
    return words.without(*pixels_of(marks.runs(is_sliver.take(marks.labels).nonzero()[0])))


def _widest_blank(mask: Pixels) -> float:
    ink = mask.sum(axis=0)
    blank: bytes = (ink == ink.min()).tobytes()
    widest = max(blank.split(b"\0"), key=len)
    return blank.find(widest) + len(widest) / 2
