"""Coordinates along and across a line, so that level, turned and vertical text are placed alike."""

import math
from dataclasses import dataclass

from pagemill.results import Box, Line, Point, Quad


@dataclass(frozen=True, slots=True)
class Extent:
    """A word's start and end in the direction of reading, and its middle and size across that."""

    start: float
    end: float
    middle: float
    thickness: float


class LineFrame:
    def __init__(self, line: Line, width: int, height: int) -> None:
        self._quad, self._width, self._height = line.quad, width, height
        (ax, ay), (bx, by), (cx, cy), (dx, dy) = line.quad
        run, fall = (bx - ax + cx - dx) / 2, (by - ay + cy - dy) / 2
        length = math.hypot(run, fall)
        self._cos, self._sin = (run / length, fall / length) if length else (1.0, 0.0)
        self._thickness = max(1.0, abs((dy - ay + cy - by) * self._cos - (dx - ax + cx - bx) * self._sin) / 2)
        ends = [self.extent(word.box).start for word in (*line.words[:1], *line.words[1:][-1:])]
        if ends[0] > ends[1] if len(ends) == 2 else line.direction == "rtl":
            self._cos, self._sin = -self._cos, -self._sin
        along, across = self._project((ax + bx + cx + dx) / 4, (ay + by + cy + dy) / 4)
        self.whole = Extent(along - length / 2, along + length / 2, across, self._thickness)

    def extent(self, box: Box) -> Extent:
        """Of the turned rectangle around which `box` is the upright one."""
        left, top, right, bottom = box
        width, height, cos, sin = right - left, bottom - top, abs(self._cos), abs(self._sin)
        if abs(scale := cos * cos - sin * sin) > 0.3:
            length, thickness = (width * cos - height * sin) / scale, (height * cos - width * sin) / scale
        else:
            # Near 45 degrees the box no longer tells the two apart.
            length, thickness = (width + height) / (cos + sin) - self._thickness, self._thickness
        along, across = self._project((left + right) / 2, (top + bottom) / 2)
        return Extent(along - max(length, 1) / 2, along + max(length, 1) / 2, across, max(thickness, 1))

    def box(self, extent: Extent) -> Box:
        """Within the page, and at least a pixel each way."""
        sides = extent.middle - extent.thickness / 2, extent.middle + extent.thickness / 2
        xs, ys = zip(*(self._point(a, b) for a in (extent.start, extent.end) for b in sides), strict=True)
        left, top = min(*xs, self._width - 1), min(*ys, self._height - 1)
        return left, top, max(*xs, left + 1), max(*ys, top + 1)

    def quad_between(self, start: float | None, end: float | None) -> Quad:
        """The line's corners, with those of either end moved along it."""
        centre = (self.whole.start + self.whole.end) / 2

        def moved(corner: Point) -> Point:
            along, across = self._project(*corner)
            to = start if along < centre else end
            return corner if to is None else self._point(to, across)

        a, b, c, d = map(moved, self._quad)
        return a, b, c, d

    def _project(self, x: float, y: float) -> tuple[float, float]:
        return x * self._cos + y * self._sin, y * self._cos - x * self._sin

    def _point(self, along: float, across: float) -> Point:
        x, y = along * self._cos - across * self._sin, along * self._sin + across * self._cos
        return min(max(round(x), 0), self._width), min(max(round(y), 0), self._height)
