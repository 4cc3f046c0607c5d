"""Baselines and type sizes, estimated from the lines' outlines. Results store neither."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagemill.page_geometry import type_size
from pagemill.results import Line, Page, Point

# For a file that states no resolution.
ASSUMED_DPI = 300

_DESCENDER = re.compile(r"[gjpqyçþßQ()\[\]]")
# How far down a line's outline its baseline lies. An outline found by OCR follows the ink.
_BASELINE, _BASELINE_WITHOUT_DESCENDERS = 0.78, 0.9
# The share of the type size that such an outline covers.
_INKED = 0.91


def baseline(line: Line, page: Page) -> tuple[Point, Point]:
    rests_low = page.status == "read" and line.script == "Latn" and not _DESCENDER.search(line.text)
    share = _BASELINE_WITHOUT_DESCENDERS if rests_low else _BASELINE
    a, b, c, d = line.quad
    start, end = (
        (round(x + share * (u - x)), round(y + share * (v - y))) for (x, y), (u, v) in ((a, d), (b, c))
    )
    return start, end


def font_size(lines: Sequence[Line], page: Page) -> int:
    """In whole points."""
    height = type_size(lines, page if page.dpi else replace(page, dpi=ASSUMED_DPI))
    return max(1, round(height / _INKED if page.status == "read" else height))
