"""What is known of a page besides its text, and the frame in which that text runs level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.ocr.detection.ink import halve
from pagemill.ocr.geometry import Floats, rotate
from pagemill.ocr.page_warp import PageWarp
from pagemill.results import Box

# Left, top, right and bottom in a level frame.
Area = tuple[float, float, float, float]
_Places = NDArray[np.float32]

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

    @property
    def page_area(self) -> Area:
        return self.area_of((0, 0, self.sheet.width, self.sheet.height))

    @property
    def _reach(self) -> int:
        return 2 * max(self.sheet.width, self.sheet.height)


class LevelImage:
    """An area of a frame in grey. Its pixels are `1 / scale` wide, and begin at `origin`."""

    def __init__(self, frame: LevelFrame, image: Pixels, area: Area, scale: float) -> None:
        self.origin = np.array(area[:2])
        extent = np.maximum(np.array(area[2:]) - self.origin, 1)
        self.scale = min(scale, _LARGEST_SIDE / float(extent.max()))
        width, height = np.ceil(extent * self.scale).astype(int).tolist()
        while (image.shape[1] / frame.sheet.width >= 2 * self.scale or max(image.shape) >= 2**15) and min(
            image.shape
        ) > 1:
            image = halve(image)
        # The warp is smooth, so a few points of it are enough.
        steps = 2 if frame.sheet.warp.is_flat else 17
        across, down = np.meshgrid(*(np.linspace(0, side, steps) for side in (width, height)))
        knots = frame.to_page((np.stack((across, down), axis=-1) + 0.5) / self.scale + self.origin)
        knots = knots * image.shape[1] / frame.sheet.width - 0.5
        if steps == 2:
            corner = knots[0, 0]
            matrix = np.column_stack(
                ((knots[0, 1] - corner) / width, (knots[1, 0] - corner) / height, corner)
            )
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            level = cv2.warpAffine(image, matrix, (width, height), None, flags, cv2.BORDER_REPLICATE)
        else:
            places = _interpolated(knots.astype(np.float32), width, height)
            level = cv2.remap(image, *places, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        self.pixels: Pixels = np.asarray(level, np.uint8)

    def to_pixels(self, areas: Floats) -> Floats:
        return np.asarray((areas - np.tile(self.origin, 2)) * self.scale)

    def to_areas(self, boxes: Floats) -> Floats:
        return np.asarray(boxes / self.scale + np.tile(self.origin, 2))

    def crop(self, area: Area, of: Pixels | None = None) -> Pixels:
        """From its pixels, or from a mask that is like them."""
        left, top, right, bottom = (max(0, math.floor(n + 0.5)) for n in self.to_pixels(np.array(area)))
        return (self.pixels if of is None else of)[top:bottom, left:right]


def _interpolated(knots: _Places, width: int, height: int) -> tuple[_Places, _Places]:
    """The x and the y of every pixel, from those at evenly spaced knots."""
    places = np.arange(len(knots))
    across, down = (
        (1 - np.abs(np.arange(side)[:, None] * places[-1] / side - places)).clip(0).astype(np.float32)
        for side in (width, height)
    )
    return down @ knots[..., 0] @ across.T, down @ knots[..., 1] @ across.T


def contains(area: Area, x: Floats, y: Floats) -> NDArray[np.bool_]:
    left, top, right, bottom = area
    return (x > left) & (x < right) & (y > top) & (y < bottom)


def overlap(one: Area, other: Area) -> float:
    """The share of the smaller area that lies in the other."""
    width, height = (min(one[i + 2], other[i + 2]) - max(one[i], other[i]) for i in (0, 1))
    smaller = min((area[2] - area[0]) * (area[3] - area[1]) for area in (one, other))
    return max(width, 0) * max(height, 0) / max(smaller, 1)


def enclosing(*areas: Area) -> Area:
    lefts, tops, rights, bottoms = zip(*areas, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def grown(area: Area, across: float, down: float) -> Area:
    return area[0] - across, area[1] - down, area[2] + across, area[3] + down
