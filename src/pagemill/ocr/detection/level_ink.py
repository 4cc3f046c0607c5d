"""A page's ink, set level and at a scale that suits its print, for finding rules and gutters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats
from pagemill.ocr.detection.bitmap import Bitmap
from pagemill.ocr.detection.ink import Ink, halve
from pagemill.ocr.detection.painting import fill_boxes
from pagemill.ocr.geometry import LineBox
from pagemill.ocr.page_warp import PageWarp

# In pixels of the level image. With fewer, the letters of a word run together.
_LEAST_LETTER = 5


@dataclass(frozen=True)
class LevelInk:
    """`letter` is the size of the usual print in `mask`, and `matrix` maps the page to that."""

    mask: Pixels
    letter: float
    matrix: Floats

    @cached_property
    def bitmap(self) -> Bitmap:
        return Bitmap.of(self.mask)

    @cached_property
    def _inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.matrix[:, :2]).T, np.float64)

    @cached_property
    def scale(self) -> float:
        return float(np.hypot(*self.matrix[1, :2]))

    def letters(self, count: float) -> int:
        """An odd number of pixels, as filters need."""
        return round(count * self.letter) | 1

    def from_page(self, points: Floats) -> Floats:
        return np.asarray(points @ self.matrix[:, :2].T + self.matrix[:, 2])

    def to_page(self, points: Floats) -> Floats:
        return np.asarray((points - self.matrix[:, 2]) @ self._inverse)

    def paint(self, line_boxes: Sequence[LineBox]) -> Pixels:
        """An image like `mask` that holds the height of the box at each pixel, up to 255."""
        image = np.zeros(self.mask.shape, np.uint8)
        heights = [min(255, math.ceil(line_box.height * self.scale)) for line_box in line_boxes]
        fill_boxes(image, line_boxes, heights, self.matrix)
        return image


def level_ink(ink: Ink, warp: PageWarp) -> LevelInk | None:
    """None for a page with too few letters to measure."""
    if ink.print_size is None:
        return None
    mask, reduction = ink.mask, ink.reduction
    while ink.print_size / reduction >= 2 * _LEAST_LETTER and min(mask.shape) > 1:
        mask, reduction = halve(mask), 2 * reduction
    cos, sin, lean = math.cos(warp.skew), math.sin(warp.skew), warp.shear[0] if warp.shear else 0.0
    axes = np.array([[1, -lean], [0, 1]]) @ np.array([[cos, sin], [-sin, cos]])
    height, width = mask.shape
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) @ axes.T
    shift, size = -corners.min(axis=0), np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
    if max(*size, height, width) >= 2**15:
        return None
    level = cv2.warpAffine(mask, np.column_stack((axes, shift)), size, flags=cv2.INTER_LINEAR)
    # A hairline keeps a quarter of its ink when it is shrunk and falls between two pixels.
    mask = np.asarray(cv2.threshold(level, 60, 1, cv2.THRESH_BINARY, level)[1], np.uint8)
    return LevelInk(mask, ink.print_size / reduction, np.column_stack((axes / reduction, shift)))
