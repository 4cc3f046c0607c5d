"""Convex polygons in whole pixels, each inside its parent, as PAGE demands of its outlines."""

import itertools
import math
from collections.abc import Sequence

import pyclipper

from pagemill.results import Box, Point

# Clockwise on the page, where y points down.
Outline = Sequence[Point]


def of_box(box: Box) -> Outline:
    left, top, right, bottom = box
    return (left, top), (right, top), (right, bottom), (left, bottom)


def bounding_box(points: Sequence[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def clip(points: Sequence[Point], parent: Outline) -> Outline:
    """The part of a shape that lies inside `parent`. It always has an area, and never crosses itself."""
    if not _is_convex(points):
        left, top, right, bottom = bounding_box(points)
        points = of_box((left, top, max(right, left + 1), max(bottom, top + 1)))
    if all(_contains(parent, point) for point in points):
        return points
    clipper = pyclipper.Pyclipper()
    clipper.AddPath(points, pyclipper.PT_SUBJECT)
    clipper.AddPath(parent, pyclipper.PT_CLIP)
    corners = itertools.chain.from_iterable(clipper.Execute(pyclipper.CT_INTERSECTION))
    # Clipper rounds each crossing to the nearest pixel, which may lie just outside.
    inside = {point for x, y in corners if (point := _nearest_inside(parent, (x, y)))}
    hull = _convex_hull(sorted(inside))
    return hull if len(hull) > 2 else parent


def _cross(a: Point, b: Point, c: Point) -> int:
    """Positive if the way from `a` over `b` to `c` turns clockwise."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _is_convex(quad: Sequence[Point]) -> bool:
    return all(_cross(quad[i - 2], quad[i - 1], quad[i]) > 0 for i in range(len(quad)))


def _contains(outline: Outline, point: Point) -> bool:
    return all(_cross(outline[i - 1], outline[i], point) >= 0 for i in range(len(outline)))


_STEPS = sorted(itertools.product((-1, 0, 1), repeat=2), key=lambda step: math.hypot(*step))


def _nearest_inside(outline: Outline, point: Point) -> Point | None:
    neighbours = ((point[0] + x, point[1] + y) for x, y in _STEPS)
    return next((neighbour for neighbour in neighbours if _contains(outline, neighbour)), None)


def _convex_hull(ordered: list[Point]) -> list[Point]:
    """Andrew's monotone chain."""
    hull: list[Point] = []
    for points in (ordered, ordered[::-1]):
        chain: list[Point] = []
        for point in points:
            while len(chain) > 1 and _cross(chain[-2], chain[-1], point) <= 0:
                chain.pop()
            chain.append(point)
        hull += chain[:-1]
    return hull
