"""The strong edges of a page that belong to no word, and which of them look like pictures."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.geometry import Floats
from pagemill.ocr.structure.sheet import Area, LevelImage, grown

# In grey levels: more than stains and show-through have.
_EDGE = 48
# In line heights.
_LEAST_SIDE = 3.5


class EdgeMap:
    """The edges outside words and tables, on a grid of about a quarter of a line's height."""

    def __init__(self, image: LevelImage, on_words: Pixels, unit: float, tables: Sequence[Area]) -> None:
        self._image, self._unit = image, unit
        self._step = step = max(1, round(unit * image.scale / 4))
        block = np.ones((step + 1, step + 1), np.uint8)
        light, dark, written = (
            operation(pixels, block)[::step, ::step]
            for operation, pixels in (
                (cv2.dilate, image.pixels),
                (cv2.erode, image.pixels),
                (cv2.dilate, on_words),
            )
        )
        self._edges = ((light - dark > _EDGE) & (written == 0)).view(np.uint8)
        for table in tables:
            self._cells(grown(table, unit / 2, unit / 2))[:] = 0

    def marks(self) -> Iterator[Area]:
        joined = cv2.dilate(self._edges, np.ones((2, 2), np.uint8))
        boxes = np.asarray(cv2.connectedComponentsWithStats(joined)[2][1:, :4], np.float64) * self._step
        boxes = boxes[boxes[:, 2:].max(axis=1) > 1.5 * self._unit * self._image.scale]
        areas = self._image.to_areas(
            np.hstack((boxes[:, :2] - self._step / 2, boxes[:, :2] + boxes[:, 2:] - self._step / 2))
        )
        return ((a, b, c, d) for a, b, c, d in areas.tolist())

    def is_picture(self, area: Area) -> bool:
        short, long = sorted((area[2] - area[0], area[3] - area[1]))
        if short < _LEAST_SIDE * self._unit or long > 10 * short or self.is_at_rim(area):
            return False
        # A frame has nothing within.
        inner = self._cells(grown(area, -self._unit, -self._unit))
        return bool(inner.size and inner.sum() > max(0.02 * inner.size, 0.6 * sum(inner.shape)))

    def is_at_rim(self, area: Area) -> bool:
        """Whether it is a strip along the edge of the scan, as shadows, clamps and neighbouring pages are."""
        shares = self._image.to_pixels(np.array(area)) / np.tile(self._image.pixels.shape[::-1], 2)
        return bool(shares[2:].min() < 0.25 and shares[shares[2:].argmin()] < 0.02) or bool(
            shares[:2].max() > 0.75 and shares[2 + shares[:2].argmax()] > 0.98
        )

    def erase(self, level: Floats, upright: Floats) -> None:
        reach = self._unit / 2
        for y, left, right in level.tolist():
            self._cells((left, y - reach, right, y + reach))[:] = 0
        for x, top, bottom in upright.tolist():
            self._cells((x - reach, top, x + reach, bottom))[:] = 0

    def _cells(self, area: Area) -> Pixels:
        left, top, right, bottom = (
            (self._image.to_pixels(np.array(area)) / self._step + 1).astype(int).clip(0)
        )
        return np.asarray(self._edges[top:bottom, left:right])
