"""Slanted and curved line boxes, and quarter turns of a page. Coordinates name pixel edges; y points down."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter
from typing import Self, TypeVar

import numpy as np

from pagemill.ocr.arrays import Floats, Mask
from pagemill.results import Box, Line, Page, Point, Region, Word

Coordinate = TypeVar("Coordinate", float, Floats)

_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])
_MEASURES = attrgetter("x", "y", "length", "height", "angle")
_HALF_ALONG, _HALF_DOWN = np.array([[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5]])


@dataclass(frozen=True, slots=True)
class LineBox:
    """A rectangle around a line of text, read along `angle` (radians, clockwise from the x axis).

    A curved line has a `spine`: evenly spaced points along its middle, which the rectangle is bent to follow.
    """

    x: float
    y: float
    length: float
    height: float
    angle: float
    spine: tuple[tuple[float, float], ...] = ()

    @classmethod
    def along(cls, spine: Floats, height: float) -> Self:
        """The box that follows a path, whose points need not be evenly spaced."""
        distances = np.concatenate(([0], np.cumsum(np.hypot(*np.diff(spine, axis=0).T))))
        even = np.linspace(0, distances[-1], max(3, round(distances[-1] / height) + 1))
        xs, ys = (np.interp(even, distances, axis).tolist() for axis in spine.T)
        middle = len(xs) // 2
        angle = math.atan2(ys[-1] - ys[0], xs[-1] - xs[0])
        return cls(xs[middle], ys[middle], float(even[-1]), height, angle, tuple(zip(xs, ys, strict=True)))

    @property
    def aspect(self) -> float:
        return self.length / self.height

    @property
    def is_steep(self) -> bool:
        return not self.spine and not -1 <= math.tan(self.angle) <= 1

    @property
    def is_inverted(self) -> bool:
        return not self.spine and math.cos(self.angle) < -0.7

    @property
    def is_arc(self) -> bool:
        """Whether it bends more than a curled page does."""
        return bool(self.spine) and self.length > 1.05 * math.dist(self.spine[0], self.spine[-1])

    def turned(self, quarters: int) -> Self:
        """The same rectangle, read in another direction."""
        length, height = (self.height, self.length) if quarters % 2 else (self.length, self.height)
        spine = () if quarters % 2 else self.spine[:: -1 if quarters % 4 else 1]
        angle = self.angle + quarters * math.pi / 2
        return type(self)(self.x, self.y, length, height, angle, spine)

    def part(self, start: float, end: float) -> Self:
        """The stretch between two distances from the box's beginning."""
        if self.spine:
            along = np.linspace(start, end, len(self.spine))
            return self.along(self.place(along, np.full_like(along, self.height / 2)), self.height)
        shift = (start + end - self.length) / 2
        x, y = self.x + shift * math.cos(self.angle), self.y + shift * math.sin(self.angle)
        return type(self)(x, y, end - start, self.height, self.angle)

    def outline(self) -> list[tuple[float, float]]:
        """The box's corners on the page, clockwise from the top of its beginning: four, unless curved."""
        if self.spine:
            along = np.linspace(0, self.length, len(self.spine))
            rim = self.place(np.concatenate((along, along[::-1])), np.repeat((0, self.height), len(along)))
            return [(x, y) for x, y in rim.tolist()]
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        x = self.x - (self.length * cos - self.height * sin) / 2
        y = self.y - (self.length * sin + self.height * cos) / 2
        own = (0, 0), (self.length, 0), (self.length, self.height), (0, self.height)
        return [(along * cos - down * sin + x, along * sin + down * cos + y) for along, down in own]

    def corners(self, boxes: Floats) -> Floats:
        """The four page corners of each box in the box's own frame."""
        own = boxes.take(_CORNERS, axis=1)
        return self.place(own[..., 0], own[..., 1])

    def place(self, along: Floats, down: Floats) -> Floats:
        """The page points at distances from the box's beginning and from its top. The two broadcast."""
        if self.spine:
            spine = np.array(self.spine)
            stations = np.linspace(0, self.length, len(spine))
            dx, dy = np.gradient(spine, axis=0).T
            angles = np.interp(along, stations, np.unwrap(np.arctan2(dy, dx)))
            middles = np.interp(along, stations, spine @ (1, 1j))
            ahead = along - np.clip(along, 0, self.length)
            points = middles + (ahead + 1j * (down - self.height / 2)) * np.exp(1j * angles)
        else:
            own = along - self.length / 2 + 1j * (down - self.height / 2)
            points = complex(self.x, self.y) + own * complex(math.cos(self.angle), math.sin(self.angle))
        return np.asarray(points)[..., None].view(np.float64)

    def covers(self, points: Floats) -> Mask:
        """Which points lie in the box, taken as straight."""
        along, down = self.locate(*points.T)
        return np.asarray((along > 0) & (along < self.length) & (down > 0) & (down < self.height))

    def rows(self, top: float, bottom: float) -> Self:
        """The strip between two distances from the top of a straight box."""
        shift = (top + bottom - self.height) / 2
        x, y = self.x - shift * math.sin(self.angle), self.y + shift * math.cos(self.angle)
        return type(self)(x, y, self.length, bottom - top, self.angle, self.spine)

    def locate(self, x: Coordinate, y: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The inverse of `place`, for a box taken as straight."""
        x, y, cos, sin = x - self.x, y - self.y, math.cos(self.angle), math.sin(self.angle)
        return x * cos + y * sin + self.length / 2, y * cos - x * sin + self.height / 2


def measures(line_boxes: Sequence[LineBox]) -> Floats:
    """Five rows: the boxes' x, y, length, height and angle."""
    values = chain.from_iterable(map(_MEASURES, line_boxes))
    return np.fromiter(values, np.float64, 5 * len(line_boxes)).reshape(-1, 5).T


def outlines(line_boxes: Sequence[LineBox]) -> Floats:
    """The four corners of each box, taken as straight, in the order of `LineBox.outline`."""
    x, y, length, height, angle = measures(line_boxes)[..., None]
    points = x + 1j * y + (length * _HALF_ALONG + 1j * height * _HALF_DOWN) * np.exp(1j * angle)
    return np.asarray(points)[..., None].view(np.float64)


def rotate(points: Floats, angle: float) -> Floats:
    """Turn points clockwise about the origin."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.asarray(points @ np.array([[cos, sin], [-sin, cos]]))


def slant(angle: float) -> float:
    """How far an angle is from the nearest axis."""
    return (angle + math.pi / 4) % (math.pi / 2) - math.pi / 4


def turn_back(page: Page, rotation: int) -> Page:
    """Move what was found on the page when it was turned clockwise by `rotation` to the page as given."""

    def point(x: int, y: int) -> Point:
        if rotation == 90:
            return y, page.height - x
        return (page.width - x, page.height - y) if rotation == 180 else (page.width - y, x)

    return _moved(page, point, (0, 1, 2, 3)) if rotation else page


def mirror_back(page: Page) -> Page:
    """The same for a page that was flipped left to right. Quads stay clockwise."""
    return _moved(page, lambda x, y: (page.width - x, y), (1, 0, 3, 2))


def _moved(page: Page, point: Callable[[int, int], Point], corners: Sequence[int]) -> Page:
    def box(old: Box) -> Box:
        (x0, y0), (x1, y1) = point(*old[:2]), point(*old[2:])
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)

    def line(old: Line) -> Line:
        a, b, c, d = (point(*old.quad[corner]) for corner in corners)
        words = tuple(Word(word.text, word.confidence, box(word.box)) for word in old.words)
        return replace(old, quad=(a, b, c, d), words=words)

    def region(old: Region) -> Region:
        return replace(old, box=box(old.box), cells=tuple(replace(c, box=box(c.box)) for c in old.cells))

    return replace(page, lines=tuple(map(line, page.lines)), regions=tuple(map(region, page.regions)))
