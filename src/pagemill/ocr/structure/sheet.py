"""What is known of a page besides its text, and the frame in which that text runs level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.ocr.arrays import Floats
from pagemill.ocr.detection.ink import halve
from pagemill.ocr.geometry import rotate
from pagemill.ocr.page_warp import PageWarp
from pagemill.results import Box

# Left, top, right and bottom in a level frame.
Area = tuple[float, float, float, float]

_LARGEST_SIDE = 8000


@dataclass(frozen=True)
class Sheet:
    """A page's size, the points of each of its rules, how it is warped, and its picture at any scale."""

    width: int
    height: int
    rules: Sequence[Floats] = ()
    warp: PageWarp = field(default_factory=PageWarp)
    image: Pixels | None = None
    # A PDF's own words are as high as their font, and those that were read as high as their ink.
    is_native: bool = False
    # A page that is read from the right is flipped, and its picture with it.
    is_mirrored: bool = False

    @property
    def image_scale(self) -> float:
        return 1.0 if self.image is None else self.image.shape[1] / self.width


@dataclass(frozen=True)
class LevelFrame:
    """The page flattened, and turned so that text along `angle` runs from left to right."""

    sheet: Sheet
    angle: float

    def from_page(self, points: Floats) -> Floats:
        return rotate(self.sheet.warp.flatten(points), -self.angle)

    def to_page(self, points: Floats) -> Floats:
        # Flattening moves points little, so undoing its step a few times inverts it.
        flat = found = rotate(points, self.angle)
        for _ in range(0 if self.sheet.warp.is_flat else 3):
            found = (found + flat - self.sheet.warp.flatten(found)).clip(-self._reach, self._reach)
        return found

    def page_boxes(self, areas: Sequence[Area]) -> list[Box]:
        """The upright box around each area, within the page."""
        corners = self.to_page(np.array(areas).reshape(-1, 4).take([[0, 1], [2, 1], [2, 3], [0, 3]], axis=1))
        corners = np.rint(corners).astype(int).clip(0, (self.sheet.width, self.sheet.height))
        return [(a, b, c, d) for a, b, c, d in np.hstack((corners.min(axis=1), corners.max(axis=1))).tolist()]

    def area_of(self, box: Area) -> Area:
        """The level area around a box of the page."""
        corners = self.from_page(np.array(box, np.float64).take([[0, 1], [2, 1], [2, 3], [0, 3]]))
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return left, top, right, bottom

    @cached_property
    def page_area(self) -> Area:
        return self.area_of((0, 0, self.sheet.width, self.sheet.height))

    @property
    def _reach(self) -> int:
        return 2 * max(self.sheet.width, self.sheet.height)


class LevelImage:
    """An area of a frame in grey. Its pixels are `1 / scale` wide, and begin at `origin`."""

    def __init__(self, frame: LevelFrame, image: Pixels, area: Area, scale: float) -> None:
        self.origin = area[:2]
        extent = max(area[2] - area[0], 1), max(area[3] - area[1], 1)
        self.scale = min(scale, _LARGEST_SIDE / max(extent))
        width, height = (math.ceil(side * self.scale) for side in extent)
        while (image.shape[1] / frame.sheet.width >= 2 * self.scale or max(image.shape) >= 2**15) and min(
            image.shape
        ) > 1:
            image = halve(image)
        # The warp is smooth, so a few points of it are enough.
        steps = 2 if frame.sheet.warp.is_flat else 17
        shares = np.indices((steps, steps)).T / (steps - 1)
        knots = frame.to_page((shares * (width, height) + 0.5) / self.scale + self.origin)
        knots = knots * image.shape[1] / frame.sheet.width - 0.5
        if steps == 2:
            corner = knots[0, 0]
            matrix = np.column_stack(
                ((knots[0, 1] - corner) / width, (knots[1, 0] - corner) / height, corner)
            )
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            level = cv2.warpAffine(image, matrix, (width, height), None, flags, cv2.BORDER_REPLICATE)
        else:
            level = _resampled(image, knots, width, height)
        self.pixels: Pixels = np.asarray(level, np.uint8)

    def to_pixels(self, areas: Floats) -> Floats:
        return np.asarray((areas - np.array(self.origin * 2)) * self.scale)

    def to_areas(self, boxes: Floats) -> Floats:
        return np.asarray(boxes / self.scale + np.array(self.origin * 2))

    def box_of(self, area: Area) -> Area:
        """One area in pixels."""
        (x, y), scale = self.origin, self.scale
        return (area[0] - x) * scale, (area[1] - y) * scale, (area[2] - x) * scale, (area[3] - y) * scale

    def crop(self, area: Area, of: Pixels | None = None) -> Pixels:
        """From its pixels, or from a mask that is like them."""
        left, top, right, bottom = [int(n + 0.5) if n > 0 else 0 for n in self.box_of(area)]
        return (self.pixels if of is None else of)[top:bottom, left:right]


def _resampled(image: Pixels, knots: Floats, width: int, height: int) -> Pixels:
    """Take the places in the image of evenly spaced knots. A strip at a time keeps the maps in the cache."""
    spans = len(knots) - 1
    across = np.maximum(1 - np.abs(np.arange(width) * spans / width - np.arange(spans + 1)[:, None]), 0)
    xs, ys = (knots.transpose(2, 0, 1) @ across).astype(np.float32)
    downwards = np.arange(height) * spans / height % 1
    down = np.column_stack((1 - downwards, downwards)).astype(np.float32)
    level = np.empty((height, width), np.uint8)
    for span in range(spans):
        rows = slice(math.ceil(span * height / spans), math.ceil((span + 1) * height / spans))
        if rows.start < rows.stop:
            x, y = down[rows] @ xs[span : span + 2], down[rows] @ ys[span : span + 2]
            cv2.remap(image, x, y, cv2.INTER_LINEAR, level[rows], cv2.BORDER_REPLICATE)
    return level


def contains(area: Area, x: Floats, y: Floats) -> NDArray[np.bool_]:
    left, top, right, bottom = area
    return (x > left) & (x < right) & (y > top) & (y < bottom)


def overlap(one: Area, other: Area) -> float:
    """The share of the smaller area that lies in the other."""
    width = min(one[2], other[2]) - max(one[0], other[0])
    if width <= 0:
        return 0
    height = min(one[3], other[3]) - max(one[1], other[1])
    smaller = min((one[2] - one[0]) * (one[3] - one[1]), (other[2] - other[0]) * (other[3] - other[1]))
    return width * max(height, 0) / max(smaller, 1)


def enclosing(*areas: Area) -> Area:
    lefts, tops, rights, bottoms = zip(*areas, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def grown(area: Area, across: float, down: float) -> Area:
    return area[0] - across, area[1] - down, area[2] + across, area[3] + down
