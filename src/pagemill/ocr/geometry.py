"""Slanted rectangles, and quarter turns of a page. Coordinates name pixel edges; y points down."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pagemill.results import Line, Point, Word

Floats = NDArray[np.float64]

_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


@dataclass(frozen=True, slots=True)
class LineBox:
    """A rectangle around a line of text, read along `angle` (radians, clockwise from the x axis)."""

    x: float
    y: float
    length: float
    height: float
    angle: float

    @property
    def aspect(self) -> float:
        return self.length / self.height

    @property
    def is_steep(self) -> bool:
        return abs(math.sin(self.angle)) > abs(math.cos(self.angle))

    def turned(self, quarters: int) -> Self:
        """The same rectangle, read in another direction."""
        length, height = (self.height, self.length) if quarters % 2 else (self.length, self.height)
        return replace(self, length=length, height=height, angle=self.angle + quarters * math.pi / 2)

    def part(self, start: float, end: float) -> Self:
        """The stretch between two distances from the box's beginning."""
        shift = (start + end - self.length) / 2
        x, y = self.x + shift * math.cos(self.angle), self.y + shift * math.sin(self.angle)
        return replace(self, x=x, y=y, length=end - start)

    def outline(self) -> list[tuple[float, float]]:
        """The box's four corners on the page, clockwise from the top of its beginning."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        x = self.x - (self.length * cos - self.height * sin) / 2
        y = self.y - (self.length * sin + self.height * cos) / 2
        own = (0, 0), (self.length, 0), (self.length, self.height), (0, self.height)
        return [(along * cos - down * sin + x, along * sin + down * cos + y) for along, down in own]

    def corners(self, boxes: Floats) -> Floats:
        """The four page corners of each box in the box's own frame."""
        return np.asarray(rotate(boxes.take(_CORNERS, axis=1), self.angle) + np.array(self.outline()[0]))


def rotate(points: Floats, angle: float) -> Floats:
    """Turn points clockwise about the origin."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.asarray(points @ np.array([[cos, sin], [-sin, cos]]))


def weighted_median(values: Sequence[float] | Floats, weights: Sequence[float] | Floats) -> float:
    order = np.argsort(values, kind="stable")
    running = np.cumsum(np.asarray(weights)[order])
    return float(np.asarray(values)[order[np.searchsorted(running, running[-1] / 2)]])


def slant(angle: float) -> float:
    """How far an angle is from the nearest axis."""
    return (angle + math.pi / 4) % (math.pi / 2) - math.pi / 4


def turn_back(line: Line, rotation: int, width: int, height: int) -> Line:
    """Move a line from a page that was turned clockwise by `rotation` to the `width` by `height` original."""
    if rotation == 0:
        return line

    def point(x: int, y: int) -> Point:
        if rotation == 90:
            return y, height - x
        return (width - x, height - y) if rotation == 180 else (width - y, x)

    def word(old: Word) -> Word:
        (x0, y0), (x1, y1) = point(*old.box[:2]), point(*old.box[2:])
        return Word(old.text, old.confidence, (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))

    a, b, c, d = (point(*corner) for corner in line.quad)
    return replace(line, quad=(a, b, c, d), words=tuple(word(old) for old in line.words))
