"""Measure a stored page as its reader sees it, however the scan was turned or mirrored."""

import math
from collections.abc import Iterable
from statistics import median

from pagemill.results import Box, Line, Page


def upright(box: Box, page: Page) -> Box:
    """Where a box lies once the page is set upright."""
    left, top, right, bottom = box
    width, height = page.width, page.height
    for _ in range(page.rotation // 90):
        left, top, right, bottom = height - bottom, left, height - top, right
        width, height = height, width
    if "mirrored" in page.flags:
        left, right = width - right, width - left
    return left, top, right, bottom


def upright_height(page: Page) -> int:
    return page.width if page.rotation % 180 else page.height


def line_length(line: Line) -> float:
    return math.dist(line.quad[0], line.quad[1])


def type_size(lines: Iterable[Line], page: Page) -> float:
    """The lines' median height in points. A page that states no resolution counts as 11 inches long."""
    dpi = page.dpi or max(page.width, page.height, 1) / 11
    return median(math.dist(line.quad[0], line.quad[3]) for line in lines) * 72 / dpi
