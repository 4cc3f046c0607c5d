"""The white channels in a page's ink, which tell a gutter from a space between words."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pagemill.engine.inference import Pixels
from pagemill.ocr.detection.level_ink import LevelInk
from pagemill.ocr.detection.rules import Rule
from pagemill.ocr.geometry import Floats, LineBox

# In letters: the narrowest gutter, one that is wider than any space, and how far from it text may end.
_NARROWEST, _WIDE, _REACH = 0.6, 2.2, 3
_SHORTEST = 9
# Lines on each side. Typewriting lines up its spaces by chance, but hardly ever over so many.
_BESIDE_WIDE, _BESIDE_NARROW = 4, 10


class Channels:
    """The upright strips of blank paper that are several lines high."""

    def __init__(self, level: LevelInk, cores: Sequence[LineBox]) -> None:
        self._level = level
        self._heights = level.paint([core for core in cores if not core.is_steep])
        self._width = max(2, round(_NARROWEST * level.letter))
        self._wide = round(_WIDE * level.letter) - self._width + 1
        blocked = cv2.dilate(_without_slivers(level), np.ones((1, self._width), np.uint8))
        tall = np.ones((level.letters(_SHORTEST), 1), np.uint8)
        self._white = np.asarray(cv2.morphologyEx(blocked, cv2.MORPH_CLOSE, tall)) == 0

    def crossings(self) -> list[Rule]:
        """A short upright cut for each place where the detector ran a line across a gutter."""
        level, heights, cuts = self._level, self._heights, []
        crossed = (self._white & (heights > 0)).view(np.uint8)
        # Only to save time: a narrow gutter is as high as its many lines.
        tall = np.ones((level.letters(1.8 * _BESIDE_NARROW), 1), np.uint8)
        is_tall = cv2.morphologyEx(self._white.view(np.uint8), cv2.MORPH_OPEN, tall)
        for contour in cv2.findContours(crossed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, across, down = cv2.boundingRect(contour)
            row = y + down // 2
            is_bridge = x > 0 and heights[row, x - 1] and heights[row, x + across : x + across + 1].any()
            is_large = across >= self._wide or is_tall[row, x : x + across].any()
            if is_bridge and is_large and self._is_gutter(x, x + across, row):
                middle = x + _widest_blank(level.mask[y : y + down, x : x + across])
                ends = np.array(
                    [[middle, y - level.letter / 2], [middle, y + down + level.letter / 2]], np.float64
                )
                cuts.append(Rule(level.to_page(ends), 0.0, True))
        return cuts

    def pass_between(self, points: Floats) -> bool:
        """Whether a channel or an upright stroke may part two points of the page that are side by side."""
        (left, row), (right, _) = self._level.from_page(points).astype(int).clip(0).tolist()
        reach = self._level.letters(_REACH)
        around = self._level.mask[max(0, row - reach) : row + reach, left:right]
        return bool(self._white[row : row + 1, left:right].any() or (around.mean(axis=0) > 0.8).any())

    def _is_gutter(self, left: int, right: int, row: int) -> bool:
        """Whether enough lines of one size stand on both sides of some white columns."""
        white, heights, reach = self._white[:, left:right], self._heights, self._level.letters(_REACH)
        sides = [max(left - reach, 0), min(right + reach, heights.shape[1] - 1)]
        rows = white.any(axis=1).tobytes()
        top, bottom = rows.rfind(0, 0, row) + 1, (rows + b"\0").find(0, row)
        if (
            min(heights[top:bottom, side].astype(np.bool_).tobytes().count(b"\0\1") for side in sides)
            < _BESIDE_WIDE
        ):
            return False
        above = np.logical_and.accumulate(white[top : row + 1][::-1]).sum(axis=0)
        below = np.logical_and.accumulate(white[row:bottom]).sum(axis=0)
        for span, needed in ((1, _BESIDE_NARROW), (self._wide, _BESIDE_WIDE)):
            if span > right - left:
                break
            up, down = (sliding_window_view(run, span).min(axis=1) for run in (above, below))
            best = int((up + down).argmax())
            columns = heights[row - up[best] + 1 : row + down[best], sides].T
            lines = [column[1:][(column[1:] > 0) & (column[:-1] == 0)] for column in columns]
            # A headline may have a space over the gutter that it spans.
            if all(len(side) >= needed and heights[row, left] <= 1.5 * np.median(side) + 1 for side in lines):
                return True
        return False


def _without_slivers(level: LevelInk) -> Pixels:
    """Leave out specks and what is left of a hairline rule: narrow marks that belong to no word."""
    words = cv2.morphologyEx(level.mask, cv2.MORPH_CLOSE, np.ones((1, 3), np.uint8))
    for contour in cv2.findContours(words, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        if width <= max(2, 0.4 * level.letter) + 0.02 * height:
            words[y : y + height, x : x + width] = 0
    return np.asarray(words, np.uint8)


def _widest_blank(mask: Pixels) -> float:
    ink = mask.sum(axis=0)
    runs = np.flatnonzero(np.diff(ink == ink.min(), prepend=False, append=False)).reshape(-1, 2)
    return float(runs[np.argmax(runs[:, 1] - runs[:, 0])].mean())
