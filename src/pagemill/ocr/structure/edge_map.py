"""The strong edges of a page that belong to no word, and which of them look like pictures."""

from collections.abc import Callable, Sequence
from itertools import compress
from operator import itemgetter

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats
from pagemill.ocr.structure.sheet import Area, LevelImage, grown

# In grey levels: more than stains and show-through have.
_EDGE = 48
# In line heights.
_LEAST_SIDE = 3.5
# The share of the scan's side that counts as its edge.
_RIM = 0.02
# The room that the edges of a picture which fills the scan take, against that of its labels.
_LEAST_DRAWN = 1 / 3


class EdgeMap:
    """The edges outside words and tables, on a grid of about a quarter of a line's height."""

    def __init__(self, image: LevelImage, on_words: Pixels, unit: float, tables: Sequence[Area]) -> None:
        self._image, self._unit = image, unit
        self._step = step = max(1, round(unit * image.scale / 4))
        light = _pooled(image.pixels, step, np.maximum, cv2.dilate)
        dark = _pooled(image.pixels, step, np.minimum, cv2.erode)
        self._written = written = _pooled(on_words, step, np.maximum, cv2.dilate)
        self._edges = ((light - dark > _EDGE) & (written == 0)).view(np.uint8)
        for table in tables:
            self._edges[self._cells(grown(table, unit / 2, unit / 2))] = 0

    def marks(self) -> list[Area]:
        """From the top."""
        joined = cv2.dilate(self._edges, np.ones((2, 2), np.uint8))
        contours, tree = cv2.findContours(joined, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        if not contours:
            return []
        outlines = compress(contours, (tree[0, :, 3] < 0).tolist())
        boxes = np.array([*map(cv2.boundingRect, outlines)][::-1], np.float64) * self._step
        boxes = boxes[boxes[:, 2:].max(axis=1) > 1.5 * self._unit * self._image.scale]
        boxes[:, 2:] += boxes[:, :2]
        return [(a, b, c, d) for a, b, c, d in self._image.to_areas(boxes - self._step / 2).tolist()]

    def is_picture(self, area: Area) -> bool:
        short, long = sorted((area[2] - area[0], area[3] - area[1]))
        if short < _LEAST_SIDE * self._unit or long > 10 * short or self.is_at_rim(area):
            return False
        # A frame has nothing within.
        cells = self._cells(grown(area, -self._unit, -self._unit))
        inner = self._edges[cells]
        least = max(0.02 * inner.size, 0.6 * sum(inner.shape))
        # Nor is the outline of the sheet a picture for the few rules and stains among its words.
        if all(start < _RIM and end > 1 - _RIM for start, end in self._shares(area)):
            least = max(least, _LEAST_DRAWN * np.count_nonzero(self._written[cells]))
        return bool(inner.size and np.count_nonzero(inner) > least)

    def is_at_rim(self, area: Area) -> bool:
        """Whether it is a strip along the edge of the scan, as shadows, clamps and neighbouring pages are."""
        across, down = self._shares(area)
        first, last = min(across, down, key=itemgetter(1)), max(across, down, key=itemgetter(0))
        return bool((first[1] < 0.25 and first[0] < _RIM) or (last[0] > 0.75 and last[1] > 1 - _RIM))

    def erase(self, level: Floats, upright: Floats) -> None:
        reach = self._unit / 2
        for y, left, right in level.tolist():
            self._edges[self._cells((left, y - reach, right, y + reach))] = 0
        for x, top, bottom in upright.tolist():
            self._edges[self._cells((x - reach, top, x + reach, bottom))] = 0

    def _shares(self, area: Area) -> tuple[tuple[float, float], tuple[float, float]]:
        """Where it begins and ends across the scan, and down it, from 0 to 1."""
        (left, top, right, bottom), (height, width) = self._image.box_of(area), self._image.pixels.shape
        return (left / width, right / width), (top / height, bottom / height)

    def _cells(self, area: Area) -> tuple[slice, slice]:
        left, top, right, bottom = [
            int(n / self._step + 1) if n > -self._step else 0 for n in self._image.box_of(area)
        ]
        return slice(top, bottom), slice(left, right)


def _pooled(pixels: Pixels, step: int, down: np.ufunc, across: Callable[[Pixels, Pixels], MatLike]) -> Pixels:
    """The extreme of the block around each point of a grid. Blocks overlap by a pixel."""
    rows = pixels[::step].copy()
    for offset in range(-((step + 1) // 2), step // 2 + 1):
        if offset:
            shifted = pixels[offset % step :: step]
            target = rows[offset < 0 :][: len(shifted)]
            down(target, shifted[: len(target)], out=target)
    return np.ascontiguousarray(across(rows, np.ones((1, step + 1), np.uint8))[:, ::step], np.uint8)
